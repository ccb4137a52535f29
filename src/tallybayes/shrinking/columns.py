"""A column's weights at a tolerance: the error in the scores that saving a few bits is worth.

A feature's weights are rounded in steps of tolerance / √mass, which gives the least squared error for the
bits spent. The feature is kept if those weights remove more error than their bits are worth.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.counts import Counts, NumberCounts, TokenCounts
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.modelfile.kept import Kept, SparseRows
from tallybayes.shrinking.ranking import Candidates
from tallybayes.tally import Tally
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, TokenWeights

_BIT = 0.004  # The squared error that one bit is worth, in squared tolerances.
_FEATURE_BITS, _WEIGHT_BITS = 20, 8
_FINEST_STEP = 2.0**-16
_LARGEST = float(np.finfo(np.float16).max)
_CELLS_AT_ONCE = 2**19
_BASE_SAMPLE = 500


def shrinkable(weights: ColumnWeights, counts: Counts, tally: Tally) -> "Tokens | Numbers":
    if isinstance(weights, NumberWeights):
        assert isinstance(counts, NumberCounts)
        return Numbers(weights, counts, tally)
    assert isinstance(counts, TokenCounts)
    return Tokens(weights, counts, tally)


@dataclass(frozen=True, eq=False)
class _Choice:
    """Some of a family's candidates, and their rounded rows."""

    at: Ints
    rows: SparseRows


class Tokens:
    """A column of text or categories, or the single values of a column of numbers."""

    def __init__(self, weights: TokenWeights, counts: TokenCounts, tally: Tally) -> None:
        self._weights = weights
        self._found = Candidates.of(weights, counts, tally.schema.multilabel, tally.total)
        self._families = self._found.families
        errors, sums = zip(*map(self._survey, (WORDS, PAIRS, SUBWORDS)), strict=True)
        self._sum: Floats = np.sum(sums, axis=0)
        words = self._families[WORDS]
        # To know a word is worth something even if it weighs nothing, since `sure` depends on it.
        typical = errors[WORDS].sum() / max(words.masses.sum(), 1e-300)
        self._knowing = _limits(words.masses * max(typical / 100, 1e-6))
        self._limits = [_limits(family) for family in errors]
        self.limits: Floats = np.concatenate(self._limits)
        """For each feature, the tolerance above which its weights cannot be worth keeping."""
        self.finest = _FINEST_STEP * float(np.sqrt(words.masses.min(initial=tally.total)))
        """A tolerance under which nothing more is gained."""
        self.known = float(words.seen.sum())
        """How many words of new rows the whole column may be expected to know."""

    def at(self, tolerance: float) -> tuple[TokenWeights, float]:
        """The column at this tolerance, and what is left of `known`."""
        neighbours = self._found.neighbours
        pairs, subwords = (self._chosen(family, tolerance) for family in (PAIRS, SUBWORDS))
        pieces = self._families[SUBWORDS].spellings[subwords.at].to_bytes()
        codes, none = self._families[PAIRS].keys[pairs.at], SparseRows.of(pairs.rows.base, [])
        inheritance = self._holding([], codes[:0], pieces, (none, none, subwords.rows))
        needed = np.append(True, self._knowing > tolerance)
        if neighbours is not None:
            needed[neighbours[pairs.at]] = True
        # A word keeps what its row has beyond the kept subwords, which makes good those that were dropped.
        words = self._chosen(WORDS, tolerance, needed[1:], inheritance if pieces else None)
        if neighbours is not None:
            left, right = np.searchsorted(np.append(0, words.at + 1), neighbours[pairs.at]).T
            codes = (left * (len(words.at) + 1) + right).astype(np.uint64)
        known = float(self._families[WORDS].seen[words.at].sum())
        word_rows = words.rows
        if known and not self._weights.reading.whole:
            # Small losses that all lean one way add up over a text, so the kept words share their sum.
            base = word_rows.base + self._lost(words, pairs, subwords) / max(known, self.known / 2)
            word_rows = replace(word_rows, base=_within_range(base, np.float32))
        spellings = self._families[WORDS].spellings[words.at].to_bytes()
        return self._holding(spellings, codes, pieces, (word_rows, pairs.rows, subwords.rows)), known

    def _chosen(
        self, family: int, tolerance: float, needed: Flags | None = None, less: TokenWeights | None = None
    ) -> _Choice:
        """The features that are needed or worth their bits, with their rows less what `less` gives them."""
        masses, chosen = self._families[family].masses, [np.zeros(0, np.int64)]
        needed = np.zeros(len(masses), bool) if needed is None else needed
        among = np.flatnonzero(needed | (self._limits[family] > tolerance))
        level: Callable[[Floats], Floats] = _levelled if self._weights.centred else np.asarray

        def rows_of(at: Ints) -> Floats:
            rows = self._rows(self._weights, family, at)
            return rows if less is None else rows - self._rows(less, family, at)

        base = np.zeros(self._weights.classes, np.float32)
        if len(among) > _BASE_SAMPLE // 10:
            sample = next(self._chunks(among[:: len(among) // _BASE_SAMPLE + 1]))
            base = _within_range(np.median(level(rows_of(sample)), axis=0), np.float32)

        def chunks() -> Iterator[Floats]:
            for at in self._chunks(among):
                rows = rows_of(at)
                rounded = _rounded(level(rows - base), masses[at], tolerance)
                gains = masses[at] * (self._squares(rows) - self._squares(rows - base - rounded))
                bits = _FEATURE_BITS + _WEIGHT_BITS * np.count_nonzero(rounded, axis=1)
                keep = needed[at] | (gains > _BIT * bits * tolerance**2)
                chosen.append(at[keep])
                yield rounded[keep]

        rows = SparseRows.of(base, chunks())
        return _Choice(np.concatenate(chosen), rows)

    def _lost(self, words: _Choice, pairs: _Choice, subwords: _Choice) -> Floats:
        """What new rows may be expected to lose in all, for each class."""
        seen = [family.seen for family in self._families]
        return (
            self._sum
            - words.rows.total(seen[WORDS][words.at])
            - pairs.rows.total(seen[PAIRS][pairs.at])
            - subwords.rows.total((seen[SUBWORDS] + self._found.inheriting)[subwords.at])
        )

    def _survey(self, family: int) -> tuple[Floats, Floats]:
        """The error that leaving each feature out would make; and what they all add to new rows."""
        features = self._families[family]
        squares, total = np.zeros(len(features.keys)), np.zeros(self._weights.classes)
        for at in self._chunks(np.arange(len(squares))):
            rows = self._rows(self._weights, family, at)
            squares[at] = self._squares(rows)
            total += np.einsum("i,ij->j", features.seen[at], rows)
        return features.masses * squares.clip(0), total

    def _holding(
        self, words: list[bytes], pairs: Keys, subwords: list[bytes], rows: tuple[SparseRows, ...]
    ) -> TokenWeights:
        kept = Kept(self._weights.reading, words, pairs, subwords, rows)
        return replace(self._weights, make=kept, vocabulary=kept)

    def _rows(self, weights: TokenWeights, family: int, at: Ints) -> Floats:
        features = self._families[family]
        return weights.rows(family, features.keys[at], features.spellings[at] if family == WORDS else None)

    def _squares(self, rows: Floats) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", rows, rows)
        return squares - rows.sum(axis=1) ** 2 / rows.shape[1] if self._weights.centred else squares

    def _chunks(self, features: Ints) -> Iterator[Ints]:
        step = max(_CELLS_AT_ONCE // self._weights.classes, 1)
        return (features[start : start + step] for start in range(0, len(features), step))


class Numbers:
    """A column of numbers, with the attributes of `Tokens`. Its polynomial and its bins are all kept."""

    def __init__(self, weights: NumberWeights, counts: NumberCounts, tally: Tally) -> None:
        self._weights = weights
        self._exact = weights.exact and Tokens(weights.exact, TokenCounts((counts.histogram,)), tally)
        self._steps = weights.steps if tally.schema.multilabel else _levelled(weights.steps)
        self._masses = np.full(len(self._steps), tally.total / len(self._steps))
        self.limits = self._exact.limits if self._exact else np.zeros(0)
        self.finest = self._exact.finest if self._exact else _FINEST_STEP * float(np.sqrt(self._masses[0]))
        self.known = tally.total

    def at(self, tolerance: float) -> tuple[NumberWeights, float]:
        steps = _rounded(self._steps, self._masses, tolerance).astype(np.float64)
        exact = self._exact.at(tolerance)[0] if self._exact else None
        return replace(self._weights, steps=steps, exact=exact), self.known


def _limits(errors: Floats) -> Floats:
    """The tolerances at which these squared errors are worth just the bits that name a feature."""
    limits: Floats = np.sqrt(errors / (_BIT * _FEATURE_BITS))
    return limits


def _levelled(rows: Floats) -> Floats:
    """Where classes compete, a row may shift as a whole. Less its median, most of it is nearly zero."""
    return rows - np.sort(rows, axis=1)[:, (rows.shape[1] - 1) // 2, None]


def _rounded(rows: Floats, masses: Floats, tolerance: float) -> Floats:
    """Each row in steps of a power of two, which leave the low bits of a float16 clear."""
    steps = np.exp2(np.rint(np.log2((tolerance / np.sqrt(masses)).clip(_FINEST_STEP, 1e30))))[:, None]
    return _within_range(np.rint(rows / steps) * steps + 0.0, np.float16)


def _within_range(weights: Floats, kind: type[np.floating]) -> Floats:
    return weights.clip(-_LARGEST, _LARGEST).astype(kind)
