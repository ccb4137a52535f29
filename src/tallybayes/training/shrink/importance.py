"""The features that shrinking chooses among, and how often each may be expected in new rows."""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS
from tallybayes.kinds.tokens.counts import TokenCounts, count_rows_with
from tallybayes.kinds.tokens.spellings import split_pairs, split_subwords
from tallybayes.kinds.tokens.stored import lookup_sorted
from tallybayes.kinds.tokens.weights import TokenWeights

_SUBWORD_GAIN = (
    8.0  # The subwords of a word mostly err the same way, so their errors add up faster than noise.
)
_JITTER = 1.5


@dataclass(frozen=True, eq=False)
class CandidateFamily:
    """One family's features, in the order in which a shrunk file lists them."""

    keys: Keys
    spellings: StringColumn
    expected: Floats
    """How often each may occur in as many new rows as were learned. For a subword, only in unknown words."""
    importance: Floats
    """What a unit of squared error in a feature's weights may add to that of those rows' scores."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """All the features of one column."""

    families: tuple[CandidateFamily, CandidateFamily, CandidateFamily]
    pair_tokens: Ints | None
    """Each pair's left and right token: 0 for the text's edge, and i + 1 for word i. None with buckets."""
    expected_in_words: Floats
    """How often each subword may occur in new rows inside words that are known."""


def find_candidates(weights: TokenWeights, counts: TokenCounts, totals: ClassTotals) -> Candidates:
    def count_rows(family: int) -> Floats:
        return count_rows_with(counts.table(family), totals.multilabel).clip(limits.WEIGHT_STEP)

    word_keys = counts.keys(WORDS)
    spellings = counts.spellings(WORDS, word_keys)
    order = _sort_spellings(spellings)
    # A shrunk file holds a word by its spelling alone, so one whose spelling was not kept cannot be in it.
    order = order[((spellings.keys() == word_keys) & (spellings.sizes() > 0))[order]]
    word_keys, word_rows, spellings = word_keys[order], count_rows(WORDS)[order], spellings[order]
    one_row = float(np.quantile(word_rows, 0.25)) if len(word_rows) else 1.0  # Whatever the rows' weights.
    words_per_row = max(word_rows.sum() / totals.all_rows, 1.0) if weights.normalised else 1.0

    def make_family(keys: Keys, spellings: StringColumn, rows: Floats, gain: float = 1.0) -> CandidateFamily:
        expected = rows * rows / (rows + 2 * one_row)  # Much as in Good–Turing smoothing, the rare get rarer.
        # Without jitter, features that are alike would all go at once, and the size would jump.
        jitter = _JITTER ** ((keys >> np.uint64(40)) / 2**23 - 1)
        return CandidateFamily(keys, spellings, expected, expected * jitter * (gain / words_per_row))

    no_spellings = StringColumn.from_strings([])
    words = make_family(word_keys, spellings, word_rows)
    pairs = subwords = make_family(word_keys[:0], no_spellings, word_rows[:0])
    pair_tokens, expected_in_words = None, word_rows[:0]
    if weights.config.pairs:
        keys, rows = counts.keys(PAIRS), count_rows(PAIRS)
        if not weights.config.buckets:
            order, pair_tokens = _find_pair_tokens(*split_pairs(counts, keys), word_keys)
            keys, rows = keys[order], rows[order]
        pairs = make_family(keys, no_spellings, rows)
    if weights.config.subwords:
        like_unknown = one_row * np.minimum(one_row / word_rows, 1) ** 2  # Unknown words are like rare ones.
        by_word = np.array([like_unknown, words.expected])
        keys, (rows, expected_in_words), pieces = _sum_by_subword(spellings, by_word, counts.keys(SUBWORDS))
        subwords = make_family(keys, pieces, rows, _SUBWORD_GAIN)
    return Candidates((words, pairs, subwords), pair_tokens, expected_in_words)


def _sort_spellings(spellings: StringColumn) -> Ints:
    """Return the order that sorts them."""
    encoded = spellings.to_bytes()
    return np.array(sorted(range(len(encoded)), key=encoded.__getitem__), np.int64)


def _find_pair_tokens(lefts: Keys, rights: Keys, words: Keys) -> tuple[Ints, Ints]:
    """Return the indices of the pairs whose two tokens are known, sorted by those tokens; and the tokens."""
    tokens = np.append(np.uint64(_native.EDGE), words)
    by_key = np.argsort(tokens)
    is_known, indices = lookup_sorted(tokens[by_key], np.column_stack([lefts, rights]).ravel())
    both_known = is_known.reshape(-1, 2).all(axis=1)
    pair_tokens = by_key[indices].reshape(-1, 2)[both_known]
    order = np.argsort(pair_tokens[:, 0] * len(tokens) + pair_tokens[:, 1])
    return np.flatnonzero(both_known)[order], pair_tokens[order]


def _sum_by_subword(words: StringColumn, by_word: Floats, keys: Keys) -> tuple[Keys, Floats, StringColumn]:
    """Add up each row of `by_word` over the words that hold each subword.

    Return the keys of the subwords that some word holds, their sums, and their spellings, sorted by those.
    """
    sums, spellings = np.zeros((len(by_word), len(keys))), np.full(len(keys), b"", object)
    for subwords, owners in split_subwords(words):
        is_known, indices = lookup_sorted(keys, subwords.keys())
        known, indices = np.flatnonzero(is_known), indices[is_known]
        distinct, firsts = np.unique(indices, return_index=True)
        spellings[distinct] = np.array(subwords[known[firsts]].to_bytes(), object)
        for total, values in zip(sums, by_word, strict=True):
            np.add.at(total, indices, values[owners[known]])
    found = np.flatnonzero(sums[0])
    found_spellings = StringColumn.from_bytes(spellings[found].tolist())
    order = _sort_spellings(found_spellings)
    return keys[found[order]], sums[:, found[order]], found_spellings[order]
