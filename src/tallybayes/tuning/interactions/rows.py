"""`SearchRows`: the tuning sample, arranged so that many crosses can be tried on it quickly.

The reserved rows are not counted and not fitted. They only show how well the search's finds carry over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Codes, Flags, Floats, Ints
from tallybayes.kinds.classes import ClassTotals, normalise, one_vs_rest
from tallybayes.kinds.crosses import can_be_crossed
from tallybayes.kinds.crosses.cells import MOST_COLUMNS
from tallybayes.kinds.crosses.weights import PRIOR_ROWS
from tallybayes.tally import Tally
from tallybayes.tuning.choice_sets import NEGATIVES, weigh_for_fit
from tallybayes.tuning.interactions.binnings import BinningChoices, list_choices
from tallybayes.tuning.loo.rows import HoldoutRows

Cross: TypeAlias = tuple[tuple[int, int], ...]
"""A cross during the search: some columns in ascending order, each with the index of one of its binnings."""

_MOST_LABELS = 8  # With several labels a row, the search looks at only the commonest.
_RIVALS = 3  # A cross is rated on how well it tells a row's class from this many others: the likeliest.
_SETTLED = 0.995  # A row that gives its own class this probability has nothing to teach the search.


class Rivalries(NamedTuple):
    """What the present fit still doubts, as the arguments of that name of `_native.rate_crosses`."""

    set_rows: Ints
    set_weights: Floats
    set_classes: Ints
    removed: Floats
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class SearchRows:
    """Each *set* is a row's own class and then its rivals. With several labels, a row has a set for each
    label, in which having the label and lacking it are two classes.
    """

    choices: list[BinningChoices]
    """For each column that can be crossed."""
    codes: Codes
    """By such column and row, the bin in its finest binning."""
    smoothing: Floats
    """For each class, its share of the rows that a cell starts with."""
    rows: Ints
    """The row of each set."""
    is_reserved: Flags
    counted_weights: Floats
    """What each set adds to the counts of its own class."""
    weights: Floats
    """How much each set matters to a fit."""
    classes: Ints
    """This and the rest are by set and candidate."""
    removed: Floats
    scores: Floats
    """Those of the model without crosses."""

    @staticmethod
    def from_scores(tally: Tally, rows: HoldoutRows, scores: Floats) -> "SearchRows":
        assert rows.is_reserved is not None
        searched = np.flatnonzero(~rows.is_reserved)
        choices, codes = [], []
        for column, values in zip(tally.schema.columns, rows.values, strict=True):
            if can_be_crossed(column) and (own := list_choices(column, values[searched])):
                choices.append(own)
                codes.append(own.finest.find_bins(values))
        totals = tally.totals
        _, removed = rows.take(slice(None), totals)
        arrange = _arrange_labels if totals.multilabel else _arrange_classes
        set_rows, classes, prior, removed, scores = arrange(
            totals, rows.truth(totals.n_classes), removed * ~rows.is_reserved[:, None], scores
        )
        counted_weights = rows.removed_weight * np.maximum(rows.observations, 1) * ~rows.is_reserved
        return SearchRows(
            choices,
            np.array(codes, np.uint8),
            PRIOR_ROWS * prior.clip(1e-30),
            set_rows,
            rows.is_reserved[set_rows],
            counted_weights[set_rows],
            weigh_for_fit(rows, totals)[set_rows],
            classes,
            np.take_along_axis(removed[set_rows], classes, axis=1),
            np.take_along_axis(scores[set_rows], classes, axis=1),
        )

    def find_rivalries(self, probabilities: Floats) -> Rivalries:
        """Keep the sets that are still in doubt under these probabilities, each with its likeliest rivals."""
        sets = np.flatnonzero(~self.is_reserved & (probabilities[:, 0] < _SETTLED))
        rivals = 1 + np.argsort(-probabilities[sets, 1:], axis=1, kind="stable")[:, :_RIVALS]
        kept = sets, np.vstack([np.zeros_like(sets), rivals.T])
        among_kept = normalise(probabilities[kept].clip(1e-30))
        return Rivalries(
            self.rows[sets], self.weights[sets], self.classes[kept], self.removed[kept], among_kept
        )

    def rate(self, crosses: Sequence[Cross], rivalries: Rivalries, ridge: float) -> Floats:
        """Return how many standard errors above 0 the slope of the likelihood is in each cross's term.

        A cross that suits a few rows very well and no others has a larger error than its curvature implies.
        """
        index = {part: i for i, part in enumerate(dict.fromkeys(part for cross in crosses for part in cross))}
        is_counted = ~self.is_reserved
        slopes, curvatures, variances = _native.rate_crosses(
            self.codes,
            self.rows[is_counted],
            self.classes[is_counted, 0],
            self.counted_weights[is_counted],
            self.smoothing,
            *rivalries,
            np.array([column for column, _ in index]),
            np.array([self.choices[column].get_table(binning) for column, binning in index]),
            np.array(
                [[index[part] for part in each] + [-1] * (MOST_COLUMNS - len(each)) for each in crosses]
            ),
        ).T
        ratings: Floats = slopes / np.sqrt(np.maximum(curvatures, variances) + ridge)
        return ratings

    def make_term(self, cross: Cross) -> Floats:
        """Return a cross's left-out term by set and candidate, less a part that all classes share."""
        cells = np.zeros(self.codes.shape[1], np.int32)
        for column, index in cross:
            choices = self.choices[column]
            cells = cells * choices.binnings[index].n_bins + choices.get_table(index)[self.codes[column]]
        distinct, cells = np.unique(cells, return_inverse=True)
        entries = cells[self.rows, None] * len(self.smoothing) + self.classes
        counts = np.bincount(entries[:, 0], self.counted_weights, len(distinct) * len(self.smoothing))
        term: Floats = np.log1p((counts[entries] - self.removed).clip(0) / self.smoothing[self.classes])
        return term


def _arrange_classes(
    totals: ClassTotals, truth: Flags, removed: Floats, scores: Floats
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Return each set's row and classes; each class's prior; and `removed` and `scores` by row and class."""
    likeliest = np.argsort(np.where(truth, -np.inf, -scores), axis=1, kind="stable")[:, : NEGATIVES + 1]
    return np.arange(len(truth)), likeliest, normalise(totals.rows), removed, scores


def _arrange_labels(
    totals: ClassTotals, truth: Flags, removed: Floats, scores: Floats
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Do the same for several labels a row. Class 2 j is lacking the j-th label, and 2 j + 1 is having it."""
    sides = one_vs_rest(totals.rows, True)
    labels = np.argsort(-sides.min(axis=0), kind="stable")[:_MOST_LABELS]
    own = (2 * np.arange(len(labels)) + truth[:, labels]).ravel()
    return (
        np.arange(len(truth)).repeat(len(labels)),
        np.column_stack([own, own ^ 1]),
        normalise(sides)[:, labels].T.ravel(),
        one_vs_rest(removed.T, True)[:, labels].T.reshape(len(truth), -1),
        (scores[:, labels, None] * np.array([0.0, 1.0])).reshape(len(truth), -1),
    )
