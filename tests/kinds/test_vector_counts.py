"""A vector column's sums, against the same sums in Python's integers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.kinds.classes import LabelAssignments
from tallybayes.kinds.vector.counts import VectorCounts, quantise
from tallybayes.kinds.vector.wide import WideIntegers

UNITS_IN_A_COORDINATE, UNITS_IN_A_WEIGHT = 2**14, 2**20
WEIGHTS = {
    "ones": [1.0],
    "whole": [0.0, 1.0, 2.0, 1023.0, 1025.0],
    "fractional": [2.0**-20, 0.5, 1 - 2.0**-20, 314_573 / 2**20, 7.25],
    "huge": [2.0**53, 2.0**53 - 1, 1e15],
    "huge and tiny": [2.0**53 - 1, 2.0**33 - 2.0**-20, 2.0**-20],
}


def to_integers(wide):
    return sum(limb.astype(object) << 40 * place for place, limb in enumerate(wide.limbs)).tolist()


def all_integers(counts):
    return to_integers(counts.rows), to_integers(counts.sums), to_integers(counts.products)


def digest(counts):
    return b"".join(counts.digest_parts())


def make_rows(n_rows, weights, width=4, n_classes=3):
    """Return vectors, of which some are missing, whether each row has each class, and weights."""
    random = np.random.default_rng(0)
    vectors = quantise(random.normal(size=(n_rows, width)) * (random.random((n_rows, 1)) > 0.1))
    return vectors, np.eye(n_classes)[random.integers(n_classes, size=n_rows)], random.choice(weights, n_rows)


def count(vectors, members, weights):
    return VectorCounts.count(vectors, LabelAssignments(*np.nonzero(members), weights, members.shape[1]))


def count_naively(vectors, members, weights):
    x = (vectors * UNITS_IN_A_COORDINATE).astype(int).astype(object)
    units = np.array([int(Fraction(weight) * UNITS_IN_A_WEIGHT) for weight in weights], object)
    units[~(vectors.any(axis=1) & members.any(axis=1))] = 0
    by_class = members.T.astype(int).astype(object) * units
    products = ((x.T * units) @ x)[np.triu_indices(x.shape[1])]
    return by_class.sum(axis=1).tolist(), (by_class @ x).tolist(), products.tolist()


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("n_rows", [0, 1, 50, 9000])
def test_sums_are_exact(n_rows, weights):
    rows = make_rows(n_rows, WEIGHTS[weights])
    assert all_integers(count(*rows)) == count_naively(*rows)


def test_sums_are_exact_when_every_product_is_as_large_as_it_can_be():
    n_rows = 40_000
    rows = quantise(np.tile([-1, 1e-4], (n_rows, 1))), np.ones((n_rows, 1)), np.full(n_rows, 2.0**53 - 1)
    assert all_integers(count(*rows)) == count_naively(*rows)


def test_a_row_adds_its_product_once_if_it_has_several_labels_and_never_if_it_has_none():
    vectors, _, weights = make_rows(5000, WEIGHTS["fractional"])
    members = np.random.default_rng(1).random((5000, 3)) < 0.4
    members[4096:] = False
    assert all_integers(count(vectors, members, weights)) == count_naively(vectors, members, weights)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_parts_add_and_subtract_to_the_same_bytes_in_any_order(weights):
    rows = make_rows(90, WEIGHTS[weights])
    parts = np.split(np.random.default_rng(1).permutation(90), [1, 40])
    a, b, c = (count(*(each[part] for each in rows)) for part in parts)
    whole = count(*rows)
    assert digest(a.plus(b, 1).plus(c, 1)) == digest(c.plus(a, 1).plus(b, 1)) == digest(whole)
    assert digest(whole.plus(c, -1).plus(b, -1)) == digest(a.plus(whole, -1).plus(whole, 1)) == digest(a)
    assert digest(whole.plus(whole, -1)) == digest(count(*make_rows(0, [1.0]))) != digest(whole)


def test_joining_classes_equals_counting_them_as_one():
    vectors, members, weights = make_rows(60, WEIGHTS["huge and tiny"])
    joined = np.column_stack([members[:, 1], members[:, 0] + members[:, 2], np.zeros(60)])
    relabelled = count(vectors, members, weights).relabel(np.array([1, 0, 1]), 3)
    assert digest(relabelled) == digest(count(vectors, joined, weights))


@pytest.mark.parametrize("weights", WEIGHTS)
def test_sums_are_read_back_in_the_units_of_the_rows(weights):
    vectors, members, weights = make_rows(60, WEIGHTS[weights])
    counts, x = count(vectors, members, weights), vectors.astype(float)
    assert counts.class_rows() == pytest.approx(members.T @ (weights * x.any(axis=1)), rel=1e-12)
    assert counts.class_sums() == pytest.approx((members.T * weights) @ x, rel=1e-10)
    assert counts.product_matrix() == pytest.approx((x.T * weights) @ x, rel=1e-10)


def test_a_sum_is_too_long_only_if_a_row_that_was_never_added_is_taken_away():
    vector = quantise(np.random.default_rng(0).normal(size=(1, 300)))
    learned = count(vector, np.ones((1, 1)), np.array([10.0]))
    assert learned.excess_length() == 0
    assert learned.plus(count(-vector, np.ones((1, 1)), np.ones(1)), -1).excess_length() > 0


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1, 1e200])
def test_quantising_keeps_only_the_direction(scale):
    found = quantise(np.array([[3.0, -4.0], [0.0, 0.0], [-1e-9, 2.0]]) * scale)
    assert (found * UNITS_IN_A_COORDINATE).tolist() == [[9830, -13107], [0, 0], [0, 16384]]
    assert not np.signbit(found[2, 0])


def test_quantising_depends_on_no_other_row_and_not_on_the_type_or_the_layout():
    vectors = np.random.default_rng(0).normal(size=(200, 384)).astype(np.float32)
    one_by_one = np.concatenate([quantise(vector[None]) for vector in vectors])
    assert np.array_equal(quantise(vectors), one_by_one)
    assert np.array_equal(quantise(np.asfortranarray(vectors, float)), one_by_one)


NEAR_A_CARRY = st.sampled_from([2**39 - 1, 2**39, -(2**39), -(2**39) - 1, 2**40, -1])


@given(st.lists(st.tuples(NEAR_A_CARRY | st.integers(-(2**53), 2**53), st.integers(0, 80)), max_size=8))
def test_wide_integers_add_as_pythons_do_and_have_one_spelling(terms):
    wide = [WideIntegers.from_shifted(np.array([value, -value]), shift) for value, shift in terms]
    forwards = backwards = WideIntegers.zeros(2)
    for first, last in zip(wide, reversed(wide), strict=True):
        forwards, backwards = forwards.plus(first), backwards.plus(last)
    total = sum(value << shift for value, shift in terms)
    assert to_integers(forwards) == [total, -total]
    assert np.array_equal(forwards.limbs, backwards.limbs)
    assert forwards.to_floats(0.5) == pytest.approx([total / 2, -total / 2], rel=1e-15)
