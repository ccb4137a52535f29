"""Where things go in the report's charts. The template draws them as SVG, in the page's colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.inspection.metrics import Metrics
from tallybayes.inspection.ranking import Curve

WIDTH, HEIGHT = 380, 280
LEFT, RIGHT, TOP, BOTTOM = 54, 362, 12, 236
_MAX_POINTS = 200


@dataclass(frozen=True)
class Chart:
    """Both axes show shares: from 0 to 1 across, and from `low` to 1 upwards."""

    low: float
    points: list[tuple[float, float]]
    rows: list[float]
    """How many rows stand behind each point."""

    def x(self, share: float) -> float:
        return round(LEFT + share * (RIGHT - LEFT), 1)

    def y(self, share: float) -> float:
        return round(BOTTOM - (max(share, self.low) - self.low) / (1 - self.low) * (BOTTOM - TOP), 1)

    @property
    def line(self) -> str:
        return " ".join(f"{self.x(across)},{self.y(up)}" for across, up in self.points)

    @property
    def ticks(self) -> list[float]:
        return [self.low + (1 - self.low) * step / 5 for step in range(6)]


def plot_reliability(reliability: Floats) -> Chart:
    """Plot the share of rows that are right against their mean probability, for each bin that has rows."""
    rows, probability, right = reliability[:, reliability[0] > 0]
    points = zip((probability / rows).tolist(), (right / rows).tolist(), strict=True)
    return Chart(0.0, list(points), rows.tolist())


def plot_tradeoff(coverage: Floats, accuracy: Floats, metrics: Metrics) -> Chart:
    """Plot the accuracy of the answered rows against their share. The upright axis is cut to fit."""
    is_last_of_step = np.diff(np.ceil(coverage * _MAX_POINTS), append=np.inf) > 0
    coverage, accuracy = coverage[is_last_of_step], accuracy[is_last_of_step]
    of_sure_rows = 1 if metrics["precision"] is None else metrics["precision"]
    lowest = float(accuracy[coverage >= 0.05].min(initial=of_sure_rows))  # The first few rows are too noisy.
    points = zip(coverage.tolist(), accuracy.tolist(), strict=True)
    return Chart(
        max(floor((lowest - 0.005) * 20) / 20, 0.0), list(points), (coverage * metrics["rows"]).tolist()
    )


def plot_precision_recall(curves: Sequence[Curve]) -> Chart:
    """Plot the precision at which each recall is first reached, as a mean over the curves."""
    if not curves:
        return Chart(0.0, [], [])
    recalls = np.linspace(0, 1, _MAX_POINTS + 1)
    precisions = sum((curve.find_precisions(recalls) for curve in curves), 0 * recalls) / len(curves)
    return Chart(0.0, list(zip(recalls.tolist(), precisions.tolist(), strict=True)), [])
