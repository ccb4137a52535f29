"""`ChoiceSets`: left-out terms as the data of a regression, in which each row chooses its class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.kinds.classes import ClassTotals
from tallybayes.tuning.loo.auto import Candidates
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

    def measure_spreads(self) -> Floats:
        """Return how far each term differs among the candidates of a set, as a root mean square."""
        some = self.terms[:: max(self.terms.size >> 17, 1)].astype(np.float64)
        some -= some.mean(axis=1 if some.shape[1] > 1 else 0, keepdims=True)
        spreads: Floats = np.sqrt((some**2).mean(axis=(0, 1)))
        return spreads


def make_choice_sets(
    terms: Floats, truth: Flags, weights: Floats, folds: Ints, multilabel: bool
) -> ChoiceSets:
    """Make the sets of some rows, with every class. `terms` are by row, class and term."""
    if not multilabel:
        return ChoiceSets(terms, truth.argmax(axis=1), weights, folds)
    n_classes, targets = truth.shape[1], 1 - truth.ravel().astype(np.int64)
    return ChoiceSets(
        terms.reshape(truth.size, 1, -1), targets, weights.repeat(n_classes), folds.repeat(n_classes)
    )


def choose_rivals(
    get_terms: Callable[[Candidates], Floats], scores: Floats, truth: Flags, weights: Floats, folds: Ints
) -> ChoiceSets:
    """Make sets of each row's own class, and of the others that have the highest scores."""
    behind = -scores
    behind[truth] = -np.inf
    classes = np.sort(np.argpartition(behind, NEGATIVES, axis=1)[:, : NEGATIVES + 1], axis=1)
    terms = get_terms(Candidates.from_matrix(classes)).reshape(*classes.shape, -1)
    return ChoiceSets(terms, np.take_along_axis(truth, classes, axis=1).argmax(axis=1), weights, folds)


def choose_labels(
    get_terms: Callable[[Candidates], Floats],
    scores: Floats,
    truth: Flags,
    weights: Floats,
    folds: Ints,
    turns: Ints,
) -> ChoiceSets:
    """Make sets of each row's labels, of those with the highest scores, and of a few of the rest.

    Rows whose `turns` follow one another draw different ones of the rest.
    """
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    is_drawn = (ranks + turns[:, None]) % _UNLIKELY_LABEL_STRIDE == 0
    stands_for = np.where(truth | (ranks < NEGATIVES), 1, is_drawn * _UNLIKELY_LABEL_STRIDE)
    rows, labels = np.nonzero(stands_for)
    terms = get_terms(Candidates(np.searchsorted(rows, np.arange(len(truth) + 1)), labels))
    targets = 1 - truth[rows, labels].astype(np.int64)
    return ChoiceSets(terms[:, None], targets, weights[rows] * stands_for[rows, labels], folds[rows])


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
