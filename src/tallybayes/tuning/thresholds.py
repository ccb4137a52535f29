"""From held-out scores to the thresholds for answering, and the estimate of accuracy."""

from dataclasses import replace

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Flags, Floats
from tallybayes.errors import notice
from tallybayes.linear import sigmoid
from tallybayes.model.decisions import ANY_KNOWN_WORD, NEVER_SURE, Decisions, DecisionThresholds
from tallybayes.model.model import AccuracyEstimate, Model
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores

_INTERVAL_Z = 1.96  # For a 95% interval.
_MARGIN_Z = 2.33  # This is 1.645 √2, so that a threshold holds 19 times in 20 on as many new rows.
_UNFAMILIAR_SHARE = 0.005  # The share of held-out rows that may be called unlike the training data.
_MIN_CUTOFF = 0.1  # As a probability.


def fit_thresholds(model: Model, held_out: HoldoutScores) -> Model:
    """Return the model with the thresholds and the estimate that these scores support."""
    rows, scores = held_out.rows, held_out.scores
    truth = rows.truth(len(model.classes))
    thresholds = DecisionThresholds()
    if model.schema.multilabel:
        logits = scores.by_class * model.inverse_temperature
        thresholds = _fit_cutoffs(model, logits, truth, rows.sample_weight)
    decisions = replace(model, thresholds=thresholds).decide_from(scores)
    given = decisions.given()
    is_right = (given == truth).all(axis=1)
    if model.settings.precision is not None:
        decisions = _fit_sure(decisions, is_right, rows, model.settings.precision)

    weights = rows.sample_weight
    accuracy = np.average(is_right, weights=weights)
    effective_rows = weights.sum() ** 2 / _square_weights(rows).sum()
    estimate = AccuracyEstimate(
        model_rows=model.n_rows,
        n_classes=len(model.classes),
        sample_rows=round(rows.observations.sum()),
        accuracy=_round(accuracy),
        low=_round(wilson_bound(accuracy, effective_rows, -_INTERVAL_Z)),
        high=_round(wilson_bound(accuracy, effective_rows, _INTERVAL_Z)),
        coverage=_round(np.average(decisions.is_sure(), weights=weights)),
        micro_f1=_round(_micro_f1(given, truth, weights)) if model.schema.multilabel else None,
        holdout=not rows.removed_weight.any(),
    )
    return replace(model, thresholds=decisions.thresholds, estimate=estimate)


def wilson_bound(share: Floats | float, n_rows: Floats | float, z: float) -> Floats:
    """Return the end of Wilson's interval that lies z standard errors from an observed share."""
    reach = np.sqrt(np.maximum(share * (1 - share), 0) / n_rows + z * z / (4 * n_rows * n_rows))
    bound: Floats = np.clip((share + z * z / (2 * n_rows) + z * reach) / (1 + z * z / n_rows), 0, 1)
    return bound


def _fit_sure(decisions: Decisions, is_right: Flags, rows: HoldoutRows, precision: float) -> Decisions:
    """Return the decisions under thresholds at which a share `precision` of the sure rows are right."""
    thresholds = replace(decisions.thresholds, min_known_fraction=_fit_known_fraction(decisions))
    decisions = replace(decisions, thresholds=thresholds)
    familiar = decisions.is_familiar()
    min_confidence = _fit_min_confidence(
        decisions.confidence()[familiar],
        is_right[familiar],
        rows.sample_weight[familiar],
        _square_weights(rows)[familiar],
        precision,
    )
    if min_confidence == NEVER_SURE:
        notice(
            f"no threshold makes {100 * precision:g}% of the sure answers right, allowing for chance, so no "
            "answer will be sure; ask for a lower precision, or add rows"
        )
    return replace(decisions, thresholds=replace(thresholds, min_confidence=min_confidence))


def _fit_min_confidence(
    confidence: Floats, is_right: Flags, weights: Floats, squared_weights: Floats, precision: float
) -> float:
    """Return the lowest confidence above which rows are right often enough, allowing for sampling error."""
    order = np.argsort(-confidence, kind="stable")
    confidence, total = confidence[order], np.cumsum(weights[order])
    accuracy = np.cumsum((weights * is_right)[order]) / total
    at_least = wilson_bound(accuracy, total**2 / np.cumsum(squared_weights[order]), -_MARGIN_Z)
    next_lower = np.append(confidence[1:], confidence[-1:] - 1e-3)
    cuts = np.flatnonzero((at_least >= precision) & (confidence - next_lower > 1e-5))  # Never within a tie.
    return round(float(confidence[cuts[-1]] + next_lower[cuts[-1]]) / 2, 6) if len(cuts) else NEVER_SURE


def _fit_known_fraction(decisions: Decisions) -> float:
    """Return a share of known words that nearly every held-out row exceeds. It is at most one half."""
    known, total = decisions.known_and_total.T
    fractions = known / total.clip(1e-300)
    fractions = fractions[fractions > ANY_KNOWN_WORD]
    least = float(np.quantile(fractions, _UNFAMILIAR_SHARE, method="lower")) if len(fractions) else 0.0
    return max(min(round(0.9 * least, 3), 0.5), ANY_KNOWN_WORD)


def _fit_cutoffs(model: Model, logits: Floats, truth: Flags, weights: Floats) -> DecisionThresholds:
    """Choose each label's cutoff for its F1. For calibrated probabilities, the best is half the best F1."""
    at_least_one = bool(truth.any(axis=1).all())
    if model.settings.rule != "auto":  # A classic rule's probabilities are not calibrated.
        return DecisionThresholds(at_least_one=at_least_one)
    # A rare label has too few rows to measure its F1, so take the F1 that the probabilities expect.
    order = np.argsort(-logits, axis=0, kind="stable")
    hits = np.cumsum(weights[order] * sigmoid(np.take_along_axis(logits, order, axis=0)), axis=0)
    half_f1 = (hits / (hits[-1] + np.cumsum(weights[order], axis=0))).max(axis=0).clip(_MIN_CUTOFF, 0.5)
    cutoffs = dict(zip(model.classes, rules.log_odds(half_f1).round(4).tolist(), strict=True))
    return DecisionThresholds(cutoffs=cutoffs, at_least_one=at_least_one)


def _square_weights(rows: HoldoutRows) -> Floats:
    """Return the sum of the squared weights of the observations that each row stands for."""
    squares: Floats = rows.sample_weight**2 / np.maximum(rows.observations, 1)
    return squares


def _micro_f1(given: Flags, truth: Flags, weights: Floats) -> float:
    sizes = (weights * (given.sum(axis=1) + truth.sum(axis=1))).sum()
    return float(2 * (weights * (given & truth).sum(axis=1)).sum() / sizes) if sizes else 0.0


def _round(value: Floats | np.floating | float) -> float:
    return round(float(value), 6)
