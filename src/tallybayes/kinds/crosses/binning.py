"""Binnings: fixed ways of dividing one column's values into a few bins, so that they can be crossed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Codes, Keys
from tallybayes._util.validate import check_number, check_type, require
from tallybayes.kinds.number import format_number
from tallybayes.kinds.tokens.stored import lookup_sorted
from tallybayes.kinds.tokens.value_term import describe_value
from tallybayes.kinds.values import Values

MOST_CODES = 256
"""A bin's index is held in a byte."""

_MOST_NAMED = 3  # The bin of all other values names the values that it excludes, if they are this few.


@dataclass(frozen=True)
class NumberBinning:
    """Bin i holds the numbers from `edges[i − 1]` up to, but not including, `edges[i]`.

    One more bin, the last, holds missing numbers.
    """

    source: str
    """The name of the model's column."""
    edges: tuple[float, ...]

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 2

    def find_bins(self, values: Values) -> Codes:
        assert isinstance(values, np.ndarray)
        bins = np.searchsorted(self.edges, values, "right").astype(np.uint8)
        bins[np.isnan(values)] = self.n_bins - 1
        return bins

    def list_examples(self) -> Values:
        """Return a value for each bin."""
        return np.array([-np.inf, *self.edges, np.nan])

    def describe(self, index: int) -> str:
        if index >= self.n_bins - 1:
            return describe_value(self.source, "")
        if index == 0:
            return f"{self.source} < {format_number(self.edges[0])}"
        low = format_number(self.edges[index - 1])
        if index == len(self.edges):
            return f"{self.source} ≥ {low}"
        return f"{low} ≤ {self.source} < {format_number(self.edges[index])}"

    def to_header(self) -> dict[str, Any]:
        return {"column": self.source, "edges": self.edges}


@dataclass(frozen=True)
class CategoryBinning:
    """Bin i holds the values of `groups[i]`, and one more bin, the last, holds all others.

    The empty value is a missing cell. A group of several values is a run of them, such as months.
    """

    source: str
    """The name of the model's column."""
    groups: tuple[tuple[str, ...], ...]

    @property
    def n_bins(self) -> int:
        return len(self.groups) + 1

    def find_bins(self, values: Values) -> Codes:
        assert isinstance(values, StringColumn)
        keys, bins = self._sorted_keys
        is_listed, positions = lookup_sorted(keys, values.keys())
        return np.where(is_listed, bins[positions], np.uint8(len(self.groups)))

    def list_examples(self) -> Values:
        """Return a value for each bin. The last is not UTF-8, and so is in no group."""
        return StringColumn.from_bytes([*(group[0].encode() for group in self.groups), b"\xff"])

    def describe(self, index: int) -> str:
        if index < len(self.groups):
            first, *others = self.groups[index]
            return (
                f"{self.source} is {first} to {others[-1]}" if others else describe_value(self.source, first)
            )
        if self.groups == (("",),):
            return f"{self.source} is present"
        if len(self.groups) > _MOST_NAMED or any(len(group) > 1 for group in self.groups):
            return f"{self.source} has another value"
        names = [value or "missing" for [value] in self.groups]
        return (
            f"{self.source} ≠ {names[0]}" if len(names) == 1 else f"{self.source} is not {' or '.join(names)}"
        )

    def to_header(self) -> dict[str, Any]:
        return {"column": self.source, "groups": self.groups}

    @cached_property
    def _sorted_keys(self) -> tuple[Keys, Codes]:
        """The keys of the listed values in ascending order, and the bin of each."""
        keys = StringColumn.from_strings(list(chain(*self.groups))).keys()
        bins = np.repeat(np.arange(len(self.groups), dtype=np.uint8), list(map(len, self.groups)))
        return np.sort(keys), bins[np.argsort(keys)]


Binning: TypeAlias = NumberBinning | CategoryBinning


def overlay(binnings: Sequence[Binning]) -> Binning:
    """Return a binning of one column that is fine enough to tell a value's bin under each of these."""
    source = binnings[0].source
    edges = {edge for each in binnings if isinstance(each, NumberBinning) for edge in each.edges}
    values = {
        value for each in binnings if isinstance(each, CategoryBinning) for value in chain(*each.groups)
    }
    if edges:
        return NumberBinning(source, tuple(sorted(edges)))
    return CategoryBinning(source, tuple((value,) for value in sorted(values)))


def make_table(binning: Binning, finest: Binning) -> Codes:
    """Return the bin under `binning` for each bin of `finest`, padded to `MOST_CODES` of them."""
    table = np.zeros(MOST_CODES, np.uint8)
    table[: finest.n_bins] = binning.find_bins(finest.list_examples())
    return table


def read_binning(entry: Any) -> Binning:
    """Read what `to_header` wrote. Raise ValueError or TypeError if it is not that."""
    source = check_type(entry["column"], str)
    if "edges" in entry:
        edges = tuple(check_number(x, -2 * limits.NUMBER, 2 * limits.NUMBER) for x in entry["edges"])
        require(edges and all(a < b for a, b in pairwise(edges)), "the edges of bins are out of order")
        return NumberBinning(source, edges)
    groups = tuple(tuple(check_type(group, list)) for group in check_type(entry["groups"], list))
    values = [check_type(value, str).encode() for value in chain(*groups)]
    require(groups and all(groups) and len(set(values)) == len(values), "the values of bins are unsound")
    return CategoryBinning(source, groups)
