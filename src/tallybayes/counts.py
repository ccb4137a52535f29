"""One column's counts, by class. They never change: arithmetic makes new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, FeatureConfig, NegativeCount, StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.features.schema import SUBWORDS

HISTOGRAM_VALUES = 4096

Members: TypeAlias = tuple[Ints, Ints, Floats, int]
"""(rows, slots, weights, how many slots): row `rows[i]` counts in `slots[i]`, with `weights[rows[i]]`."""


@dataclass(eq=False, slots=True)
class TokenCounts:
    """A text column's words and perhaps pairs, or a category column's values."""

    counted: tuple[CountTable, ...]
    subwords: CountTable | None = None
    """Derived from the words when first needed, and from then on kept in step with them."""

    def table(self, family: int) -> CountTable:
        if family != SUBWORDS:
            return self.counted[family]
        if self.subwords is None:
            self.subwords = _native.count_subwords(self.counted[0])
        return self.subwords

    def keys(self, family: int) -> Keys:
        return self.table(family).arrays()[0]

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        return self.table(family).spellings(keys)

    def plus(self, other: "TokenCounts", sign: int) -> "TokenCounts":
        counted = tuple(
            ours.plus(theirs, sign) for ours, theirs in zip(self.counted, other.counted, strict=True)
        )
        subwords = None if self.subwords is None else self.subwords.plus(other.table(SUBWORDS), sign)
        return TokenCounts(counted, subwords)

    def relabelled(self, slots: Ints, count: int) -> "TokenCounts":
        counted = tuple(table.relabel(slots, count) for table in self.counted)
        return TokenCounts(counted, None if self.subwords is None else self.subwords.relabel(slots, count))


@dataclass(frozen=True, eq=False)
class NumberCounts:
    """A number column's histogram, and its exact sums."""

    histogram: CountTable
    """Each value, with its low `dropped` bits cleared, counted as a category."""
    dropped: int
    sums: tuple[int, ...]
    """Σ x for each slot, times 2^SUM_POINT."""
    squares: tuple[int, ...]

    @staticmethod
    def of(values: Floats, members: Members) -> "NumberCounts":
        rows, _, weights, _ = members
        dropped = _bits_to_drop(values[rows[weights[rows] > 0]], 0)
        [histogram] = _native.count(as_tokens(values, dropped), FeatureConfig(whole=True), *members)
        digits = _native.exact_sums(values, *members)
        return NumberCounts(histogram, dropped, _integers(digits[:, 0]), _integers(digits[:, 1]))

    @property
    def counted(self) -> tuple[CountTable, ...]:
        """The tables, as `TokenCounts` has them."""
        return (self.histogram,)

    @cached_property
    def values(self) -> Floats:
        """The histogram's values, in the order of its keys."""
        return from_tokens(self.histogram.spellings(self.histogram.arrays()[0]))

    def plus(self, other: "NumberCounts", sign: int) -> "NumberCounts":
        if sign < 0 and other.dropped > self.dropped:
            raise NegativeCount("there are more values than were counted")
        dropped = max(self.dropped, other.dropped)
        if sign > 0:
            dropped = _bits_to_drop(np.concatenate([self.values, other.values]), dropped)
        return NumberCounts(
            self._coarsened(dropped).plus(other._coarsened(dropped), sign),
            dropped,
            tuple(ours + sign * theirs for ours, theirs in zip(self.sums, other.sums, strict=True)),
            tuple(ours + sign * theirs for ours, theirs in zip(self.squares, other.squares, strict=True)),
        )

    def relabelled(self, slots: Ints, count: int) -> "NumberCounts":
        def moved(old: Sequence[int]) -> tuple[int, ...]:
            new = [0] * (count + 1)  # Slot −1 is dropped.
            for slot, total in zip(slots.tolist(), old, strict=True):
                new[slot] += total
            return tuple(new[:count])

        histogram = self.histogram.relabel(slots, count)
        return NumberCounts(histogram, self.dropped, moved(self.sums), moved(self.squares))

    def exact(self) -> Any:
        """For each slot the rows present, Σ x and Σ x², each times 2^SUM_POINT, as Python integers."""
        ratios = map(float.as_integer_ratio, self.histogram.totals(rows=True).tolist())
        rows = [(top << _native.SUM_POINT) // bottom for top, bottom in ratios]
        return np.array([rows, self.sums, self.squares], object).T

    def is_sound(self) -> bool:
        """Whether some numbers could have these sums."""
        most = int(2 * limits.NUMBER**2)
        return all(n * xx >= x * x and 0 <= xx <= n * most for n, x, xx in self.exact())

    def _coarsened(self, dropped: int) -> CountTable:
        if dropped == self.dropped:
            return self.histogram
        features, slots, rows = self.histogram.entries()
        tokens = as_tokens(self.values[features], dropped)
        members = np.arange(len(rows)), slots, rows, self.histogram.n_classes
        return _native.count(tokens, FeatureConfig(whole=True), *members)[0]


Counts: TypeAlias = TokenCounts | NumberCounts


def rows_holding(table: CountTable, multilabel: bool) -> Floats:
    """The summed weight of the rows that hold each feature, whatever their labels."""
    features, slots, rows = table.entries()
    whole = slots == table.n_classes - 1 if multilabel else slice(None)
    return np.bincount(features[whole], rows[whole], len(table)).astype(np.float64)


def coarsened(values: Floats, dropped: int) -> Floats:
    """The values with the low bits of their mantissas cleared, which rounds them toward zero."""
    cleared: Floats = (values.view(np.uint64) >> np.uint64(dropped) << np.uint64(dropped)).view(np.float64)
    return np.where(np.isnan(values), np.nan, cleared + 0.0)  # Adding zero makes −0 into 0.


def bounds(values: Floats, dropped: int) -> tuple[Floats, Floats]:
    """The lowest and the highest number that coarsen to each of these coarsened values."""
    far = (abs(values).view(np.uint64) | np.uint64((1 << dropped) - 1)).view(np.float64)
    return np.where(values > 0, values, -far) + 0.0, np.where(values < 0, values, far)


def as_tokens(values: Floats, dropped: int) -> StringColumn:
    """Each coarsened value's eight bytes, as a category. NaN is an empty cell."""
    starts = np.arange(len(values)) * 8
    return StringColumn.from_spans(
        starts, starts + 8 * ~np.isnan(values), coarsened(values, dropped).view(np.uint8)
    )


def from_tokens(tokens: StringColumn) -> Floats:
    return np.frombuffer(b"".join(tokens.to_bytes()), np.float64)


def _bits_to_drop(values: Floats, least: int) -> int:
    """The fewest bits, from `least`, whose loss leaves no more distinct values than a histogram holds."""
    if len(values) <= HISTOGRAM_VALUES:
        return least
    bits = np.unique((values[~np.isnan(values)] + 0.0).view(np.uint64))
    if len(bits) <= HISTOGRAM_VALUES:
        return least
    # Neighbours stay apart until the highest bit in which they differ is dropped.
    differences = np.partition(bits[1:] ^ bits[:-1], -HISTOGRAM_VALUES)
    return max(least, int(differences[-HISTOGRAM_VALUES]).bit_length())


def _integers(digits: Ints) -> tuple[int, ...]:
    """Σ digits[i] · 2^(32 i) for each row of signed 64-bit digits."""

    def unsigned(row: Ints) -> int:
        return int.from_bytes(row[::2].tobytes(), "little") + (
            int.from_bytes(row[1::2].tobytes(), "little") << 32
        )

    return tuple(
        unsigned(up) - unsigned(down) for up, down in zip(digits.clip(0), (-digits).clip(0), strict=True)
    )
