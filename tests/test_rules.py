import numpy as np
import pytest
from api.test_rules import CLASSES, FEATURES, counts, distributions, normalised, numbers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tallybayes import rules
from tallybayes.errors import TallyError
from tallybayes.linear import softmax


@given(FEATURES, st.data())
def test_inverse_temperature_gives_one_vs_all_the_multinomial_probabilities_of_two_classes(d, data):
    theta, prior, X = data.draw(
        st.tuples(distributions((2, d)), st.none() | distributions(2), counts((8, d)))
    )
    plain, ova = rules.multinomial(theta, prior), rules.one_vs_all(theta, prior)
    assert_allclose(softmax(ova.scores(X) * rules.inverse_temperature("ova", 2)), softmax(plain.scores(X)))


@given(CLASSES, FEATURES, st.floats(0.01, 5), st.data())
def test_weights_from_counts_are_those_of_the_smoothed_parameters(m, d, alpha, data):
    n = data.draw(counts((m, d)))
    expected = {
        "multinomial": rules.multinomial(normalised(n + alpha)).weights,
        "ova": rules.one_vs_all(normalised(n + alpha)).weights,
        "complement": -np.log(normalised(n.sum(axis=0) - n + alpha)),
    }
    for rule, weights in expected.items():
        assert_allclose(
            rules.weights_from_counts(rule, n, n.sum(axis=1)[:, None], alpha, d), weights, atol=1e-10
        )


@given(CLASSES, FEATURES, st.floats(0.01, 5), st.data())
def test_bernoulli_from_counts_is_that_of_the_smoothed_parameters(m, d, alpha, data):
    n, rows = data.draw(counts((m, d))), 9 + data.draw(counts((m, 1)))
    model = rules.bernoulli((n + alpha) / (rows + 2 * alpha))
    assert_allclose(rules.weights_from_counts("bernoulli", n, rows, alpha, d), model.weights, atol=1e-10)
    assert_allclose(rules.log1m_p(n, rows, alpha).sum(axis=1), model.bias)


def test_an_unknown_rule_is_refused_with_the_choices():
    with pytest.raises(TallyError, match="multinomial, ova, complement, bernoulli"):
        rules.weights_from_counts("poisson", np.ones((2, 2)), np.ones((2, 1)), 1, 2)


@given(CLASSES, FEATURES, st.data())
def test_a_shared_covariance_gives_the_posterior_of_multivariate_normals(m, d, data):
    mean, root, X = (data.draw(numbers((rows, d), -3, 3)) for rows in (m, d, 8))
    covariance, prior = root @ root.T + 0.1 * np.eye(d), data.draw(distributions(m))
    joint = np.column_stack([multivariate_normal(mu, covariance).logpdf(X) for mu in mean]) + np.log(prior)
    scores = rules.gaussian(mean, prior=prior, covariance=covariance).scores(X)
    assert_allclose(scores - scores[:, :1], joint - joint[:, :1], atol=1e-8)


def test_a_shared_covariance_is_linear_discriminant_analysis():
    random = np.random.default_rng(0)
    y = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    X = random.normal(size=(200, 4)) @ random.normal(size=(4, 4)) + random.normal(size=(3, 4))[y]
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    model = rules.gaussian(lda.means_, prior=lda.priors_, covariance=lda.covariance_)
    assert_allclose(model.weights, lda.coef_)
    assert_allclose(model.bias, lda.intercept_)


def test_a_diagonal_covariance_is_a_shared_variance_in_any_units():
    mean, variance = [[1e-9, 2, 3e9], [-2e-9, 0, 1e9]], [1e-18, 2, 1e18]
    naive, full = rules.gaussian(mean, variance), rules.gaussian(mean, covariance=np.diag(variance))
    assert_allclose(full.weights, naive.weights)
    assert_allclose(full.bias, naive.bias)


def test_a_covariance_that_is_asymmetric_only_by_rounding_is_accepted():
    model = rules.gaussian([[3, 0]], covariance=[[2, 1 + 1e-7], [1, 2]])
    assert_allclose(model.weights, [[2, -1]], rtol=1e-6)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([1, 1], r"shape \(2, 2\), not \(2,\)"),
        (np.eye(3), r"shape \(2, 2\), not \(3, 3\)"),
        ([np.eye(2), np.eye(2)], "one matrix for all classes"),
        ([[1, 0], [0]], "array of numbers"),
        ([[1, np.nan], [np.nan, 1]], "finite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1e-20, 5e-21], [0, 1e-20]], "symmetric"),
        ([[1, 0], [0, 0]], "positive definite"),
        ([[1, 2], [2, 1]], "positive definite"),
        (np.outer([0.1, 0.7], [0.1, 0.7]), "positive definite"),
    ],
)
def test_a_bad_covariance_is_refused_with_the_reason(covariance, message):
    with pytest.raises(TallyError, match=message):
        rules.gaussian([[0, 0], [1, 1]], covariance=covariance)


@pytest.mark.parametrize("spread", [{}, {"variance": [1], "covariance": [[1]]}])
def test_gaussian_needs_exactly_one_of_variance_and_covariance(spread):
    with pytest.raises(TallyError, match="either variance or covariance"):
        rules.gaussian([[0], [1]], **spread)
