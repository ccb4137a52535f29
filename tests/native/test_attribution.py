from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn

FAMILIES = WORDS, PAIRS, SUBWORDS = range(3)
EVERY_FAMILY = FeatureConfig(pairs=True, subwords=True)
NOTHING = np.zeros(0)

words = st.sampled_from(["a", "ban", "banana", "Banana", "bandana", "aaaaaa", "Été", "猫", "!"])
texts = st.lists(words, max_size=8).map(" ".join)
families = st.sets(st.sampled_from(FAMILIES))
buckets = st.sampled_from([0, 1, 3])


def margin_of(family, key):
    """A multiple of every number of occurrences, so that shares are exact and ties are real."""
    return ((key + family) % 5 - 2) * 2520.0


def make_margins(column, config, used):
    keys = [_native.row_features(column, config, family)[1].tolist() for family in FAMILIES]
    return [
        np.array([margin_of(family, key) for key in keys[family]]) if family in used else NOTHING
        for family in FAMILIES
    ]


def naive_shares(text, buckets, distinct, used):
    tokens = naive.tokens(text)
    shares = [0.0] * len(tokens)
    for at, token in enumerate(tokens):
        times = tokens.count(token) if distinct else 1
        if WORDS in used:
            shares[at] += margin_of(WORDS, naive.key(token)) / times
        if SUBWORDS in used:
            shares[at] += sum(margin_of(SUBWORDS, naive.key(part)) for part in naive.subwords(token)) / times
    pairs = [naive.pair_key(*pair, buckets) for pair in naive.pairs(tokens)] if PAIRS in used else []
    for at, pair in enumerate(pairs):
        times = pairs.count(pair) if distinct else 1
        neighbours = [token for token in (at - 1, at) if 0 <= token < len(tokens)]
        for token in neighbours:
            shares[token] += margin_of(PAIRS, pair) / times / len(neighbours)
    return shares


def naive_top_words(text, buckets, distinct, used, most):
    totals = Counter()
    for token, share in zip(naive.tokens(text), naive_shares(text, buckets, distinct, used), strict=True):
        totals[token.encode()] += share
    return sorted((+totals).items(), key=lambda item: -item[1])[:most]


@given(texts, buckets, st.booleans(), families)
def test_tokens_get_the_naive_shares(text, buckets, distinct, used):
    config = FeatureConfig(pairs=True, subwords=True, buckets=buckets)
    margins = make_margins(StringColumn.from_strings([text]), config, used)
    shares = _native.token_shares(text.encode(), config, distinct, margins)
    assert shares.tolist() == naive_shares(text, buckets, distinct, used)


@given(st.lists(texts, max_size=4), buckets, st.booleans(), families, st.integers(0, 4))
def test_rows_get_the_naive_top_words(rows, buckets, distinct, used, most):
    config = FeatureConfig(pairs=True, subwords=True, buckets=buckets)
    column = StringColumn.from_strings(rows)
    found = _native.top_words(column, config, distinct, make_margins(column, config, used), most)
    assert found == [naive_top_words(text, buckets, distinct, used, most) for text in rows]


def test_a_tie_goes_to_the_earlier_word():
    column = StringColumn.from_strings(["d c b a"])
    margins = [np.array([1.0, 2.0, 1.0, 2.0]), NOTHING, NOTHING]
    assert _native.top_words(column, FeatureConfig(), True, margins, 3) == [[(b"c", 2), (b"a", 2), (b"d", 1)]]


@pytest.mark.parametrize("sizes", [(1, 0, 0), (3, 0, 0), (2, 2, 0), (2, 4, 0), (0, 0, 1), (0, 0, 99), (2, 3)])
def test_the_wrong_number_of_margins_is_refused(sizes):
    margins = [np.ones(size) for size in sizes]
    with pytest.raises(ValueError, match="margin"):
        _native.token_shares(b"one two", EVERY_FAMILY, True, margins)
    with pytest.raises(ValueError, match="margin"):
        _native.top_words(StringColumn.from_strings(["one two"]), EVERY_FAMILY, True, margins, 5)


ROWS = ["late parcel late", "parcel lost", "refund the parcel", "refund refunds", "", "lost refund", "xyz"]
LABELS = np.array([0, 0, 1, 1, 2, 2, 2])


@pytest.fixture
def left_out():
    """The arguments that `loo_terms` and `loo_margins` both start with."""
    column = StringColumn.from_strings(ROWS)
    tables = _native.count(column, EVERY_FAMILY, np.arange(len(ROWS)), LABELS, np.ones(len(ROWS)), 3)
    return [*tables, _native.count_subwords(tables[0])], EVERY_FAMILY, False, column, np.eye(3)[LABELS]


def test_left_out_margins_add_up_to_the_difference_of_left_out_scores(left_out):
    coefficients = np.random.default_rng(0).normal(size=3 * _native.TERMS)
    scores = np.zeros((len(ROWS), 3), np.float32)
    _native.loo_terms(
        *left_out, _native.TermSink.for_scores(scores, np.tile(coefficients, (len(ROWS), 1))), 0
    )
    scores = np.column_stack([scores, np.zeros(len(ROWS))])  # Index 3 is past the classes.
    against = np.array([1, 3, 0, 2, 0, 3, 1])
    margins = _native.loo_margins(*left_out, coefficients, LABELS, against)

    rows, totals = np.arange(len(ROWS)), np.zeros(len(ROWS))
    for family in FAMILIES:
        bounds, _, _, presences = _native.row_features(left_out[3], EVERY_FAMILY, family)
        totals += np.bincount(rows.repeat(np.diff(bounds)), margins[family] * presences)
        assert not margins[family][bounds[-2] :].any(), "no other row holds a feature of the last"
    assert totals == pytest.approx(scores[rows, LABELS] - scores[rows, against], abs=1e-4)


@pytest.mark.parametrize("shortened", range(4))
def test_left_out_margins_refuse_a_short_array(left_out, shortened):
    arrays = [left_out[-1], np.ones(3 * _native.TERMS), LABELS, LABELS]
    arrays[shortened] = arrays[shortened][:-1]
    with pytest.raises(ValueError, match="shapes"):
        _native.loo_margins(*left_out[:-1], *arrays)
