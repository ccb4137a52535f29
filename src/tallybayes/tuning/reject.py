"""Fitting each class's profile and the least lead of a sure row, which catch rows of unknown classes.

Some classes stand far from all others, and some have close neighbours. So a row's lead is judged against the
usual lead of its likeliest class.
"""

from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Floats, Ints, Label
from tallybayes.errors import notice
from tallybayes.kinds.classes import ClassTotals
from tallybayes.model.decisions import Decisions, DecisionThresholds
from tallybayes.model.leads import PROFILE_SIZE, Profiles, split_logits
from tallybayes.tuning.loo.rows import HoldoutRows

_PRIOR_ROWS = 5.0  # A class's usual lead starts from so many rows with the mean lead of all classes.
_BELOW_TIES = 1 - 1e-4  # Rows that tie with the last one kept are kept too, whatever the rounding.


def fit_rejection(
    decisions: Decisions, totals: ClassTotals, classes: tuple[Label, ...], rows: HoldoutRows, share: float
) -> DecisionThresholds:
    """Return the decisions' thresholds, with least leads that give up at most `share` of familiar rows."""
    familiar = decisions.is_familiar() & (rows.sample_weight > 0)
    familiar &= ~(rows.find_scarce(totals) & rows.truth(len(classes))).any(axis=1)
    ahead, shapes = split_logits(decisions.logits()[familiar], decisions.known_and_total[familiar, 1])
    if not ahead.any():
        notice("no row will be rejected, since that takes two classes that the model can tell apart")
        return decisions.thresholds
    # A rare class's rows may be weighted down, but each still tells as much about that class.
    weights, counts, folds = rows.sample_weight[familiar], rows.observations[familiar], rows.folds[familiar]
    best = decisions.best()[familiar]
    present, which = np.unique(best, return_inverse=True)

    # A new row plays no part in a profile or a usual lead, so a held-out row is left out of both.
    leads = ahead.copy()
    for fold in np.unique(folds):
        is_own = folds == fold
        others = _fit_profiles(shapes, counts * ~is_own, present, which)
        leads[is_own] *= others.measure_likeness(shapes[is_own], which[is_own])
    mean = float(np.average(leads, weights=weights))
    sums, sizes = (
        np.bincount(which, counts * leads) + _PRIOR_ROWS * mean,
        np.bincount(which, counts) + _PRIOR_ROWS,
    )
    ratios = leads * (sizes[which] - counts) / np.maximum(sums[which] - counts * leads, 1e-300)
    ratio = _BELOW_TIES * _find_quantile(ratios, weights, share)

    labels, profiles = [classes[at] for at in present], _fit_profiles(shapes, counts, present, which)
    without_profile = ahead * Profiles.lay_out({}, classes).measure_likeness(shapes, best)
    return replace(
        decisions.thresholds,
        default_min_lead=_round(ratio * np.average(without_profile, weights=weights)),
        min_leads={label: _round(ratio * usual) for label, usual in zip(labels, sums / sizes, strict=True)},
        profiles={
            label: {
                classes[at]: weight
                for at, weight in zip(listed, own.round(3).tolist(), strict=True)
                if weight
            }
            for label, listed, own in zip(labels, *profiles, strict=True)
        },
    )


def _fit_profiles(shapes: Floats, counts: Floats, present: Ints, which: Ints) -> Profiles:
    """Return a profile for each class in `present`. Row i belongs to the class `present[which[i]]`."""
    n_classes = shapes.shape[1]
    sums = np.zeros((len(present), n_classes))
    sums[np.arange(len(present)), present] = 1  # Each class has one more row, which favours no other.
    np.add.at(sums, which, shapes * counts[:, None])
    size = min(PROFILE_SIZE, n_classes - 1)
    listed = np.argsort(-sums, axis=1, kind="stable")[:, :size]
    levels = np.take_along_axis(sums, listed, axis=1)
    rest = (sums.sum(axis=1) - levels.sum(axis=1)) / (n_classes - size)
    return Profiles.normalise(listed, levels - rest[:, None], n_classes)


def _find_quantile(values: Floats, weights: Floats, share: float) -> float:
    """Return the largest of the values that has at most `share` of the weight before it."""
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weights[order])
    return float(values[order[min(np.searchsorted(below, share * below[-1], "right"), len(order) - 1)]])


def _round(value: np.floating | float) -> float:
    return float(f"{value:.6g}")
