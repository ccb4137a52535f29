"""The Gaussian rule's left-out distances and terms, against really fitting again without the row."""

from typing import NamedTuple

import numpy as np
import pytest

from tallybayes.kinds.classes import LabelAssignments
from tallybayes.kinds.vector.counts import VectorCounts, quantise
from tallybayes.kinds.vector.gaussian import N_TERMS, RIDGES, CompetingClasses, EachAgainstRest

CASES = [
    "plain",
    "weights",
    "copies",
    "copies with different labels",
    "a class of one row",
    "a class of copies",
    "a class with no vectors",
    "missing vectors",
    "more dimensions than rows",
    "everything",
]


class Rows(NamedTuple):
    vectors: np.ndarray
    members: np.ndarray
    """By row and class, whether the row has the class. With several labels a row, all have the last."""
    weights: np.ndarray

    def count(self):
        labels = LabelAssignments(*np.nonzero(self.members), self.weights, self.members.shape[1])
        return VectorCounts.count(self.vectors, labels)

    def select(self, chosen):
        return Rows(*(each[chosen] for each in self))

    def with_vectors(self):
        return self.select(self.vectors.any(axis=1))

    def without(self, vector):
        return self.select((self.vectors != vector).any(axis=1))

    def weigh_copies(self):
        """Return, by row and class, the weight that leaves with the row."""
        are_copies = (self.vectors[:, None] == self.vectors).all(axis=2)
        return (are_copies * self.weights) @ self.members


def make_rows(case, multilabel=False):
    def has(feature):
        return case in (feature, "everything")

    random = np.random.default_rng(CASES.index(case))
    n_rows, width = 24, 40 if case == "more dimensions than rows" else 5
    members = np.eye(5, dtype=bool)[np.arange(n_rows) % 3]
    if multilabel:
        members[:, :3] = random.random((n_rows, 3)) < 0.4
    vectors = members @ random.normal(size=(5, width)) + random.normal(1, 1, (n_rows, width))
    vectors *= np.geomspace(1, 0.05, width)
    weights = random.choice([0.25, 1, 1.5, 9], n_rows) if has("weights") else np.ones(n_rows)
    if has("copies"):
        vectors[[3, 6]], members[[3, 6]] = vectors[0], members[0]
    if has("copies with different labels"):
        vectors[[10, 11, 12]] = vectors[9]
        vectors[14] = vectors[13]
    if has("a class of one row"):
        members[10] = np.arange(5) == 3
    if has("a class of copies"):
        vectors[16], members[[15, 16]] = vectors[15], np.arange(5) == 4
    if case == "a class with no vectors":
        vectors[members[:, 1]] = 0
    if has("missing vectors"):
        vectors[[2, 20, 22]] = 0
    members = members[:, members.any(axis=0)]
    if multilabel:
        members = np.column_stack([members, np.ones(n_rows, bool)])
    return Rows(quantise(vectors).astype(float), members, weights)


def fit_naively(rows, groups):
    """Return the mean of each group of rows, or NaN if it has none, and the scatter about those means."""
    width = rows.vectors.shape[1]
    means, scatter = np.full((len(groups), width), np.nan), np.zeros((width, width))
    for mean, group in zip(means, groups, strict=True):
        if group.any():
            mean[:] = np.average(rows.vectors[group], axis=0, weights=rows.weights[group])
            for vector, weight in zip(rows.vectors[group], rows.weights[group], strict=True):
                scatter += weight * np.outer(vector - mean, vector - mean)
    return means, scatter


class Constants(NamedTuple):
    """What keeps its full value when a row leaves. All but the centre have an item for each ridge."""

    ridges: np.ndarray
    scales: np.ndarray
    centre: np.ndarray
    typical_lengths: np.ndarray
    row_distances: np.ndarray


def find_constants(rows, multilabel):
    n_rows, ((centre,), total_scatter) = rows.weights.sum(), fit_naively(rows, [rows.weights > 0])
    groups = rows.members.T[rows.members.any(axis=0)]
    means, scatter = fit_naively(rows, groups)
    scatter, n_means = (total_scatter, 2) if multilabel else (scatter, len(groups))
    variance = np.trace(total_scatter) / n_rows
    ridges = RIDGES * max(np.trace(scatter) + variance, (n_rows - n_means + 1) * variance / 2) / len(scatter)
    squared_lengths = multiply(means - centre, means - centre, scatter, ridges)
    typical_lengths = np.sqrt(np.average(squared_lengths, axis=1, weights=groups @ rows.weights))
    freedom = n_rows - n_means + 1
    traces = [np.trace(np.linalg.solve(scatter + ridge * np.eye(len(scatter)), scatter)) for ridge in ridges]
    return Constants(ridges, freedom * (1 + RIDGES), centre, typical_lengths, np.array(traces) / freedom)


def multiply(left, right, scatter, ridges):
    """Return leftᵀ (scatter + ridge)⁻¹ right, by ridge and group."""
    inverses = np.linalg.inv(scatter + ridges[:, None, None] * np.eye(len(scatter)))
    return ((left @ inverses) * right).sum(axis=2)


def measure_distances(vector, rows, groups, ridges):
    """Return the squared distance to each group's mean, by ridge and group."""
    means, scatter = fit_naively(rows, groups)
    return multiply(vector - means, vector - means, scatter, ridges)


def find_terms(vector, rows, constants, multilabel):
    """Return the terms, of distances and then of projections, by class. With no mean, they are zero."""
    ridges, scales, centre, typical_lengths, row_distances = constants
    if multilabel:
        splits = [measure_distances(vector, rows, [has, ~has], ridges) for has in rows.members.T[:-1]]
        distances = np.column_stack([split[:, 0] - split[:, 1] for split in splits])
        terms = np.concatenate([-distances / 2, np.zeros_like(distances)])
    else:
        means, scatter = fit_naively(rows, rows.members.T)
        lengths = np.sqrt(multiply(means - centre, means - centre, scatter, ridges))
        projections = multiply(means - centre, vector - centre, scatter, ridges) / lengths
        distances = measure_distances(vector, rows, rows.members.T, ridges)
        distances -= row_distances[:, None] / (rows.weights @ rows.members).clip(1)
        terms = np.concatenate([-distances / 2, projections * typical_lengths[:, None]])
        terms -= np.nanmean(terms, axis=1, keepdims=True)
    return np.nan_to_num(terms * np.tile(scales, 2)[:, None])


def fit(rows, multilabel):
    return (EachAgainstRest if multilabel else CompetingClasses)(rows.count())


@pytest.mark.parametrize("case", CASES)
def test_left_out_distances_are_those_of_refitting(case):
    rule, rows = fit(make_rows(case), False), make_rows(case).with_vectors()
    ridges, *_ = find_constants(rows, False)
    assert rule.ridges == pytest.approx(ridges)
    found = rule.left_out_distances(rows.vectors, rows.weigh_copies())
    for row, vector in enumerate(rows.vectors):
        rest = rows.without(vector)
        expected, has_mean = measure_distances(vector, rest, rest.members.T, ridges), rest.members.any(axis=0)
        np.testing.assert_allclose(found[:, row, has_mean], expected[:, has_mean], rtol=1e-7)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_left_out_terms_are_those_of_refitting(case, multilabel):
    rule, rows = fit(make_rows(case, multilabel), multilabel), make_rows(case, multilabel).with_vectors()
    constants = find_constants(rows, multilabel)
    found = rule.left_out_terms(rows.vectors, rows.weigh_copies())
    for row, vector in enumerate(rows.vectors):
        expected = find_terms(vector, rows.without(vector), constants, multilabel)
        np.testing.assert_allclose(found[:, row], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_with_nothing_removed_the_terms_are_those_of_the_weights(case, multilabel):
    rule, rows = fit(make_rows(case, multilabel), multilabel), make_rows(case, multilabel).with_vectors()
    random, constants = np.random.default_rng(0), find_constants(rows, multilabel)
    new = quantise(random.normal(size=(6, rows.vectors.shape[1]))).astype(float)
    terms = rule.left_out_terms(new, np.zeros((6, rows.members.shape[1])))
    expected = np.stack([find_terms(vector, rows, constants, multilabel) for vector in new], axis=1)
    np.testing.assert_allclose(terms, expected, rtol=1e-6, atol=1e-7)
    for coefficients in [*np.eye(N_TERMS), random.normal(size=N_TERMS)]:
        weights, bias = rule.make_weights(coefficients)
        np.testing.assert_allclose(new @ weights.T + bias, np.tensordot(coefficients, terms, 1), atol=1e-6)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("vector", [[0.0, 0.0], [0.6, 0.8]], ids=["all missing", "all the same"])
def test_vectors_that_tell_nothing_give_no_evidence(vector, multilabel):
    rows = make_rows("weights", multilabel)
    rows = rows._replace(vectors=quantise(np.tile(vector, (24, 1))).astype(float))
    rule = fit(rows, multilabel)
    weights, bias = rule.make_weights(np.ones(N_TERMS))
    assert abs(np.array(vector) @ weights.T + bias).max() < 1e-3
    assert not rule.left_out_terms(rows.vectors, rows.weigh_copies() * any(vector)).any()
