"""From held-out scores to the policy for answering, and the estimate of accuracy."""

from dataclasses import replace

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Flags, Floats
from tallybayes.decisions import ANY_WORD, NEVER, Decisions, Policy
from tallybayes.errors import notice
from tallybayes.linear import sigmoid
from tallybayes.model import Estimate, Model
from tallybayes.tuning.fitting import HeldOut

_INTERVAL = 1.96
# Standard errors kept in hand: 1.645 √2, so that a threshold holds 19 times in 20 on as many new rows.
_MARGIN = 2.33
_STRANGEST = 0.005  # The share of held-out rows that may be called unlike the training data.
_LOWEST_CUTOFF = 0.1


def assessed(model: Model, held: HeldOut) -> Model:
    """The model with the policy and the estimate that these scores support."""
    trial, classes, multilabel = held.trial, model.classes, model.schema.multilabel
    truth, masses = trial.truth(len(classes)), trial.masses
    sharpness, policy = model.scoring.sharpness, Policy()
    if multilabel:
        policy = _cutoffs(model, held.scores * sharpness, truth, masses)
    decisions = Decisions(
        held.scores, held.measures, sharpness, policy, policy.cutoffs_of(classes) if multilabel else None
    )
    chosen = decisions.chosen()
    right = (chosen == truth).all(axis=1)
    squares = masses**2 / np.maximum(trial.copies, 1)
    if (precision := model.settings.precision) is not None:
        decisions = replace(decisions, policy=replace(policy, familiarity=_familiarity(held.measures)))
        rows = decisions.familiar()
        threshold = _threshold(
            decisions.confidence()[rows], right[rows], masses[rows], squares[rows], precision
        )
        if threshold == NEVER:
            notice(
                f"no threshold gives a precision of {precision} on the held-out rows, with a margin for "
                "sampling error, so no answer will be sure; ask for less, or add rows"
            )
        decisions = replace(decisions, policy=replace(decisions.policy, threshold=threshold))
    accuracy, size = np.average(right, weights=masses), masses.sum() ** 2 / squares.sum()
    low, high = (_short(wilson(accuracy, size, z)) for z in (-_INTERVAL, _INTERVAL))
    estimate = Estimate(
        model.body.total,
        len(classes),
        round(trial.copies.sum()),
        _short(accuracy),
        low,
        high,
        _short(np.average(decisions.sure(), weights=masses)),
        _short(_micro_f1(chosen, truth, masses)) if multilabel else None,
        not trial.taken.any(),
    )
    return replace(model, policy=decisions.policy, estimate=estimate)


def wilson(share: Floats | float, size: Floats | float, z: float) -> Floats:
    """The end of Wilson's interval that lies z standard errors from an observed share."""
    reach = np.sqrt(np.maximum(share * (1 - share), 0) / size + z * z / (4 * size * size))
    end: Floats = np.clip((share + z * z / (2 * size) + z * reach) / (1 + z * z / size), 0, 1)
    return end


def _threshold(confidence: Floats, right: Flags, masses: Floats, squares: Floats, precision: float) -> float:
    """The lowest confidence above which the rows are right often enough, allowing for sampling error."""
    order = np.argsort(-confidence, kind="stable")
    confidence, total = confidence[order], np.cumsum(masses[order])
    least = wilson(np.cumsum((masses * right)[order]) / total, total**2 / np.cumsum(squares[order]), -_MARGIN)
    below = np.append(confidence[1:], confidence[-1:] - 1e-3)
    enough = np.flatnonzero((least >= precision) & (confidence - below > 1e-5))
    return round(float(confidence[enough[-1]] + below[enough[-1]]) / 2, 6) if len(enough) else NEVER


def _familiarity(measures: Floats) -> float:
    """A share of known words that nearly every held-out row with any exceeds, and at most a half."""
    shares = measures[:, 0] / measures[:, 1].clip(1e-300)
    shares = shares[shares > ANY_WORD]
    least = float(np.quantile(shares, _STRANGEST, method="lower")) if len(shares) else 0.0
    return max(min(round(0.9 * least, 3), 0.5), ANY_WORD)


def _cutoffs(model: Model, odds: Floats, truth: Flags, masses: Floats) -> Policy:
    """Cutoffs that aim at F1. For calibrated probabilities the best is half the F1 that can be had."""
    at_least_one = bool(truth.any(axis=1).all())
    if model.settings.rule != "auto":
        return Policy(at_least_one=at_least_one)
    # The F1 that the probabilities expect at each cut, since a rare label has too few rows to measure it.
    order = np.argsort(-odds, axis=0, kind="stable")
    hits = np.cumsum(masses[order] * sigmoid(np.take_along_axis(odds, order, axis=0)), axis=0)
    halves = (hits / (hits[-1] + np.cumsum(masses[order], axis=0))).max(axis=0).clip(_LOWEST_CUTOFF, 0.5)
    cutoffs = dict(zip(model.classes, rules.log_odds(halves).round(4).tolist(), strict=True))
    return Policy(cutoffs=cutoffs, at_least_one=at_least_one)


def _micro_f1(chosen: Flags, truth: Flags, masses: Floats) -> float:
    sizes = (masses * (chosen.sum(axis=1) + truth.sum(axis=1))).sum()
    return float(2 * (masses * (chosen & truth).sum(axis=1)).sum() / sizes) if sizes else 0.0


def _short(value: Floats | np.floating | float) -> float:
    return round(float(value), 6)
