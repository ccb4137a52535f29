"""A number column's counts: a histogram of its values, and their exact sums."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import lshift, or_
from typing import Any, TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._native import SUM_POINT, CountTable, NegativeCount, QuantileBins, StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Ints
from tallybayes._util.validate import check_bounded, check_integer, require
from tallybayes.kinds.classes import LabelAssignments
from tallybayes.kinds.interfaces import ArrayReader, ArrayWriter
from tallybayes.kinds.tokens.counts import make_empty_table, pack_table, unpack_table
from tallybayes.kinds.tokens.value_term import WHOLE_CELL

HISTOGRAM_VALUES = 4096
"""The most distinct values in a histogram. Beyond that, values lose their low bits until they fit."""

ExactSums: TypeAlias = np.ndarray[Any, np.dtype[np.object_]]
"""For each class: its rows that have a number, Σ x and Σ x². Each is a Python integer, in a small unit."""


@dataclass(eq=False)
class NumberCounts:
    histogram: CountTable
    """Each value is counted as a category, once its lowest `dropped_bits` are cleared."""
    dropped_bits: int
    sums: tuple[int, ...]
    """Σ x for each class, times 2^SUM_POINT, which makes it a whole number."""
    squares: tuple[int, ...]
    """Σ x², likewise."""
    _bins: dict[int, QuantileBins] = field(default_factory=dict)
    """By their number. They are made when first needed, and then kept in step with the histogram."""
    _extremes: Floats | None = None

    @staticmethod
    def count(values: Floats, labels: LabelAssignments) -> "NumberCounts":
        if are_all_missing(values):
            zeros = (0,) * labels.n_classes
            return NumberCounts(make_empty_table(labels.n_classes), 0, zeros, zeros)
        dropped_bits = 0
        if len(values) > HISTOGRAM_VALUES:
            dropped_bits = _find_bits_to_drop(values[labels.rows[labels.weights[labels.rows] > 0]], 0)
        [histogram] = _native.count(to_tokens(values, dropped_bits), WHOLE_CELL, *labels)
        return NumberCounts(histogram, dropped_bits, *_sum_exactly(values, labels))

    @cached_property
    def values(self) -> Floats:
        """The histogram's values, in the order of its keys."""
        return from_tokens(self.histogram.spellings(self.histogram.arrays()[0]))

    def find_extremes(self) -> Floats:
        """Return the lowest and the highest of the histogram's values, of which there must be some."""
        if self._extremes is None:
            self._extremes = np.array([self.values.min(), self.values.max()])
        return self._extremes

    def find_bins(self, multilabel: bool, n_bins: int) -> QuantileBins:
        if (bins := self._bins.get(n_bins)) is None:
            bins = QuantileBins(self.histogram, multilabel, n_bins)
            # Another thread may be reading the dict, so it is replaced and not changed.
            self._bins = {**self._bins, n_bins: bins}
        return bins

    def plus(self, other: "NumberCounts", sign: int) -> "NumberCounts":
        if sign < 0 and other.dropped_bits > self.dropped_bits:
            raise NegativeCount("there are more values than were counted")
        if not len(other.histogram) and other.dropped_bits <= self.dropped_bits:
            return self
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        change = other._coarsen_histogram(dropped_bits)
        result = NumberCounts(
            self._coarsen_histogram(dropped_bits).plus(change, sign),
            dropped_bits,
            _add_sums(self.sums, other.sums, sign),
            _add_sums(self.squares, other.squares, sign),
        )
        if len(result.histogram) > HISTOGRAM_VALUES:
            dropped_bits = _find_bits_to_drop(result.values, dropped_bits)
            return NumberCounts(
                result._coarsen_histogram(dropped_bits), dropped_bits, result.sums, result.squares
            )
        if dropped_bits == self.dropped_bits:
            result._bins = {n: bins.update(result.histogram, change) for n, bins in self._bins.items()}
            if sign > 0 and self._extremes is not None:
                candidates = np.concatenate([self._extremes, coarsen(other.values, dropped_bits)])
                result._extremes = np.array([candidates.min(), candidates.max()])
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return NumberCounts, (self.histogram, self.dropped_bits, self.sums, self.squares)

    def relabel(self, new_indices: Ints, n_classes: int) -> "NumberCounts":
        def move(old: Sequence[int]) -> tuple[int, ...]:
            new = [0] * (n_classes + 1)  # The last takes the classes that are dropped, whose index is −1.
            for index, total in zip(new_indices.tolist(), old, strict=True):
                new[index] += total
            return tuple(new[:n_classes])

        histogram = self.histogram.relabel(new_indices, n_classes)
        return NumberCounts(histogram, self.dropped_bits, move(self.sums), move(self.squares))

    def digest_parts(self) -> Iterator[bytes | memoryview]:
        # The histogram's values are left out, because forgetting rows cannot bring dropped bits back.
        yield self.histogram.totals(rows=True).data
        yield " ".join(map(hex, self.sums + self.squares)).encode()

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.histogram.arrays())

    def exact_sums(self) -> tuple[ExactSums, int]:
        """Return sums from which means and variances can be worked out with no loss, and the number for 1.

        Σ x and Σ x² are always exact, but the rows are a float, which very large weights can round. In a
        column that hardly varies, that error would pass for the variance. The histogram then serves instead.
        """
        sums, unit = _reduce_sums(self._stored_sums())
        n, x, xx = sums.sum(axis=0)
        may_be_rounded = n >= int(limits.EXACT_ROWS) * unit or len(self.histogram) == 1
        hardly_varies = 0 < abs(n * xx - x * x) * 10**6 < x * x
        if (may_be_rounded and hardly_varies) or any(n * xx < x * x for n, x, xx in sums.tolist()):
            return _reduce_sums(self._sum_histogram())
        return sums, unit

    def excess_rows(self) -> float:
        """Return how many more rows some class would need for any numbers to have its Σ x and Σ x²."""
        excess = 0.0
        for n, x, xx in self._stored_sums():
            if not 0 <= xx <= n * int(2 * limits.NUMBER**2) or (x and not xx):
                return math.inf
            if (shortfall := x * x - n * xx) > 0:  # A variance is never negative, so n ≥ (Σ x)² / Σ x².
                unit = xx << SUM_POINT
                excess = max(excess, min(shortfall, unit << 200) / unit)
        return excess

    def pack(self, arrays: ArrayWriter) -> dict[str, Any]:
        return {
            "histogram": pack_table(self.histogram, arrays),
            "dropped": self.dropped_bits,
            "sums": [_encode_sum(total) for total in self.sums],
            "squares": [_encode_sum(total) for total in self.squares],
        }

    @staticmethod
    def unpack(entry: Any, arrays: ArrayReader, n_classes: int) -> "NumberCounts":
        sums, squares = (tuple(map(_decode_sum, entry[name])) for name in ("sums", "squares"))
        histogram = unpack_table(entry["histogram"], arrays, n_classes)
        counts = NumberCounts(histogram, check_integer(entry["dropped"], 0, 52), sums, squares)
        keys = histogram.arrays()[0]
        require(len(keys) <= HISTOGRAM_VALUES, "a histogram is too long")
        require((histogram.spellings(keys).sizes() == 8).all(), "a histogram holds what is not a number")
        tokens = to_tokens(check_bounded(counts.values, limits.NUMBER), counts.dropped_bits)
        require((tokens.keys() == keys).all(), "a histogram's keys are not its values'")
        is_possible = len(sums) == len(squares) == n_classes and counts.excess_rows() < math.inf
        require(is_possible, "no numbers have a column's sums")
        return counts

    def _stored_sums(self) -> ExactSums:
        ratios = map(float.as_integer_ratio, self.histogram.totals(rows=True).clip(0).tolist())
        rows = [(numerator << SUM_POINT) // denominator for numerator, denominator in ratios]
        return np.array([rows, self.sums, self.squares], object).T

    def _sum_histogram(self) -> ExactSums:
        values, labels = self._histogram_as_rows()
        rows, _ = _sum_exactly(np.ones(len(values)), labels)
        return np.array([rows, *_sum_exactly(values, labels)], object).T

    def _coarsen_histogram(self, dropped_bits: int) -> CountTable:
        if dropped_bits == self.dropped_bits:
            return self.histogram
        values, labels = self._histogram_as_rows()
        return _native.count(to_tokens(values, dropped_bits), WHOLE_CELL, *labels)[0]

    def _histogram_as_rows(self) -> tuple[Floats, LabelAssignments]:
        """Return each entry of the histogram as one row, which weighs as much as its count."""
        features, classes, rows = self.histogram.entries()
        labels = LabelAssignments(np.arange(len(rows)), classes, rows, self.histogram.n_classes)
        return self.values[features], labels


def are_all_missing(values: Floats) -> bool:
    return 0 not in np.isnan(values).tobytes()  # For a few values, this is several times as quick as `all`.


def coarsen(values: Floats, dropped_bits: int) -> Floats:
    """Clear the low bits of each value's mantissa, which rounds it toward zero."""
    if dropped_bits:
        cleared = (values.view(np.uint64) & np.uint64(2**64 - 2**dropped_bits)).view(np.float64)
        values = np.where(np.isnan(values), np.nan, cleared)
    return values + 0.0  # Adding zero makes −0 into 0.


def coarse_range(values: Floats, dropped_bits: int) -> tuple[Floats, Floats]:
    """Return the lowest and the highest number that `coarsen` turns into each of these values."""
    if not dropped_bits:
        return values, values
    far = (abs(values).view(np.uint64) | np.uint64((1 << dropped_bits) - 1)).view(np.float64)
    return np.where(values > 0, values, -far) + 0.0, np.where(values < 0, values, far)


def to_tokens(values: Floats, dropped_bits: int) -> StringColumn:
    """Turn each number into a token: the eight bytes of its coarsened value. NaN becomes an empty cell."""
    starts = np.arange(0, 8 * len(values), 8)
    data = coarsen(values, dropped_bits).view(np.uint8)
    return StringColumn.from_spans(starts, np.where(np.isnan(values), starts, starts + 8), data)


def from_tokens(tokens: StringColumn) -> Floats:
    return np.frombuffer(b"".join(tokens.to_bytes()), np.float64)


def _find_bits_to_drop(values: Floats, at_least: int) -> int:
    """Return the fewest bits whose loss leaves no more distinct values than a histogram holds."""
    if len(values) <= HISTOGRAM_VALUES:
        return at_least
    bits = np.unique((values[~np.isnan(values)] + 0.0).view(np.uint64))
    if len(bits) <= HISTOGRAM_VALUES:
        return at_least
    # Neighbours stay apart until the highest bit in which they differ is dropped.
    differences = np.partition(bits[1:] ^ bits[:-1], -HISTOGRAM_VALUES)
    return max(at_least, int(differences[-HISTOGRAM_VALUES]).bit_length())


def _sum_exactly(values: Floats, labels: LabelAssignments) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return each class's Σ x and Σ x², times 2^SUM_POINT."""
    sums, squares = [0] * labels.n_classes, [0] * labels.n_classes
    # The digits of a class take long to join, so only the classes that have rows get any.
    present = np.bincount(labels.classes).nonzero()[0]
    digits = _native.exact_sums(
        values, labels.rows, present.searchsorted(labels.classes), labels.weights, len(present)
    )
    for index, (x, xx) in zip(present.tolist(), digits, strict=True):
        sums[index], squares[index] = _join_digits(x), _join_digits(xx)
    return tuple(sums), tuple(squares)


def _add_sums(ours: tuple[int, ...], theirs: tuple[int, ...], sign: int) -> tuple[int, ...]:
    return tuple([a + sign * b if b else a for a, b in zip(ours, theirs, strict=True)])


def _reduce_sums(sums: ExactSums) -> tuple[ExactSums, int]:
    """Divide the sums, and 2^SUM_POINT, by the largest power of two that leaves them all whole.

    That leaves a few of their hundreds of digits, which makes their products quick.
    """
    bits = reduce(or_, sums.ravel().tolist(), 1 << SUM_POINT)
    zeros = (bits & -bits).bit_length() - 1
    return sums >> zeros, 1 << (SUM_POINT - zeros)


def _join_digits(digits: Ints) -> int:
    """Return Σ digits[i] · 2^(32 i), for signed 64-bit digits. Most of them are 0."""
    places = digits.nonzero()[0]
    return sum(map(lshift, digits[places].tolist(), (32 * places).tolist()))


def _encode_sum(total: int) -> list[str | int]:
    """Write an exact sum as [m in hexadecimal, e], which stands for m × 2^e."""
    zeros = (total & -total).bit_length() - 1 if total else SUM_POINT
    return [f"{total >> zeros:x}", zeros - SUM_POINT]


def _decode_sum(entry: Any) -> int:
    digits, exponent = entry
    require(len(digits) < SUM_POINT, "a sum is too long")
    return int(digits, 16) << (check_integer(exponent, -SUM_POINT, SUM_POINT) + SUM_POINT)
