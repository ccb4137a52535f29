"""The binnings of a column that the search may choose among."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Codes, Floats, Ints
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.crosses.binning import Binning, CategoryBinning, NumberBinning, make_table, overlay
from tallybayes.kinds.crosses.cells import MOST_COLUMNS
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.values import Values

_BIN_COUNTS = (5, 2, 3, 4, 6, 7, 8, 10, 13, 20)  # Of quantile bins. Pairs are scanned with the first.
_RUN_COUNTS = (4, 2)  # Of runs of weekdays, months or hours.
# Most tables span few years, so a month and a few other values single out one event, which never recurs.
_MOST_WITH_MONTH = 2
_MOST_EDGES = 63
_MOST_VALUES = 31
_MIN_ROWS = 5  # A rarer value shares the bin of all others, and so is not written into the schema.
_MIN_CUT_SHARE = 0.02  # A cut with fewer rows on one side lengthens a cross, and says next to nothing.
_LONGEST_VALUE = 200  # In bytes.


@dataclass(frozen=True, eq=False)
class BinningChoices:
    binnings: list[Binning]
    """First those that divide the whole column, and then those that cut it in two, in order."""
    n_whole: int
    finest: Binning
    most_columns: int
    """The most columns in a cross that has this one."""
    _tables: dict[int, Codes] = field(default_factory=dict)

    def get_table(self, index: int) -> Codes:
        """Return the bin under one of the binnings for each bin of `finest`."""
        if index not in self._tables:
            self._tables[index] = make_table(self.binnings[index], self.finest)
        return self._tables[index]


def list_choices(column: AnyColumn, values: Values) -> BinningChoices | None:
    """Return the binnings that these values suggest, or None if the values hardly differ."""
    whole: Iterable[Binning]
    cuts: Iterable[Binning]
    if not isinstance(values, StringColumn):
        whole, cuts = _bin_numbers(column.name, np.asarray(values, np.float64))
    elif len(rows := Counter(values.to_bytes())) < 2:
        return None
    elif isinstance(column, DateColumn):
        whole, cuts = _bin_runs(column.name, column.ordered_values)
    else:
        whole, cuts = _bin_categories(column.name, rows)
    if not (whole := list(dict.fromkeys(whole))):
        return None
    binnings = [*whole, *cuts]
    is_month = isinstance(column, DateColumn) and column.part == "month"
    most_columns = _MOST_WITH_MONTH if is_month else MOST_COLUMNS
    return BinningChoices(binnings, len(whole), overlay(binnings), most_columns)


def _bin_categories(name: str, rows: Counter[bytes]) -> tuple[list[Binning], list[Binning]]:
    """The whole column has a bin for each common value. A cut sets one of them against the rest."""
    common = [
        text
        for value, count in sorted(rows.items(), key=lambda item: (-item[1], item[0]))[:_MOST_VALUES]
        if count >= _MIN_ROWS
        and len(value) <= _LONGEST_VALUE
        and (text := value.decode(errors="replace")).encode() == value
    ]
    if not common:
        return [], []
    least = _MIN_CUT_SHARE * rows.total() if len(rows) > 2 else math.inf
    cuts: list[Binning] = [CategoryBinning(name, ((v,),)) for v in common if rows[v.encode()] >= least]
    return [CategoryBinning(name, tuple((value,) for value in common))], cuts


def _bin_runs(name: str, ordered: tuple[str, ...]) -> tuple[list[Binning], list[Binning]]:
    """Values that have an order are divided into runs."""

    def divide(starts: Iterable[int]) -> Binning:
        bounds = pairwise([*starts, len(ordered)])
        return CategoryBinning(name, tuple(ordered[start:stop] for start, stop in bounds))

    n_values = len(ordered)
    whole = [divide(run * n_values // runs for run in range(runs)) for runs in (*_RUN_COUNTS, n_values)]
    return whole, [divide([0, start]) for start in range(1, n_values)]


def _bin_numbers(name: str, values: Floats) -> tuple[list[Binning], list[Binning]]:
    present = np.sort(values[~np.isnan(values)])
    distinct, rows = np.unique(present, return_counts=True)
    edges = _choose_edges(distinct, rows)
    if not len(edges):  # All that a constant can tell is whether it is missing.
        return [NumberBinning(name, (float(present[0]),))] if 0 < len(present) < len(values) else [], []
    shares_below = np.searchsorted(present, edges) / len(present)
    whole: list[Binning] = []
    for n_bins in _BIN_COUNTS:
        nearest = abs(shares_below - np.arange(1, n_bins)[:, None] / n_bins).argmin(axis=1)
        whole.append(NumberBinning(name, tuple(np.unique(edges[nearest]).tolist())))
    cuts = edges[np.minimum(shares_below, 1 - shares_below) >= _MIN_CUT_SHARE]
    return whole, [NumberBinning(name, (edge,)) for edge in cuts.tolist()]


def _choose_edges(distinct: Floats, rows: Ints) -> Floats:
    """Return all the values but the least or, if they are many, round numbers near their quantiles."""
    if len(distinct) <= _MOST_EDGES + 1:
        return distinct[1:] + 0.0
    # A value that most rows have, as 0 often is, would otherwise take all the quantiles.
    shares = np.cumsum(np.minimum(rows, 2 * rows.sum() / _MOST_EDGES))
    steps = np.arange(1, _MOST_EDGES + 1) + np.array([[-0.25], [0.25]])
    lows, highs = np.searchsorted(shares, steps * shares[-1] / (_MOST_EDGES + 1)).clip(max=len(distinct) - 2)
    return np.unique(list(map(_find_round_number, distinct[lows].tolist(), distinct[highs + 1].tolist())))


def _find_round_number(low: float, high: float) -> float:
    """Return a number of few digits that is above `low`, and at most `high`."""
    if low < 0 <= high:
        return 0.0
    rounded = (float(f"{x:.{digits}g}") for digits in range(1, 17) for x in ((low + high) / 2, high))
    return next((x for x in rounded if low < x <= high), high)
