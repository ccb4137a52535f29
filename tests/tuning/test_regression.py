"""The regression that fits a recipe, against SciPy's optimiser."""

import numpy as np
from scipy import optimize, special

from tallybayes.tuning.choice_sets import ChoiceSets
from tallybayes.tuning.regression import GaussianPrior, fit_regression


def test_the_regression_finds_the_bounded_optimum():
    random = np.random.default_rng(0)
    terms = random.normal(size=(300, 4, 8)).astype(np.float32)
    targets = (terms @ np.linspace(-1, 1, 8) + random.gumbel(size=(300, 4))).argmax(axis=1)
    weights, folds = random.random(300) + 0.5, np.arange(300) % 5
    prior = GaussianPrior(np.full(8, 0.1), 2 * np.eye(8), np.zeros(8))

    def optimum(rows):
        def loss(at):
            logs = special.log_softmax(terms @ at, axis=1)[np.arange(300), targets]
            return -(weights * logs)[rows].sum() + ((at - 0.1) ** 2).sum()

        return optimize.minimize(loss, np.ones(8), bounds=[(0, None)] * 8).x

    found, by_fold = fit_regression(ChoiceSets(terms, targets, weights, folds), prior)
    np.testing.assert_allclose(found, optimum(folds >= 0), atol=2e-3)
    np.testing.assert_allclose(by_fold[2], optimum(folds != 2), atol=1e-2)
