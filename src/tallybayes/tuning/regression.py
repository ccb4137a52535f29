"""Softmax regression with a Gaussian prior and lower bounds, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats, Ints
from tallybayes.tuning.trial import FOLDS

LANES = 8  # The native loop wants a multiple of this many terms.
_STEPS = 40
_SETTLED = 0.05  # In nats over the whole sample: far less than sampling error.


@dataclass(frozen=True, eq=False)
class Contests:
    """Each contest has some candidates, each with a row of terms, and one of them won.

    With a single candidate, the winner is 0 if it beat a rival whose terms are all zero, and 1 if not.
    """

    terms: Floats
    winners: Ints
    masses: Floats
    folds: Ints

    def spreads(self) -> Floats:
        """How far each term differs between the candidates of a contest, as a root mean square."""
        some = self.terms[:: max(self.terms.size >> 17, 1)].astype(np.float64)
        some -= some.mean(axis=1 if some.shape[1] > 1 else 0, keepdims=True)
        spreads: Floats = np.sqrt((some**2).mean(axis=(0, 1)))
        return spreads


@dataclass(frozen=True, eq=False)
class Prior:
    """The penalty is ½ (β − mean)ᵀ precision (β − mean)."""

    mean: Floats
    precision: Floats
    lowest: Floats


def fit(contests: Contests, prior: Prior) -> tuple[Floats, Floats]:
    """The coefficients and, for each fold, those that a fit without it would give.

    The latter take one Newton step from the full fit, with derivatives that the fit has made already.
    """
    masses = [np.where(contests.folds == fold, contests.masses, 0.0) for fold in range(FOLDS)]

    def measure(at: Floats) -> tuple[float, Floats, Floats]:
        single = at.astype(np.float32)
        found = [_native.loss_grad_hessian(contests.terms, contests.winners, mass, single) for mass in masses]
        losses, gradients, hessians = zip(*found, strict=True)
        pull = _times(prior.precision, at - prior.mean)
        loss = sum(losses) + float((pull * (at - prior.mean)).sum()) / 2
        return loss, np.array([*gradients, pull]), np.array([*hessians, prior.precision])

    def step(without: int | None) -> Floats:
        kept = [part for part in range(FOLDS + 1) if part != without]
        return _bounded_step(hessians[kept].sum(axis=0), gradients[kept].sum(axis=0), prior.lowest - best)

    best = prior.mean
    loss, gradients, hessians = measure(best)
    for _ in range(_STEPS):
        move = step(None)
        promise = -float((gradients.sum(axis=0) * move).sum())
        while promise > 2 * _SETTLED:
            tried = measure(best + move)
            if tried[0] < loss - promise / 100:
                break
            shorter = max(promise / (2 * (tried[0] - loss + promise)), 0.1)  # Where a parabola is lowest.
            move, promise = move * shorter, promise * shorter
        else:
            break
        best, (loss, gradients, hessians) = best + move, tried
    return best + move, np.array([best + step(fold) for fold in range(FOLDS)])


def _bounded_step(hessian: Floats, gradient: Floats, lowest: Floats) -> Floats:
    """The step, no lower than `lowest`, that minimises a quadratic: an active-set method."""
    step = np.zeros(len(gradient))
    pinned = (lowest > -1e-12) & (gradient > 0)
    for _ in range(4 * len(step)):
        free = ~pinned
        slope = gradient + _times(hessian, step)
        move = np.zeros(len(step))
        move[free] = _native.solve(hessian[np.ix_(free, free)], -slope[free])
        blocked = np.flatnonzero(free & (move < 0) & (step + move < lowest))
        if len(blocked):
            shares = (lowest - step)[blocked] / move[blocked]
            step += move * max(shares.min(), 0)
            pinned[blocked[shares <= max(shares.min(), 0)]] = True
            continue
        step += move
        slope = gradient + _times(hessian, step)
        leaving = pinned & (slope < -1e-4 * np.sqrt(hessian.diagonal()))
        if not leaving.any():
            break
        pinned &= ~leaving
    return step


def _times(matrix: Floats, vector: Floats) -> Floats:
    """Not `@`, whose threads would make the last bits depend on the machine's load and settings."""
    product: Floats = (matrix * vector).sum(axis=1)
    return product
