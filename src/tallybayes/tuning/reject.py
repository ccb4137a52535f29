"""Fitting the least lead of a sure row, which catches rows of classes that the model lacks.

Some classes stand far from all others, and some have close neighbours. So a row's lead is judged against the
usual lead of its likeliest class.
"""

from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Label
from tallybayes.errors import notice
from tallybayes.model.decisions import Decisions, DecisionThresholds
from tallybayes.tuning.loo.rows import HoldoutRows

_PRIOR_ROWS = 5.0  # A class's usual lead starts from so many rows with the mean lead of all classes.
_BELOW_TIES = 1 - 1e-4  # Rows that tie with the last one kept are kept too, whatever the rounding.


def fit_min_leads(
    decisions: Decisions, classes: tuple[Label, ...], rows: HoldoutRows, share: float
) -> DecisionThresholds:
    """Return the decisions' thresholds, with least leads that give up at most `share` of familiar rows."""
    familiar = decisions.is_familiar() & (rows.sample_weight > 0)
    leads, best, weights = (
        decisions.lead()[familiar],
        decisions.best()[familiar],
        rows.sample_weight[familiar],
    )
    if not leads.any():
        notice("no row will be rejected, since that takes two classes that the model can tell apart")
        return decisions.thresholds
    mean = float(np.average(leads, weights=weights))
    # A rare class's rows may be weighted down, but each still tells as much about that class.
    counts = rows.observations[familiar]
    sums = np.bincount(best, counts * leads, len(classes)) + _PRIOR_ROWS * mean
    sizes = np.bincount(best, counts, len(classes)) + _PRIOR_ROWS
    # A new row plays no part in the usual lead, so each held-out row is left out of it too.
    ratios = leads * (sizes[best] - counts) / np.maximum(sums[best] - counts * leads, 1e-300)
    order = np.argsort(ratios, kind="stable")
    below = np.cumsum(weights[order])
    first_kept = order[min(np.searchsorted(below, share * below[-1], "right"), len(order) - 1)]
    ratio = _BELOW_TIES * float(ratios[first_kept])
    by_class = [float(f"{ratio * usual:.6g}") for usual in (sums / sizes).tolist()]
    return replace(
        decisions.thresholds,
        default_min_lead=float(f"{ratio * mean:.6g}"),
        min_leads=dict(zip(classes, by_class, strict=True)),
    )
