"""With several labels a row, correcting each label's log-odds for what the row's other labels say.

Each label is scored against the rest, by itself. But labels compete: one is likelier where no other fits,
and less likely where another does. The correction is beta calibration with one more term, for those others.
"""

from typing import NamedTuple

import numpy as np

from tallybayes._util.typing import Floats

OTHERS_FLOOR = 1e-3
"""It is added to the other labels' evidence, whose logarithm must be finite."""
MAX_EVIDENCE = 50.0
"""No one label adds more to that evidence, so that taking a label out of a row's sum loses no digits."""


class LabelCalibration(NamedTuple):
    """New log-odds = `low` ln p − `high` ln(1 − p) − `others` ln(floor − Σ ln(1 − p')) + `offset`.

    p is the label's own probability, and p' is each other label's. No factor is negative, and so a row's
    labels keep their order.
    """

    low: float
    high: float
    others: float
    offset: float

    def apply(self, logits: Floats) -> Floats:
        return self.weigh(make_terms(logits))

    def weigh(self, terms: tuple[Floats, Floats, Floats]) -> Floats:
        low, high, others = terms
        calibrated: Floats = self.low * low + self.high * high + self.others * others + self.offset
        return calibrated


def make_terms(logits: Floats) -> tuple[Floats, Floats, Floats]:
    """Return what each of the three factors multiplies, by row and label."""
    rest = np.log1p(np.exp(-np.minimum(abs(logits), 700)))
    high = np.maximum(logits, 0) + rest
    evidence = np.minimum(high, MAX_EVIDENCE)
    others = evidence.sum(axis=1, keepdims=True) - evidence
    return np.minimum(logits, 0) - rest, high, -np.log(others + OTHERS_FLOOR)
