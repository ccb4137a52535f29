"""Where things go in the report's two charts. The template draws them as SVG, in the page's colours."""

from dataclasses import dataclass
from math import floor

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.evaluation import Evaluation

WIDTH, HEIGHT = 380, 280
LEFT, RIGHT, TOP, BOTTOM = 54, 362, 12, 236
_MOST_POINTS = 200


@dataclass(frozen=True)
class Chart:
    """Shares on both axes: 0 to 1 across, and `low` to 1 upwards."""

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


def reliability(found: Evaluation) -> Chart:
    """For each bin that has rows: the mean probability, and the share that are right."""
    rows, claimed, right = found.reliability[:, found.reliability[0] > 0]
    return Chart(
        0.0, list(zip((claimed / rows).tolist(), (right / rows).tolist(), strict=True)), rows.tolist()
    )


def tradeoff(coverage: Floats, precision: Floats, found: Evaluation) -> Chart:
    """Precision against coverage, with the upright axis cut to where the curve runs."""
    steps = np.ceil(coverage * _MOST_POINTS)
    last = np.diff(steps, append=np.inf) > 0
    coverage, precision = coverage[last], precision[last]
    # The first few rows are too noisy to set the scale.
    lowest = float(precision[coverage >= 0.05].min(initial=1 if found.precision is None else found.precision))
    low = max(floor((lowest - 0.005) * 20) / 20, 0.0)
    points = list(zip(coverage.tolist(), precision.tolist(), strict=True))
    return Chart(low, points, (coverage * found.rows).tolist())
