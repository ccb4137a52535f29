"""`HoldoutRows`: labelled rows, with what must leave the counts for each to be scored fairly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tallybayes._util.chunks import LEAVE_ONE_OUT_BYTES
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.features.examples import Examples
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.column import AutoTerms
from tallybayes.kinds.crosses import can_be_crossed
from tallybayes.kinds.interfaces import Scores
from tallybayes.kinds.values import Values, concat_values, split_for_scoring, take_rows
from tallybayes.tally import Tally

FOLDS = 5
"""Whatever is fitted to the left-out scores is cross-validated in turn, over this many folds."""

_MAX_SCORES = 2**22  # Tuning keeps a score for each row and class, so with many classes it takes fewer rows,
_MIN_ROWS = 250  # but no fewer than these.
_NEVER_GIVEN = -10.0  # In log-odds.
_SCARCE = 0.5  # Counts that keep a share of all the rows should keep at least half that share of each class.


class NearCopies(NamedTuple):
    min_evidence: dict[int, float]
    """For each text column that has near copies, by index, what it takes to believe that a row has some."""
    extra: Floats
    """For each row, the weight of the near copies of its whole text, as a multiple of its own."""


@dataclass(frozen=True, eq=False)
class HoldoutRows:
    values: list[Values]
    label_rows: Ints
    """In ascending order. Row `label_rows[i]` has the class `label_classes[i]`, an index into the tally's."""
    label_classes: Ints
    groups: Ints
    """Each row's group, in ascending order. The rows of one group leave the counts together."""
    removed_weight: Floats
    """The weight with which each row is in the tally. It is 0 for a row that was never counted."""
    sample_weight: Floats
    """How much each row matters to a fit or an estimate, where a typical row of the data has 1."""
    observations: Floats
    """How many independent rows of the data each row stands for."""
    folds: Ints
    is_reserved: Flags | None = None
    """If only some rows can show how good the model is, such as those that no search has seen, which."""
    tallies: tuple[Tally, ...] = ()
    """If the rows are not predicted from the model's own counts, the counts that they are predicted from."""
    parts: Ints | None = None
    """Each row's index into `tallies`, in ascending order."""
    basis: tuple[str, ...] = ()
    """How the rows were chosen, as in `AccuracyEstimate`."""
    near_copies: NearCopies | None = None

    @staticmethod
    def from_examples(examples: Examples, tally: Tally) -> "HoldoutRows":
        """Leave out every row by itself. A row whose label the tally lacks has no class."""
        classes, each = examples.labels.to_indices(tally.classes), np.arange(len(examples))
        return HoldoutRows(
            examples.values,
            examples.labels.rows[classes >= 0],
            classes[classes >= 0],
            groups=each,
            removed_weight=examples.weights,
            sample_weight=examples.weights,
            observations=np.ones(len(examples)),
            folds=each % FOLDS,
        )

    @staticmethod
    def concat(parts: Sequence["HoldoutRows"]) -> "HoldoutRows":
        """Join rows that have `is_reserved` and `parts`. The result has none of the fields after those."""
        starts = np.cumsum([0, *map(len, parts)])
        first_groups = np.cumsum([0, *(part.groups[-1] + 1 for part in parts)])
        names = (
            "label_classes",
            "removed_weight",
            "sample_weight",
            "observations",
            "folds",
            "is_reserved",
            "parts",
        )
        joined: dict[str, Any] = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
        return HoldoutRows(
            values=[concat_values(column) for column in zip(*(part.values for part in parts), strict=True)],
            label_rows=np.concatenate(
                [p.label_rows + start for p, start in zip(parts, starts, strict=False)]
            ),
            groups=np.concatenate([p.groups + first for p, first in zip(parts, first_groups, strict=False)]),
            **joined,
        )

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def classes(self) -> Ints:
        """With one label a row, each row's class, or −1 if it has none."""
        classes = np.full(len(self), -1)
        classes[self.label_rows] = self.label_classes
        return classes

    @property
    def is_judged(self) -> Flags:
        """Which rows the calibration, the thresholds and the estimate come from."""
        has_some = self.is_reserved is not None and self.is_reserved.any()
        return self.is_reserved if self.is_reserved is not None and has_some else np.ones(len(self), bool)

    def list_parts(self, tally: Tally) -> list[tuple[slice, Tally]]:
        """Return runs of rows, each with the counts that predict it. `tally` is the model's own."""
        if self.parts is None:
            return [(slice(0, len(self)), tally)]
        bounds = pairwise(np.searchsorted(self.parts, np.arange(len(self.tallies) + 1)).tolist())
        return [(slice(a, b), own) for (a, b), own in zip(bounds, self.tallies, strict=True) if a < b]

    def find_scarce(self, totals: ClassTotals, least: float = _SCARCE) -> Flags:
        """Return, by row and class, where the counts that predict the row lack most of the class's rows.

        That happens to a class that is new, or that is mostly in one group. The model has all of those rows,
        so nothing may be fitted to make up for them. With a `least` of 0, only absent classes are marked.
        """
        n_classes = totals.n_classes
        if self.parts is None:
            return np.zeros((len(self), n_classes), bool)
        kept = np.array([own.rows[:n_classes] / totals.rows[:n_classes] for own in self.tallies])
        usual = np.array([own.totals.all_rows / totals.all_rows for own in self.tallies])
        is_scarce: Flags = (kept <= least * usual[:, None])[self.parts]
        return is_scarce

    def leave_out_near_copies(
        self, terms: AutoTerms[Any], column: int, rows: slice, removed: Floats
    ) -> tuple[AutoTerms[Any], Floats]:
        """Return a column's terms, and what is removed from its counts, for some of the rows."""
        if self.near_copies is None:
            return terms, removed
        if column in self.near_copies.min_evidence:
            return terms.without_quotes(self.near_copies.min_evidence[column]), removed
        # A count can safely lose a copy that it never had. A sum of vectors cannot.
        return terms, removed * (1 + self.near_copies.extra[rows, None] * can_be_crossed(terms.column))

    def truth(self, n_classes: int) -> Flags:
        """Return which classes each row has, by row and class."""
        truth = np.zeros((len(self), n_classes), bool)
        truth[self.label_rows, self.label_classes] = True
        return truth

    def take(self, rows: slice, totals: ClassTotals) -> tuple[list[Values], Floats]:
        """Return some rows' values and, by row and class, the weight that leaves the counts with the row."""
        groups = self.groups[rows]
        first, last = np.searchsorted(self.groups, [groups[0], groups[-1] + 1])
        low, high = np.searchsorted(self.label_rows, [first, last])
        members = self.label_rows[low:high]
        removed = np.zeros((groups[-1] + 1 - groups[0], len(totals.rows)))
        where = self.groups[members] - groups[0], self.label_classes[low:high]
        np.add.at(removed, where, self.removed_weight[members])
        if totals.multilabel:
            removed[:, -1] = np.bincount(self.groups[first:last] - groups[0], self.removed_weight[first:last])
        by_row = removed if len(removed) == len(groups) else removed[groups - groups[0]]
        return take_rows(self.values, rows), by_row

    def head(self, n_rows: int) -> "HoldoutRows":
        """Return the first rows, and the rest of the last one's group."""
        stop = int(np.searchsorted(self.groups, self.groups[n_rows - 1], "right"))
        return self if stop == len(self) else self.select(np.arange(len(self)) < stop)

    def select(self, is_kept: Flags) -> "HoldoutRows":
        """Return some of the rows, which must be whole groups."""
        rows, has_label = np.flatnonzero(is_kept), is_kept[self.label_rows]
        return HoldoutRows(
            take_rows(self.values, rows),
            np.searchsorted(rows, self.label_rows[has_label]),
            self.label_classes[has_label],
            np.unique(self.groups[rows], return_inverse=True)[1],
            self.removed_weight[rows],
            self.sample_weight[rows],
            self.observations[rows],
            self.folds[rows],
            None if self.is_reserved is None else self.is_reserved[rows],
            self.tallies,
            None if self.parts is None else self.parts[rows],
            self.basis,
            self.near_copies and self.near_copies._replace(extra=self.near_copies.extra[rows]),
        )

    def limit_scores(self, n_classes: int) -> "HoldoutRows":
        """Return as many of the rows as there is memory to keep the scores of."""
        return self.limit_rows(max(_MAX_SCORES // n_classes, _MIN_ROWS))

    def limit_rows(self, n_rows: int) -> "HoldoutRows":
        """Return about so many rows, from the start of each part. Parts that are judged may have half."""
        if self.parts is None or n_rows >= len(self):
            return self.head(min(len(self), n_rows))
        is_judged = np.isin(self.parts, self.parts[self.is_judged])
        n_judged, n_others = int(is_judged.sum()), int((~is_judged).sum())
        judged_kept = min(n_judged, max(n_rows // 2, n_rows - n_others))
        shares = np.where(is_judged, judged_kept / n_judged, (n_rows - judged_kept) / max(n_others, 1))
        ranks = np.searchsorted(self.groups, self.groups) - np.searchsorted(self.parts, self.parts)
        return self.select(ranks < shares * np.bincount(self.parts)[self.parts])


@dataclass(frozen=True, eq=False)
class HoldoutScores:
    """Rows, with the scores that they got from a model that had not seen them."""

    rows: HoldoutRows
    scores: Scores

    def keep_reserved(self) -> "HoldoutScores":
        """Return just the reserved rows, if there are any."""
        return self.select(self.rows.is_judged)

    def select(self, is_kept: Flags) -> "HoldoutScores":
        if is_kept.all():
            return self
        return HoldoutScores(self.rows.select(is_kept), Scores(*(each[is_kept] for each in self.scores)))


def put_last(scores: Floats, is_last: Flags, multilabel: bool, gap: float) -> Floats:
    """Return the scores, with those that are marked `gap` below the lowest of their row's others.

    With several labels a row, they are also too low for the label to be given.
    """
    if not is_last.any():
        return scores
    lowest = np.where(is_last, scores.max(), scores).min(axis=1, keepdims=True)
    return np.where(is_last, (lowest.clip(max=_NEVER_GIVEN) if multilabel else lowest) - gap, scores)


def split_for_leave_one_out(values: Sequence[Values], totals: ClassTotals) -> Iterator[slice]:
    """Cut rows into parts that are small enough to be left out and scored together."""
    return split_for_scoring(values, len(totals.rows), LEAVE_ONE_OUT_BYTES * len(values))
