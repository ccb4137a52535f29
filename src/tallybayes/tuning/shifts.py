"""Meeting targets for recall and cost, by shifting the point at which a class is predicted.

With one label a row, a class's shift is added to its logit when the label is chosen. With several, it lowers
the label's cutoff. A row's *need* for a class is the least shift with which it would be given that class.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import log

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import count_of, notice, quote, quote_all
from tallybayes.model.decisions import DecisionThresholds
from tallybayes.model.model import Model
from tallybayes.tuning.choice_sets import weigh_for_fit
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores
from tallybayes.tuning.shares import count_effective_rows, wilson_bound

_MARGIN_Z = 1.645  # So that the true recall reaches its target 19 times in 20.
_PAST_TIES = 1e-3  # A shift exceeds a need by this, so that rounding cannot undo it.
_MAX_SHIFT = 1e9
_MAX_ROUNDS = 60  # Shifts that are still pushing each other up after so many rounds will never settle.
_BISECTIONS = 8


def fit_shifts(model: Model, held_out: HoldoutScores, truth: Flags) -> DecisionThresholds:
    """Return the model's thresholds, changed to meet its targets for recall and cost."""
    targets, thresholds = model.settings.targets, model.thresholds
    if not (labels := sorted({*targets.recall, *targets.cost})) or (
        len(model.classes) == 1 and not model.schema.multilabel
    ):
        return thresholds
    if not model.schema.multilabel:  # No shift could find a row whose class leaves the counts with it.
        truth = truth & (weigh_for_fit(held_out.rows, model.state.totals) > 0)[:, None]
    contest = _Contest(model, held_out, truth, [model.classes.index(label) for label in labels])
    costs = np.array([targets.cost.get(label, 1.0) for label in labels])
    shifts = np.zeros(len(labels)) if model.cutoffs is None else -model.cutoffs[contest.classes]
    for at, label in enumerate(labels):
        if label in targets.cost:
            # For calibrated probabilities, Bayes' rule gives the shift. A classic rule's are not calibrated.
            is_calibrated = model.settings.rule == "auto"
            shifts[at] = log(costs[at]) if is_calibrated else contest.minimise_cost(at, shifts, costs)
    recalls = {labels.index(label): share for label, share in targets.recall.items()}
    shares = {
        at: _add_margin(share, held_out.rows, contest.truth[:, at], labels[at])
        for at, share in recalls.items()
    }
    shifts, shortfall = contest.reach_most({at: share for at, share in shares.items() if share}, shifts)
    if shortfall:
        are_close = all(shares[at] - shortfall >= share for at, share in recalls.items() if shares[at])
        notice(
            f"the recalls of {quote_all(list(targets.recall))} cannot all be met"
            f"{', allowing for chance' * are_close}, since these classes take rows from each other; "
            "ask for less, or add rows"
        )
    by_label = dict(zip(labels, (shifts.clip(-_MAX_SHIFT, _MAX_SHIFT).round(6) + 0.0).tolist(), strict=True))
    if model.cutoffs is None:
        return replace(thresholds, shifts={label: shift for label, shift in by_label.items() if shift})
    return replace(thresholds, cutoffs={**thresholds.cutoffs, **{c: 0 - x for c, x in by_label.items()}})


def _add_margin(recall: float, rows: HoldoutRows, has_class: Flags, label: object) -> float:
    """Return the share of a class's held-out rows to find, so that its recall holds allowing for chance."""
    if not rows.sample_weight[has_class].sum():
        notice(
            f"no held-out row of {quote(label)} can be predicted from others like it, so its recall cannot "
            "be met; add such rows"
        )
        return 0.0
    n_rows = count_effective_rows(rows, has_class)
    if wilson_bound(1.0, n_rows, -_MARGIN_Z) < recall:
        notice(
            f"a recall of {100 * recall:g}% for {quote(label)} cannot be shown on "
            f"{count_of(round(n_rows), 'held-out row')} of it; all of those are found, but it may not be met"
        )
    return min(recall + _MARGIN_Z * float(np.sqrt(recall * (1 - recall) / n_rows)), 1.0)


class _Contest:
    """The held-out logits of the classes with targets, which are numbered from 0, and of their rivals."""

    def __init__(self, model: Model, held_out: HoldoutScores, truth: Flags, classes: list[int]) -> None:
        logits = model.decide_from(held_out.scores).logits()
        self.classes, self.truth = classes, truth[:, classes]
        self._logits, self._weights = logits[:, classes], held_out.rows.sample_weight
        self._multilabel = model.schema.multilabel
        logits[:, classes] = -np.inf
        self._best_of_rest = logits.max(axis=1)
        self._rest_is_right = truth[np.arange(len(truth)), logits.argmax(axis=1)]

    def minimise_cost(self, at: int, shifts: Floats, costs: Floats) -> float:
        """Return the class's shift at which the held-out rows cost least."""
        needs, has_class = self._find_needs(at, shifts), self.truth[:, at]
        losses: Floats = 1.0 * ~has_class
        if not self._multilabel:  # Taking a row from another class costs only if that class was right.
            rivals = self._list_rivals(at, shifts).argmax(axis=1)
            losses *= np.column_stack([self.truth * costs, self._rest_is_right])[
                np.arange(len(needs)), rivals
            ]
        order = np.argsort(needs, kind="stable")
        gains = np.append(0, np.cumsum((self._weights * (costs[at] * has_class - losses))[order]))
        ends = np.concatenate([[needs.min() - 1], needs[order], [needs.max() + 1]])
        cut = np.where(np.diff(ends) > 0, gains, -np.inf).argmax()  # Never within a tie.
        return float(ends[cut] + ends[cut + 1]) / 2

    def reach_most(self, shares: Mapping[int, float], least: Floats) -> tuple[Floats, float]:
        """Return shifts that find these shares of classes' rows, and by how much all had to be lowered."""
        if (shifts := self._reach(shares, least)) is not None:
            return shifts, 0.0
        shifts, too_little, enough = least, 0.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (too_little + enough) / 2
            found = self._reach({at: share - middle for at, share in shares.items() if share > middle}, least)
            if found is None:
                too_little = middle
            else:
                shifts, enough = found, middle
        return shifts, enough

    def _reach(self, shares: Mapping[int, float], least: Floats) -> Floats | None:
        """Raise each shift in turn as far as its class needs, until all settle. Return None if never."""
        shifts = least.copy()
        for _ in range(_MAX_ROUNDS):
            before = shifts.copy()
            for at, share in shares.items():
                rows = np.flatnonzero(self.truth[:, at])
                needs = self._find_needs(at, shifts, rows)
                order = np.argsort(needs, kind="stable")
                found = np.cumsum(self._weights[rows][order])
                need = needs[order[np.searchsorted(found, share * found[-1])]]
                if shifts[at] < need + _PAST_TIES / 2:
                    shifts[at] = need + _PAST_TIES
            if (shifts == before).all():
                return shifts
        return None

    def _find_needs(self, at: int, shifts: Floats, rows: Ints | slice = slice(None)) -> Floats:
        to_beat = 0.0 if self._multilabel else self._list_rivals(at, shifts, rows).max(axis=1)
        needs: Floats = to_beat - self._logits[rows, at]
        return needs

    def _list_rivals(self, at: int, shifts: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Return the shifted logits of the other classes with targets, and then the best of the rest."""
        rivals = np.column_stack([self._logits[rows] + shifts, self._best_of_rest[rows]])
        rivals[:, at] = -np.inf
        return rivals
