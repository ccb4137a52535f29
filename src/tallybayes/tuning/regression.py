"""Softmax regression with a Gaussian prior and lower bounds, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats
from tallybayes.tuning.choice_sets import ChoiceSets
from tallybayes.tuning.loo.rows import FOLDS

_MAX_STEPS = 40
_TOLERANCE = 0.05  # In nats over the whole sample, which is far less than sampling error.


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """The penalty on coefficients β is ½ (β − mean)ᵀ precision (β − mean)."""

    mean: Floats
    precision: Floats
    lower_bounds: Floats


def fit_regression(sets: ChoiceSets, prior: GaussianPrior) -> tuple[Floats, Floats]:
    """Return the coefficients and, for each fold, those that a fit without that fold would give.

    A fold's coefficients take one Newton step from the full fit, with derivatives that it has made already.
    """
    fold_weights = [np.where(sets.folds == fold, sets.weights, 0.0) for fold in range(FOLDS)]

    def evaluate(coefficients: Floats) -> tuple[float, Floats, Floats]:
        """Return the loss; and its gradient and Hessian for each fold, and last for the prior."""
        as_float32 = coefficients.astype(np.float32)
        by_fold = [_native.loss_grad_hessian(sets.terms, sets.targets, w, as_float32) for w in fold_weights]
        losses, gradients, hessians = zip(*by_fold, strict=True)
        pull = _multiply(prior.precision, coefficients - prior.mean)
        loss = sum(losses) + float((pull * (coefficients - prior.mean)).sum()) / 2
        return loss, np.array([*gradients, pull]), np.array([*hessians, prior.precision])

    def find_step(without_fold: int | None) -> Floats:
        kept = [part for part in range(FOLDS + 1) if part != without_fold]
        return _bounded_step(
            hessians[kept].sum(axis=0), gradients[kept].sum(axis=0), prior.lower_bounds - best
        )

    best = prior.mean
    loss, gradients, hessians = evaluate(best)
    for _ in range(_MAX_STEPS):
        step = find_step(None)
        expected_gain = -float((gradients.sum(axis=0) * step).sum())
        while expected_gain > 2 * _TOLERANCE:  # Shorten the step until the loss really falls.
            trial = evaluate(best + step)
            if trial[0] < loss - expected_gain / 100:
                break
            factor = max(
                expected_gain / (2 * (trial[0] - loss + expected_gain)), 0.1
            )  # A parabola's minimum.
            step, expected_gain = step * factor, expected_gain * factor
        else:
            break  # There is too little left to gain.
        best, (loss, gradients, hessians) = best + step, trial
    return best + step, np.array([best + find_step(fold) for fold in range(FOLDS)])


def _bounded_step(hessian: Floats, gradient: Floats, lower_bounds: Floats) -> Floats:
    """Return the step that minimises a quadratic within the bounds, by an active-set method."""
    step = np.zeros(len(gradient))
    is_pinned = (lower_bounds > -1e-12) & (gradient > 0)
    for _ in range(4 * len(step)):
        is_free = ~is_pinned
        slope = gradient + _multiply(hessian, step)
        move = np.zeros(len(step))
        move[is_free] = _native.solve(hessian[np.ix_(is_free, is_free)], -slope[is_free])
        blocked = np.flatnonzero(is_free & (move < 0) & (step + move < lower_bounds))
        if len(blocked):  # Go as far as the first bound, and pin what has reached it.
            fractions = (lower_bounds - step)[blocked] / move[blocked]
            step += move * max(fractions.min(), 0)
            is_pinned[blocked[fractions <= max(fractions.min(), 0)]] = True
            continue
        step += move
        slope = gradient + _multiply(hessian, step)
        would_rise = is_pinned & (slope < -1e-4 * np.sqrt(hessian.diagonal()))
        if not would_rise.any():
            break
        is_pinned &= ~would_rise
    return step


def _multiply(matrix: Floats, vector: Floats) -> Floats:
    """This avoids `@`, whose threads would make the last bits depend on the machine's load and settings."""
    product: Floats = (matrix * vector).sum(axis=1)
    return product
