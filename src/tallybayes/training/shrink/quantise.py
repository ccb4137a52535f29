"""A column's weights at a tolerance, which is the error in the scores that saving a few bits is worth.

A feature's weights are rounded in steps of tolerance / √importance, which gives the least squared error for
the bits spent. The feature is kept if those weights remove more error than their bits are worth.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS, ColumnCounts, ColumnWeights
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.stored import PrunedWeights, SparseRows
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.training.shrink.importance import find_candidates

_ERROR_PER_BIT = 0.004  # The squared error that one bit is worth, in squared tolerances.
_BITS_PER_FEATURE, _BITS_PER_WEIGHT = 20, 8
_FINEST_STEP = 2.0**-16
_MAX_FLOAT16 = float(np.finfo(np.float16).max)
_BASE_SAMPLE = 500  # The row that a family shares is the median of about this many of its rows,
_CHUNK_WEIGHTS = 2**19  # or of one chunk of them if that is fewer.


class Quantiser(Protocol):
    cutoff_tolerances: Floats
    """For each feature, the tolerance above which its weights cannot be worth keeping."""
    finest_tolerance: float
    """A tolerance under which nothing more is gained."""
    expected_known: float
    """How many words or values of new rows the column may be expected to know, before it is shrunk."""

    def quantise(self, tolerance: float) -> tuple[ColumnWeights[Any], float]:
        """Return the column's weights at this tolerance, and what is left of `expected_known`."""


def make_quantiser(weights: ColumnWeights[Any], counts: ColumnCounts, totals: ClassTotals) -> Quantiser:
    """Prepare to shrink a column of one of the `SHRINKABLE_KINDS`."""
    if isinstance(weights, NumberWeights) and isinstance(counts, NumberCounts):
        return _NumberQuantiser(weights, counts, totals)
    if isinstance(weights, CrossWeights) and isinstance(counts, TokenCounts):
        return _CrossQuantiser(weights, counts, totals)
    assert isinstance(weights, TokenWeights) and isinstance(counts, TokenCounts)
    return _TokenQuantiser(weights, counts, totals)


@dataclass(frozen=True, eq=False)
class _Selection:
    """The features of one family that are kept, and their rounded weights."""

    indices: Ints
    rows: SparseRows


class _TokenQuantiser:
    """It serves text and categories, the exact values of a number column, and the cells of crosses."""

    def __init__(
        self, weights: TokenWeights, counts: TokenCounts, totals: ClassTotals, are_cells: bool = False
    ) -> None:
        self._corrects_drift = not (are_cells or weights.config.whole)
        self._weights, self._candidates = weights, find_candidates(weights, counts, totals)
        self._families = self._candidates.families
        errors, sums = zip(*map(self._survey, (WORDS, PAIRS, SUBWORDS)), strict=True)
        self._expected_sum: Floats = np.sum(sums, axis=0)
        words = self._families[WORDS]
        # Knowing a word is worth something even if it weighs nothing, because `sure` depends on it.
        typical_error = errors[WORDS].sum() / max(words.importance.sum(), 1e-300)
        worth_of_knowing = 0.0 if are_cells else max(typical_error / 100, 1e-6)
        self._knowing_cutoffs = _find_cutoffs(words.importance * worth_of_knowing)
        self._cutoffs = [_find_cutoffs(family_errors) for family_errors in errors]
        self.cutoff_tolerances: Floats = np.concatenate(self._cutoffs)
        self.finest_tolerance = _FINEST_STEP * float(np.sqrt(words.importance.min(initial=totals.all_rows)))
        self.expected_known = float(words.expected.sum())

    def quantise(self, tolerance: float) -> tuple[TokenWeights, float]:
        pair_tokens = self._candidates.pair_tokens
        pairs, subwords = (self._select(family, tolerance) for family in (PAIRS, SUBWORDS))
        subword_spellings = self._families[SUBWORDS].spellings[subwords.indices].to_bytes()
        pair_codes = self._families[PAIRS].keys[pairs.indices]

        # A word keeps only what it has beyond its kept subwords, which makes good those that were dropped.
        no_rows = SparseRows.from_chunks(pairs.rows.base, [])
        from_subwords = self._make_weights(
            [], pair_codes[:0], subword_spellings, (no_rows, no_rows, subwords.rows)
        )
        is_needed = np.append(True, self._knowing_cutoffs > tolerance)  # By token, so the edge comes first.
        if pair_tokens is not None:
            is_needed[pair_tokens[pairs.indices]] = True
        words = self._select(WORDS, tolerance, is_needed[1:], from_subwords if subword_spellings else None)
        if pair_tokens is not None:
            left, right = np.searchsorted(np.append(0, words.indices + 1), pair_tokens[pairs.indices]).T
            pair_codes = (left * (len(words.indices) + 1) + right).astype(np.uint64)

        known, word_rows = float(self._families[WORDS].expected[words.indices].sum()), words.rows
        if known and self._corrects_drift:
            # Small losses that all lean one way add up over a text, so the kept words share their sum.
            base = word_rows.base + self._sum_losses(words, pairs, subwords) / max(
                known, self.expected_known / 2
            )
            word_rows = replace(word_rows, base=_clip_to(base, np.float32))
        word_spellings = self._families[WORDS].spellings[words.indices].to_bytes()
        rows = word_rows, pairs.rows, subwords.rows
        return self._make_weights(word_spellings, pair_codes, subword_spellings, rows), known

    def _select(
        self,
        family: int,
        tolerance: float,
        is_needed: Flags | None = None,
        subtract: TokenWeights | None = None,
    ) -> _Selection:
        """Keep the features that are needed or worth their bits, less their weights in `subtract`."""
        importance, kept = self._families[family].importance, [np.zeros(0, np.int64)]
        needed = np.zeros(len(importance), bool) if is_needed is None else is_needed
        candidates = np.flatnonzero(needed | (self._cutoffs[family] > tolerance))

        def lookup(indices: Ints) -> Floats:
            rows = self._lookup(self._weights, family, indices)
            return rows if subtract is None else rows - self._lookup(subtract, family, indices)

        def shift(rows: Floats) -> Floats:
            return _subtract_medians(rows) if self._weights.centred else rows

        base = np.zeros(self._weights.n_classes, np.float32)
        if len(candidates) > _BASE_SAMPLE // 10:
            sample = next(self._split(candidates[:: len(candidates) // _BASE_SAMPLE + 1]))
            base = _clip_to(np.median(shift(lookup(sample)), axis=0), np.float32)

        def round_chunks() -> Iterator[Floats]:
            for indices in self._split(candidates):
                rows = lookup(indices)
                rounded = _round_rows(shift(rows - base), importance[indices], tolerance)
                gains = importance[indices] * (self._square(rows) - self._square(rows - base - rounded))
                bits = _BITS_PER_FEATURE + _BITS_PER_WEIGHT * np.count_nonzero(rounded, axis=1)
                keep = needed[indices] | (gains > _ERROR_PER_BIT * bits * tolerance**2)
                kept.append(indices[keep])
                yield rounded[keep]

        rows = SparseRows.from_chunks(base, round_chunks())
        return _Selection(np.concatenate(kept), rows)

    def _sum_losses(self, words: _Selection, pairs: _Selection, subwords: _Selection) -> Floats:
        """Return how much the scores of new rows may be expected to lose in all, for each class."""
        expected = [family.expected for family in self._families]
        all_subwords = expected[SUBWORDS] + self._candidates.expected_in_words
        return (
            self._expected_sum
            - words.rows.weighted_sum(expected[WORDS][words.indices])
            - pairs.rows.weighted_sum(expected[PAIRS][pairs.indices])
            - subwords.rows.weighted_sum(all_subwords[subwords.indices])
        )

    def _survey(self, family: int) -> tuple[Floats, Floats]:
        """Return the error that dropping each feature would make, and what they all add to new rows."""
        features = self._families[family]
        squares, total = np.zeros(len(features.keys)), np.zeros(self._weights.n_classes)
        for indices in self._split(np.arange(len(squares))):
            rows = self._lookup(self._weights, family, indices)
            squares[indices] = self._square(rows)
            total += np.einsum("i,ij->j", features.expected[indices], rows)
        return features.importance * squares.clip(0), total

    def _make_weights(
        self, words: list[bytes], pairs: Keys, subwords: list[bytes], rows: tuple[SparseRows, ...]
    ) -> TokenWeights:
        pruned = PrunedWeights(self._weights.config, words, pairs, subwords, rows)
        return replace(self._weights, weight_fn=pruned.lookup, vocabulary=pruned)

    def _lookup(self, weights: TokenWeights, family: int, indices: Ints) -> Floats:
        features = self._families[family]
        spellings = features.spellings[indices] if family == WORDS else None
        return weights.lookup(family, features.keys[indices], spellings)

    def _square(self, rows: Floats) -> Floats:
        """Return each row's squared length. Where classes compete, its mean does not count."""
        squares: Floats = np.einsum("ij,ij->i", rows, rows)
        return squares - rows.sum(axis=1) ** 2 / rows.shape[1] if self._weights.centred else squares

    def _split(self, indices: Ints) -> Iterator[Ints]:
        return (
            indices[chunk] for chunk in chunk_slices(len(indices), self._weights.n_classes, _CHUNK_WEIGHTS)
        )


class _NumberQuantiser:
    """The polynomial and the bins are all kept. Only the weights of exact values may go."""

    def __init__(self, weights: NumberWeights, counts: NumberCounts, totals: ClassTotals) -> None:
        self._weights = weights
        self._steps = weights.steps if totals.multilabel else _subtract_medians(weights.steps)
        self._importance = np.full(len(self._steps), totals.all_rows / len(self._steps))
        self._exact = None
        self.cutoff_tolerances: Floats = np.zeros(0)
        self.finest_tolerance = _FINEST_STEP * float(np.sqrt(self._importance[0]))
        self.expected_known = totals.all_rows
        if weights.exact is not None:
            self._exact = _TokenQuantiser(weights.exact, TokenCounts((counts.histogram,)), totals)
            self.cutoff_tolerances = self._exact.cutoff_tolerances
            self.finest_tolerance = self._exact.finest_tolerance

    def quantise(self, tolerance: float) -> tuple[NumberWeights, float]:
        steps = _round_rows(self._steps, self._importance, tolerance).astype(np.float64)
        exact = None if self._exact is None else self._exact.quantise(tolerance)[0]
        return replace(self._weights, steps=steps, exact=exact), self.expected_known


class _CrossQuantiser:
    """Cells are chosen as words are, but `sure` does not depend on them. The binnings are all kept."""

    def __init__(self, weights: CrossWeights, counts: TokenCounts, totals: ClassTotals) -> None:
        self._weights = weights
        self._cells = _TokenQuantiser(weights.words, counts, totals, are_cells=True)
        self.cutoff_tolerances = self._cells.cutoff_tolerances
        self.finest_tolerance = self._cells.finest_tolerance
        self.expected_known = 0.0

    def quantise(self, tolerance: float) -> tuple[CrossWeights, float]:
        return replace(self._weights, words=self._cells.quantise(tolerance)[0]), 0.0


def _find_cutoffs(errors: Floats) -> Floats:
    """Return the tolerances at which these squared errors are worth just the bits that name a feature."""
    cutoffs: Floats = np.sqrt(errors / (_ERROR_PER_BIT * _BITS_PER_FEATURE))
    return cutoffs


def _subtract_medians(rows: Floats) -> Floats:
    """Where classes compete, a row may be shifted as a whole. Less its median, most of it is nearly zero."""
    return rows - np.sort(rows, axis=1)[:, (rows.shape[1] - 1) // 2, None]


def _round_rows(rows: Floats, importance: Floats, tolerance: float) -> Floats:
    """Round each row to steps of a power of two, which leave the low bits of a float16 clear."""
    steps = np.exp2(np.rint(np.log2((tolerance / np.sqrt(importance)).clip(_FINEST_STEP, 1e30))))[:, None]
    return _clip_to(np.rint(rows / steps) * steps + 0.0, np.float16)


def _clip_to(weights: Floats, dtype: type[np.floating]) -> Floats:
    return weights.clip(-_MAX_FLOAT16, _MAX_FLOAT16).astype(dtype)
