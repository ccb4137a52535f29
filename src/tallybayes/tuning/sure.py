"""Fitting the thresholds for `sure`: which rows are familiar, and how confident an answer must be."""

from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Flags, Floats, Label
from tallybayes.errors import notice, quote
from tallybayes.model.decisions import ANY_KNOWN_WORD, NEVER_SURE, Decisions, DecisionThresholds
from tallybayes.model.model import Model
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores
from tallybayes.tuning.reject import fit_rejection
from tallybayes.tuning.shares import square_weights, wilson_bound

_MARGIN_Z = 2.33  # This is 1.645 √2, so that a threshold holds 19 times in 20 on as many new rows.
_UNFAMILIAR_SHARE = 0.005  # The share of held-out rows that may be called unlike the training data.
_MAX_NAMED = 5


def fit_sure(model: Model, held_out: HoldoutScores, truth: Flags) -> DecisionThresholds:
    """Return the model's thresholds, with those that its precisions and its share to reject ask for."""
    rows, thresholds = held_out.rows, model.thresholds
    precision, targets = model.settings.precision, model.settings.targets

    def decide() -> Decisions:
        return replace(model, thresholds=thresholds).decide_from(held_out.scores, rows.values)

    if precision is not None:
        thresholds = replace(thresholds, min_known_fraction=_fit_known_fraction(decide()))
    if targets.reject is not None:
        thresholds = fit_rejection(decide(), model.state.totals, model.classes, rows, targets.reject)
    if precision is not None:
        thresholds = replace(thresholds, min_confidence=_fit_plain(model, decide(), truth, rows, precision))
    if targets.precision:
        thresholds = replace(thresholds, min_confidences=_fit_by_class(model, decide(), truth, rows))
    if precision is not None:
        _report_short_classes(model, decide(), truth, rows, precision)
    return thresholds


def _fit_plain(
    model: Model, decisions: Decisions, truth: Flags, rows: HoldoutRows, precision: float
) -> float:
    """Return the least confidence for all rows but those whose one label has a precision of its own."""
    given, among = decisions.given(), decisions.is_familiar()
    if (own := model.settings.targets.precision) and not model.schema.multilabel:
        has_own = np.array([label in own for label in model.classes])
        if has_own.all():
            return NEVER_SURE
        among &= ~has_own[decisions.predicted()]
    # An answer that is likelier wrong than right is never sure, however many right ones would hide it.
    is_right = (given == truth).all(axis=1)
    least = _find_min_confidence(decisions.confidence(), is_right, among, rows, precision, floor=0.0)
    if least == NEVER_SURE:
        notice(
            f"no threshold makes {100 * precision:g}% of the sure answers right, allowing for chance, so no "
            f"answer{' of the other classes' * (bool(own) and not model.schema.multilabel)} will be sure; "
            "ask for a lower precision, or add rows"
        )
    return least


def _fit_by_class(model: Model, decisions: Decisions, truth: Flags, rows: HoldoutRows) -> dict[Label, float]:
    multilabel, given = model.schema.multilabel, decisions.given()
    could_be_sure = decisions.is_sure() if multilabel else decisions.is_familiar()
    log_odds = (
        decisions.logits() if multilabel else np.broadcast_to(decisions.confidence()[:, None], given.shape)
    )
    found = {}
    for label, precision in model.settings.targets.precision.items():
        at = model.classes.index(label)
        among = could_be_sure & given[:, at]
        found[label] = _find_min_confidence(log_odds[:, at], truth[:, at], among, rows, precision)
        if found[label] == NEVER_SURE:
            notice(
                f"a precision of {100 * precision:g}% for {quote(label)} cannot be met, allowing for chance, "
                "so that answer will never be sure; ask for less, or add rows"
            )
    return found


def _find_min_confidence(
    confidence: Floats,
    is_right: Flags,
    among: Flags,
    rows: HoldoutRows,
    precision: float,
    floor: float = -NEVER_SURE,
) -> float:
    """Return the lowest confidence above which rows are right often enough, allowing for sampling error."""
    order = np.flatnonzero(among & (rows.sample_weight > 0))
    order = order[np.argsort(-confidence[order], kind="stable")]
    confidence, weights = confidence[order], rows.sample_weight[order]
    total = np.cumsum(weights)
    accuracy = np.cumsum(weights * is_right[order]) / total
    at_least = wilson_bound(accuracy, total**2 / np.cumsum(square_weights(rows)[order]), -_MARGIN_Z)
    next_lower = np.append(confidence[1:], confidence[-1:] - 1e-3)
    is_cut = (confidence - next_lower > 1e-5) & (confidence >= floor)  # Never within a tie.
    if not len(cuts := np.flatnonzero(is_cut & (at_least >= precision))):
        return NEVER_SURE
    return max(round(float(confidence[cuts[-1]] + next_lower[cuts[-1]]) / 2, 6), floor)


def _fit_known_fraction(decisions: Decisions) -> float:
    """Return a share of known words that nearly every held-out row exceeds. It is at most one half."""
    known, total = decisions.known_and_total.T
    fractions = known / total.clip(1e-300)
    fractions = fractions[fractions > ANY_KNOWN_WORD]
    least = float(np.quantile(fractions, _UNFAMILIAR_SHARE, method="lower")) if len(fractions) else 0.0
    return max(min(round(0.9 * least, 3), 0.5), ANY_KNOWN_WORD)


def _report_short_classes(
    model: Model, decisions: Decisions, truth: Flags, rows: HoldoutRows, precision: float
) -> None:
    """Name the classes whose own sure answers fall short of the precision, by more than chance explains."""
    sure, classes = np.nonzero(decisions.given() & (decisions.is_sure() & (rows.sample_weight > 0))[:, None])
    weights = rows.sample_weight[sure]
    total, right, squares = (
        np.bincount(classes, each, len(model.classes))
        for each in (weights, weights * truth[sure, classes], square_weights(rows)[sure])
    )
    short = sorted(
        (right[at] / total[at], model.classes[at])
        for at in np.flatnonzero(total)
        if wilson_bound(right[at] / total[at], total[at] ** 2 / squares[at], _MARGIN_Z) < precision
        and model.classes[at] not in model.settings.targets.precision
    )
    if short:
        named = ", ".join(f"{quote(label)} ({share:.1%})" for share, label in short[:_MAX_NAMED])
        more = f" and {len(short) - _MAX_NAMED:,} more" * (len(short) > _MAX_NAMED)
        notice(
            f"the precision of {100 * precision:g}% is for all sure answers together, and those of {named}"
            f"{more} fall short of it; give a class its own with --precision LABEL=P (a dict in Python)"
        )
