"""Shares of weighted held-out rows, and how far chance may have moved them."""

import numpy as np

from tallybayes._util.typing import Flags, Floats
from tallybayes.tuning.loo.rows import HoldoutRows


def wilson_bound(share: Floats | float, n_rows: Floats | float, z: float) -> Floats:
    """Return the end of Wilson's interval that lies z standard errors from an observed share."""
    reach = np.sqrt(np.maximum(share * (1 - share), 0) / n_rows + z * z / (4 * n_rows * n_rows))
    bound: Floats = np.clip((share + z * z / (2 * n_rows) + z * reach) / (1 + z * z / n_rows), 0, 1)
    return bound


def square_weights(rows: HoldoutRows) -> Floats:
    """Return each row's part of the sum of the observations' squared weights.

    A row may stand for several observations, or be one along with its copies.
    """
    squares: Floats = rows.sample_weight**2 / rows.observations
    return squares


def count_effective_rows(rows: HoldoutRows, among: Flags | slice = slice(None)) -> float:
    """Return how many rows of equal weight would tell as much as these do."""
    return float(rows.sample_weight[among].sum() ** 2 / square_weights(rows)[among].sum())


def measure_share(flags: Flags, among: Flags, weights: Floats) -> float | None:
    """Return the weighted share of some rows that have a flag, or None if there are no such rows."""
    total = weights[among].sum()
    return round(float(weights[flags & among].sum() / total), 6) if total else None
