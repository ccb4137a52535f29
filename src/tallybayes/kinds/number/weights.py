"""A number column's weights. They have one form, whichever rule made them."""

from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Floats, Ints
from tallybayes.kinds.interfaces import Scores
from tallybayes.kinds.number.counts import to_tokens
from tallybayes.kinds.tokens.weights import TokenWeights

MAX_Z = 1e100  # A standardised number is held within this, so that its square is finite.


@dataclass(frozen=True, eq=False)
class NumberWeights:
    """A number adds a polynomial in itself, the step of its bin, and perhaps a weight for its exact value."""

    centre: float
    scale: float
    polynomial: Floats
    """The weights of 1, z and z² for each class, where z = (x − centre) / scale."""
    missing: Floats
    """What a missing number adds to each class."""
    edges: Floats
    """In ascending order. Bin i is [edges[i − 1], edges[i])."""
    steps: Floats
    """By bin and class."""
    exact: TokenWeights | None = None
    """The weights of single values, whose tokens are made by `to_tokens` with `dropped_bits`."""
    dropped_bits: int = 0

    def score(self, values: Floats) -> Scores:
        present = ~np.isnan(values)[:, None]
        scores = self.score_without_bins(values) + self.steps[self.find_bins(values)]
        return Scores(np.where(present, scores, self.missing), count_known_and_total(values))

    def score_without_bins(self, values: Floats) -> Floats:
        """Return what the polynomial and the exact value add, by row and class."""
        scores = self.score_polynomial(values)
        if self.exact is not None:
            scores += self.exact.score(to_tokens(values, self.dropped_bits)).by_class
        return scores

    def score_polynomial(self, values: Floats) -> Floats:
        z = ((values - self.centre) / self.scale).clip(-MAX_Z, MAX_Z)[:, None]
        scores: Floats = self.polynomial[0] + z * (self.polynomial[1] + z * self.polynomial[2])
        return scores

    def find_bins(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values, "right")


def count_known_and_total(values: Floats) -> Floats:
    """Any number that is present counts as one known value."""
    counts = np.empty((len(values), 2))
    counts[:] = ~np.isnan(values)[:, None]
    return counts
