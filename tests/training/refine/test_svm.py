"""The native SVM solver, against scikit-learn's solver on features made naively."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn, SvmSolver

CONFIG = FeatureConfig(pairs=True, subwords=True)
NO_MEAN = np.empty(0, np.float32)


def problem(classes):
    """A solver of a text and a category; its rows; their features as a matrix; and the features' factors."""
    rng = np.random.default_rng(classes)
    words = ["refund", "refunds", "funding", "crash", "crashes", "a", "parcel", "cancel", "banana", "猫", "!"]
    texts = StringColumn.from_strings([" ".join(rng.choice(words, rng.integers(0, 7))) for _ in range(120)])
    plans = StringColumn.from_strings(rng.choice(["free", "team plan", ""], 120).tolist())
    solver, factors, blocks = SvmSolver(classes, 0.5), [[0.5]], [np.ones((120, 1))]
    for cells, config, spelled in ((texts, CONFIG, words), (plans, FeatureConfig(whole=True), [])):
        lengths = np.diff(_native.row_features(cells, config, 0)[0]).clip(1)
        families = []
        for family in range(3):
            ends, keys, _, presences = _native.row_features(cells, config, family)
            known, places = np.unique(keys, return_inverse=True)
            block = np.zeros((120, len(known)))
            block[np.repeat(np.arange(120), np.diff(ends)), places] = presences
            families.append(known[1:].copy())  # The first is left out, as a rare feature is.
            blocks.append(block[:, 1:] / np.sqrt(lengths)[:, None])
        factors.append(rng.uniform(0.2, 1, sum(map(len, families))).astype(np.float32))
        solver.add_column(config, families, factors[-1], StringColumn.from_strings(spelled))
    return solver, [texts, plans], np.hstack(blocks), np.concatenate(factors)


@pytest.mark.parametrize("classes", [1, 2, 7, 21, 30, 90])
def test_scores_are_the_sums_of_the_features_weights(classes):
    solver, cells, x, _ = problem(classes)
    weights = np.random.default_rng(0).normal(size=(x.shape[1], -(-classes // 4) * 4)).astype(np.float32)
    records, sizes = solver.encode(cells, np.zeros((120, classes), bool), np.ones(120))
    assert solver.score(records, np.cumsum(sizes) - sizes, weights) == pytest.approx(x @ weights, abs=1e-4)


def test_training_reaches_the_optimum_of_the_weighted_squared_hinge():
    solver, cells, x, factors = problem(5)
    rng = np.random.default_rng(1)
    truth, costs = x @ rng.normal(size=(x.shape[1], 5)) > 0.3, rng.uniform(0.5, 3, 120)
    records, sizes = solver.encode(cells, truth, costs)
    weights = np.zeros((x.shape[1], 8), np.float32)
    for done in range(60):
        solver.train(records, rng.permutation(np.cumsum(sizes) - sizes), weights, not done, weights, NO_MEAN)
    for label in range(5):
        oracle = LinearSVC(fit_intercept=False, dual=False, tol=1e-8).fit(x * factors, truth[:, label], costs)
        # Margins within 0.1 of their optimum are left alone.
        assert x @ weights[:, label] == pytest.approx(oracle.decision_function(x * factors), abs=0.2)


def test_training_afresh_leaves_no_trace_of_earlier_training():
    solver, cells, x, _ = problem(3)
    records, sizes = solver.encode(cells, np.random.default_rng(2).random((120, 3)) < 0.4, np.ones(120))
    first, second = np.zeros((2, x.shape[1], 4), np.float32)
    for weights in (first, second):
        solver.train(records, np.cumsum(sizes) - sizes, weights, True, weights, NO_MEAN)
    assert first.any() and (first == second).all()


def test_falling_shares_give_the_mean_of_the_weights_after_each_step():
    solver, cells, x, _ = problem(3)
    records, sizes = solver.encode(cells, np.random.default_rng(2).random((120, 3)) < 0.4, np.ones(120))
    starts = np.cumsum(sizes) - sizes
    stepped, total, weights, mean = np.zeros((4, x.shape[1], 4), np.float32)
    for start in starts:
        solver.train(records, np.array([start]), stepped, True, stepped, NO_MEAN)
        total += stepped
    solver.train(records, starts, weights, True, mean, np.arange(120, 0, -1, dtype=np.float32) / 120)
    assert mean == pytest.approx(total / 120, abs=1e-4)


def test_classes_trained_in_groups_get_the_same_weights_to_the_last_bit():
    solver, cells, x, _ = problem(62)
    truth, shares = np.random.default_rng(3).random((120, 62)) < 0.1, np.linspace(1, 0, 120, dtype=np.float32)

    def train(*groups):
        records, sizes = solver.encode(cells, truth, np.ones(120))
        arrays = {first: np.zeros((2, x.shape[1], end - first), np.float32) for first, end in groups}
        for done in range(3):
            for first, (weights, mean) in arrays.items():
                solver.train(records, np.cumsum(sizes) - sizes, weights, not done, mean, shares, first)
        return np.concatenate([arrays[first] for first in sorted(arrays)], axis=2).tobytes()

    assert train((0, 64)) == train((16, 64), (0, 4), (4, 16))


def test_arrays_of_the_wrong_shape_are_refused():
    solver, cells, x, _ = problem(3)
    records, _ = solver.encode(cells, np.zeros((120, 3), bool), np.ones(120))
    weights = np.zeros((x.shape[1], 4), np.float32)
    with pytest.raises(ValueError, match="shapes"):
        solver.encode(cells[:1], np.zeros((120, 3), bool), np.ones(120))
    with pytest.raises(ValueError, match="shapes"):
        solver.train(records, np.array([0]), weights[1:], True, weights, NO_MEAN)
    with pytest.raises(ValueError, match="no record"):
        solver.score(records, np.array([len(records)]), weights)
