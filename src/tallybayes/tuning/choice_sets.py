"""`ChoiceSets`: left-out terms as the data of a regression, in which each row chooses its class."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.kinds.classes import ClassTotals
from tallybayes.tuning.loo.rows import HoldoutRows

NEGATIVES = 11
"""With many classes, a row's own class is set against only this many others: the likeliest."""

_UNLIKELY_LABEL_STRIDE = 8  # Of the labels that a row plainly lacks, one in so many stands for them all.


@dataclass(frozen=True, eq=False)
class ChoiceSets:
    """Each set has some candidates, each with its terms, and one of them is right.

    With several labels a row, each label of each row is a set of its own, with a single candidate. It is set
    against a candidate whose terms are all zero, and its target is 0 if the row has the label and 1 if not.
    """

    terms: Floats
    """By set, candidate and term."""
    targets: Ints
    """The index of each set's right candidate."""
    weights: Floats
    folds: Ints

    @staticmethod
    def concat(parts: Sequence["ChoiceSets"]) -> "ChoiceSets":
        names = [field.name for field in fields(ChoiceSets)]
        return ChoiceSets(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def measure_spreads(self) -> Floats:
        """Return how far each term differs among the candidates of a set, as a root mean square."""
        some = self.terms[:: max(self.terms.size >> 17, 1)].astype(np.float64)
        some -= some.mean(axis=1 if some.shape[1] > 1 else 0, keepdims=True)
        spreads: Floats = np.sqrt((some**2).mean(axis=(0, 1)))
        return spreads


def make_choice_sets(
    terms: Floats,
    truth: Flags,
    weights: Floats,
    folds: Ints,
    multilabel: bool,
    rough_scores: Floats | None = None,
) -> ChoiceSets:
    """Make the sets of some rows. Given `rough_scores`, leave out most of the classes that are far behind."""
    n_rows, n_classes = truth.shape
    if multilabel:
        stands_for = np.ones((n_rows, n_classes))
        if rough_scores is not None:
            ranks = np.argsort(np.argsort(-rough_scores, axis=1, kind="stable"), axis=1)
            is_drawn = (ranks + np.arange(n_rows)[:, None]) % _UNLIKELY_LABEL_STRIDE == 0
            stands_for = np.where(truth | (ranks < NEGATIVES), 1, is_drawn * _UNLIKELY_LABEL_STRIDE)
        rows, labels = np.nonzero(stands_for)
        targets = 1 - truth[rows, labels].astype(np.int64)
        return ChoiceSets(
            terms[rows, labels][:, None], targets, weights[rows] * stands_for[rows, labels], folds[rows]
        )
    if rough_scores is not None:
        ranked = np.argpartition(np.where(truth, -np.inf, -rough_scores), NEGATIVES, axis=1)
        kept = np.arange(n_rows)[:, None], np.sort(ranked[:, : NEGATIVES + 1], axis=1)
        terms, truth = terms[kept], truth[kept]
    return ChoiceSets(terms, truth.argmax(axis=1), weights, folds)


def weigh_for_fit(rows: HoldoutRows, totals: ClassTotals) -> Floats:
    """Return how much each row counts in a fit.

    A row can teach nothing if its whole class leaves with it, or is scarce in the counts that predict it.
    """
    if totals.multilabel:
        return rows.sample_weight
    _, group_and_class = np.unique(rows.groups * (totals.n_classes + 1) + rows.classes, return_inverse=True)
    leaving = np.bincount(group_and_class, rows.removed_weight)[group_and_class]
    is_scarce = rows.find_scarce(totals)[np.arange(len(rows)), rows.classes]
    return rows.sample_weight * ((rows.classes >= 0) & (totals.rows[rows.classes] > leaving) & ~is_scarce)
