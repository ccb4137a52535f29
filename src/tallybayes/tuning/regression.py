"""Softmax regression with a Gaussian prior and lower bounds, by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
    best, step = _minimise(partial(_Point, sets, fold_weights, prior), prior.mean, _MAX_STEPS)
    by_fold = [best.coefficients + best.find_step(without_fold=fold) for fold in range(FOLDS)]
    return best.coefficients + step, np.array(by_fold)


def improve_fit(sets: ChoiceSets, prior: GaussianPrior, start: Floats, n_steps: int) -> Floats:
    """Return the coefficients after a few Newton steps from `start`."""
    best, step = _minimise(partial(_Point, sets, [sets.weights], prior), start, n_steps)
    return best.coefficients + step


class _Point:
    """Some coefficients, with their loss, and its gradient and Hessian for each fold and last the prior."""

    def __init__(
        self, sets: ChoiceSets, fold_weights: list[Floats], prior: GaussianPrior, coefficients: Floats
    ) -> None:
        as_float32 = coefficients.astype(np.float32)
        by_fold = [_native.loss_grad_hessian(sets.terms, sets.targets, w, as_float32) for w in fold_weights]
        losses, gradients, hessians = zip(*by_fold, strict=True)
        pull = _multiply(prior.precision, coefficients - prior.mean)
        self.coefficients, self._room = coefficients, prior.lower_bounds - coefficients
        self.loss = sum(losses) + float((pull * (coefficients - prior.mean)).sum()) / 2
        self.gradients, self._hessians = np.array([*gradients, pull]), np.array([*hessians, prior.precision])

    def find_step(self, without_fold: int | None = None) -> Floats:
        kept = [part for part in range(len(self.gradients)) if part != without_fold]
        return _bounded_step(self._hessians[kept].sum(axis=0), self.gradients[kept].sum(axis=0), self._room)


def _minimise(evaluate: Callable[[Floats], _Point], start: Floats, most_steps: int) -> tuple[_Point, Floats]:
    """Return the best point that was evaluated, and any last step from it that was too small to check."""
    best = evaluate(start)
    for _ in range(most_steps):
        step = best.find_step()
        expected_gain = -float((best.gradients.sum(axis=0) * step).sum())
        while expected_gain > 2 * _TOLERANCE:  # Shorten the step until the loss really falls.
            trial = evaluate(best.coefficients + step)
            if trial.loss < best.loss - expected_gain / 100:
                break
            parabola_minimum = expected_gain / (2 * (trial.loss - best.loss + expected_gain))
            factor = max(parabola_minimum, 0.1)
            step, expected_gain = step * factor, expected_gain * factor
        else:
            return best, step
        best = trial
    return best, np.zeros(len(start))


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
