"""From held-out scores to the thresholds for answering, and the estimate of accuracy."""

from dataclasses import replace

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Flags, Floats, Label
from tallybayes.kinds.number import NumberColumn
from tallybayes.linear import sigmoid
from tallybayes.model.decisions import DecisionThresholds
from tallybayes.model.model import AccuracyEstimate, Model
from tallybayes.model.targets import TargetOutcome
from tallybayes.tuning.label_calibration import fit_label_calibration
from tallybayes.tuning.loo.rows import HoldoutScores, put_last
from tallybayes.tuning.shares import count_effective_rows, measure_share
from tallybayes.tuning.shares import wilson_bound as wilson_bound
from tallybayes.tuning.shifts import fit_shifts
from tallybayes.tuning.sure import fit_sure

_INTERVAL_Z = 1.96  # For a 95% interval.
_LAST_BY = 0.1  # An absent class comes last, but only just: `--reject` learns from all of a row's scores.
_MIN_CUTOFF = 0.1  # As a probability.


def fit_thresholds(model: Model, held_out: HoldoutScores) -> Model:
    """Return the model with the thresholds and the estimate that these scores support."""
    rows, scores = held_out.rows, held_out.scores
    truth, is_absent = rows.truth(len(model.classes)), rows.find_scarce(model.state.totals, least=0)
    by_class = put_last(scores.by_class, is_absent, model.schema.multilabel, _LAST_BY)
    held_out = HoldoutScores(rows, scores._replace(by_class=by_class))
    findable = truth & ~rows.find_scarce(model.state.totals)
    has_numbers = any(isinstance(column, NumberColumn) for column in model.schema.columns)
    plain = replace(model, thresholds=DecisionThresholds(checks_ranges=has_numbers))
    if model.schema.multilabel:
        plain = replace(plain, thresholds=_fit_cutoffs(plain, held_out, truth, findable))
    model = replace(plain, thresholds=fit_shifts(plain, held_out, findable))
    model = replace(model, thresholds=fit_sure(model, held_out, truth))
    return replace(model, estimate=_make_estimate(model, plain, held_out, truth))


def _fit_cutoffs(model: Model, held_out: HoldoutScores, truth: Flags, findable: Flags) -> DecisionThresholds:
    """Choose each label's cutoff for its F1. For calibrated probabilities, the best is half the best F1.

    `findable` is the truth less the labels that are scarce in the counts that predict their rows.
    """
    thresholds = replace(model.thresholds, at_least_one=bool(truth.any(axis=1).all()))
    if model.settings.rule != "auto":  # A classic rule's probabilities are not calibrated.
        return thresholds
    logits, weights = held_out.scores.by_class * model.inverse_temperature, held_out.rows.sample_weight
    # Calibrating to the rows as they were counted would undo a prior that the user chose.
    if model.settings.prior == "counted":
        calibration, logits = fit_label_calibration(logits, findable, weights)
        thresholds = replace(thresholds, calibration=calibration)
    # A rare label has too few rows to measure its F1, so take the F1 that the probabilities expect.
    order = np.argsort(-logits, axis=0, kind="stable")
    hits = np.cumsum(weights[order] * sigmoid(np.take_along_axis(logits, order, axis=0)), axis=0)
    half_f1 = (hits / (hits[-1] + np.cumsum(weights[order], axis=0))).max(axis=0).clip(_MIN_CUTOFF, 0.5)
    cutoffs = dict(zip(model.classes, rules.log_odds(half_f1).round(4).tolist(), strict=True))
    return replace(thresholds, cutoffs=cutoffs)


def _make_estimate(model: Model, plain: Model, held_out: HoldoutScores, truth: Flags) -> AccuracyEstimate:
    """`plain` is the model as it would be with no targets."""
    rows, weights = held_out.rows, held_out.rows.sample_weight
    decisions = model.decide_from(held_out.scores, rows.values)
    given, is_sure = decisions.given(), decisions.is_sure()
    accuracy, effective_rows = _measure_accuracy(given, truth, weights), count_effective_rows(rows)
    estimate = AccuracyEstimate(
        model_rows=model.n_rows,
        n_classes=len(model.classes),
        sample_rows=round(rows.observations.sum()),
        accuracy=_round(accuracy),
        low=_round(wilson_bound(accuracy, effective_rows, -_INTERVAL_Z)),
        high=_round(wilson_bound(accuracy, effective_rows, _INTERVAL_Z)),
        coverage=_round(np.average(is_sure, weights=weights)),
        micro_f1=_round(_micro_f1(given, truth, weights)) if model.schema.multilabel else None,
        holdout=not rows.removed_weight.any() and not {"group", "time"} & set(rows.basis),
        basis=rows.basis,
    )
    if not (labels := model.settings.targets.labels):
        return estimate
    plainly_given = plain.decide_from(held_out.scores).given()

    def measure_outcome(label: Label) -> TargetOutcome:
        has, gets, plainly_gets = (
            each[:, model.classes.index(label)] for each in (truth, given, plainly_given)
        )
        return TargetOutcome(
            recall=measure_share(gets, has, weights),
            precision=measure_share(has, gets, weights),
            plain_recall=measure_share(plainly_gets, has, weights),
            plain_precision=measure_share(has, plainly_gets, weights),
            coverage=measure_share(is_sure, gets, weights),
            sure_precision=measure_share(has, gets & is_sure, weights),
        )

    return replace(
        estimate,
        plain_accuracy=_round(_measure_accuracy(plainly_given, truth, weights)),
        outcomes={label: measure_outcome(label) for label in sorted(labels)},
    )


def _measure_accuracy(given: Flags, truth: Flags, weights: Floats) -> float:
    return float(np.average((given == truth).all(axis=1), weights=weights))


def _micro_f1(given: Flags, truth: Flags, weights: Floats) -> float:
    sizes = (weights * (given.sum(axis=1) + truth.sum(axis=1))).sum()
    return float(2 * (weights * (given & truth).sum(axis=1)).sum() / sizes) if sizes else 0.0


def _round(value: Floats | np.floating | float) -> float:
    return round(float(value), 6)
