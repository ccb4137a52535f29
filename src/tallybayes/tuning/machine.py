"""The discriminative model: a linear support vector machine for each class, over a tally's features."""

import os
import resource
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tallybayes._native import StringColumn, SvmSolver
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.counts import TokenCounts, as_tokens, rows_holding
from tallybayes.errors import TallyError
from tallybayes.features.rows import Values
from tallybayes.features.schema import FAMILIES, SUBWORDS, WORDS, Column
from tallybayes.tally import Tally
from tallybayes.weights.scoring import NumberWeights, Scoring
from tallybayes.weights.stored import Refinement, Stored

_COST = 3.0  # Of a row's squared error, against half the squared weights.
_GAINS = (1.0, 1.0, 0.6)  # Of words, pairs and subwords.
# One feature in so many is kept. Subwords overlap so much that a third say as much as all.
_THINNING = (1, 1, 3)
_BIAS_FACTOR = 0.3
_CELL_FACTOR = 0.1
_LEAST_ROWS = 1.5
_COPIES = 3  # Of the weights: the current ones, their mean, and the model's.
_CALL_CLASSES = 32  # A block takes one native call for each so many classes, so that none is long.


@dataclass(frozen=True, eq=False)
class _Family:
    keys: Keys
    factors: Floats
    marginal: Flags
    """The features that would be too rare to keep, but for one of their rows."""


_NONE = _Family(np.empty(0, np.uint64), np.empty(0), np.empty(0, bool))


class Machine:
    """Weights for the features that more than one row has.

    `rows` is how many the tally counted. `counted` is any blend of it, and gives the numbers' bins.
    """

    def __init__(self, tally: Tally, rows: int, counted: Scoring) -> None:
        self._tally, self._unit = tally, tally.total / rows
        schema = tally.schema
        self._edges = [c.edges if isinstance(c, NumberWeights) else None for c in counted.columns]
        self._columns = [
            self._tokens(column, counts) if isinstance(counts, TokenCounts) else _bins(edges)
            for column, counts, edges in zip(schema.columns, tally.columns, self._edges, strict=True)
        ]
        self._marginal = np.concatenate([[False], *(f.marginal for column in self._columns for f in column)])
        self._native = SvmSolver(len(tally.classes), _BIAS_FACTOR)
        self._weights, self._mean = _allocated(len(self._marginal), self._native.stride, len(tally.classes))
        self._span = self._left = 0  # The steps that the mean is over, and how many of them are to come.
        for column, counts, families in zip(schema.columns, tally.columns, self._columns, strict=True):
            words = StringColumn.from_strings([])
            if isinstance(counts, TokenCounts) and SUBWORDS in schema.used(column):
                words = counts.spellings(WORDS, counts.keys(WORDS))
            factors = np.concatenate([family.factors for family in families]).astype(np.float32)
            self._native.add_column(schema.reading(column), [f.keys for f in families], factors, words)

    def encode(self, values: list[Values], truth: Flags, weights: Floats) -> tuple[Any, Ints]:
        """Some rows as records, end to end, and their sizes."""
        cells = [
            column if edges is None else _bin_tokens(column, edges)
            for column, edges in zip(values, self._edges, strict=True)
        ]
        return self._native.encode(cells, truth, _COST * weights / self._unit)

    def restart(self) -> None:
        """Forget all training. Each bias starts at its class's mean of y, and is drawn toward that."""
        classes = len(self._tally.classes)
        self._weights.fill(0)
        self._weights[0, :classes] = 2 * self._tally.rows[:classes] / self._tally.total - 1

    def average(self, steps: int) -> None:
        """Answer with the mean of the weights over the next steps, which is far steadier than the last."""
        self._mean[:] = self._weights
        self._span = self._left = steps

    def train(self, records: Any, starts: Ints, afresh: bool) -> None:
        """Take a step on each record. `afresh` is for their first since the restart."""
        for some in np.array_split(starts, -(-len(self._tally.classes) // _CALL_CLASSES)):
            shares = (self._left - np.arange(min(len(some), self._left))) / max(self._span, 1)
            self._left -= len(shares)
            self._native.train(records, some, self._weights, afresh, self._mean, shares.astype(np.float32))

    def held_out(self, values: list[Values]) -> Floats:
        """The scores of rows that were counted but not trained on, without features kept on their account."""
        count, classes = len(values[0]), len(self._tally.classes)
        records, sizes = self.encode(values, np.zeros((count, classes), bool), np.ones(count))
        self._mean[self._marginal] = 0
        scores = self._native.score(records, np.cumsum(sizes) - sizes, self._mean)
        return scores[:, :classes].astype(np.float64)

    def refinement(self, share: float, bias: Floats) -> Refinement:
        """The weights times `share`, with `bias` added. Features that have no weight are left out."""
        weights, end = self._mean[:, : len(bias)], 1
        columns: list[tuple[Stored, ...] | Floats] = []
        for column, families in zip(self._tally.schema.columns, self._columns, strict=True):
            stored = []
            for family in families if column.kind == "text" else families[:1]:
                own = weights[end : (end := end + len(family.keys))]
                kept = (own.any(axis=1) & (share > 0)) | (column.kind == "number")
                stored.append(Stored(family.keys[kept], scaled := own[kept]))
                scaled *= np.float32(share)
            columns.append(stored[0].weights if column.kind == "number" else tuple(stored))
        return Refinement(tuple(columns), (share * weights[0] + bias).astype(np.float32))

    def _tokens(self, column: Column, counts: TokenCounts) -> list[_Family]:
        """The factors of text are inverse document frequencies, scaled to make a row's length about 1."""
        families, squares = [_NONE] * len(FAMILIES), 0.0
        for family in self._tally.schema.used(column):
            keys = counts.keys(family)
            rows = rows_holding(counts.table(family), self._tally.schema.multilabel) / self._unit
            kept = np.flatnonzero(rows > _LEAST_ROWS)
            kept = kept[keys[kept] % np.uint64(_THINNING[family]) == 0]
            rows, factors = rows[kept], np.full(len(kept), _CELL_FACTOR)
            if column.kind == "text":
                factors = _GAINS[family] * (1 + np.log(self._tally.total / self._unit / rows).clip(0))
                squares += float((rows * factors**2).sum())
            families[family] = _Family(keys[kept], factors, rows <= _LEAST_ROWS + 1)
        if not squares:
            return families
        totals = counts.table(WORDS).totals(rows=True)
        words = (totals[-1] if self._tally.schema.multilabel else totals.sum()) / self._unit
        return [replace(family, factors=family.factors * np.sqrt(words / squares)) for family in families]


def _bins(edges: Any) -> list[_Family]:
    """A number is a category, whose values are its bins."""
    keys = as_tokens(np.arange(len(edges) + 1.0), 0).keys()
    return [_Family(keys, np.full(len(keys), _CELL_FACTOR), np.zeros(len(keys), bool)), _NONE, _NONE]


def _bin_tokens(numbers: Floats, edges: Floats) -> StringColumn:
    return as_tokens(np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers, "right")), 0)


def _allocated(features: int, stride: int, classes: int) -> Floats:
    needed, limit = _COPIES * 4 * features * stride, memory_limit()
    if needed <= limit:
        with suppress(MemoryError):
            return np.zeros((2, features, stride), np.float32)
    raise TallyError(
        f"refining needs a weight for each of {features:,} features × {classes:,} classes, which takes about "
        f"{needed >> 20:,} MiB of memory, more than there is. Train without --refine, or with "
        "fewer features (--features words, or --buckets)"
    )


def memory_limit() -> int:
    """The machine's memory in bytes, or the limit of the container or the process if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (own := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(own)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
