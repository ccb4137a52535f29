"""A vector column's scores: for new rows, and for rows that are left out of its counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._native import TermSink
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.column import AutoTerms, ClassicScores, Column
from tallybayes.kinds.interfaces import ClassicRule, Scores
from tallybayes.kinds.vector.counts import is_present
from tallybayes.kinds.vector.gaussian import N_TERMS, RIDGES, GaussianRule

# The default coefficients add up to well under 1, because embeddings are far from Gaussian. With few
# rows the terms of small ridges are huge, so those count only once left-out rows have spoken for them.
ONE_LABEL_COEFFICIENTS = (0.0, 0.0, 0.0, 0.01, 0.005, 0.0, 0.0, 0.0, 0.015, 0.015)
SEVERAL_LABELS_COEFFICIENTS = (0.0, 0.0, 0.0, 0.03, 0.015, 0.0, 0.0, 0.0, 0.0, 0.0)

_CLASSIC_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class VectorWeights:
    weights: Floats
    """By class and coordinate."""
    bias: Floats
    """What any vector adds to each class. A missing one adds nothing."""
    known_values: float

    def score(self, values: Floats) -> Scores:
        scores = np.empty((len(values), len(self.bias)))
        for rows in chunk_slices(*values.shape):
            scores[rows] = values[rows].astype(np.float64) @ self.weights.T + self.bias
        present = is_present(values)[:, None]
        return Scores(scores * present, present * np.full(2, self.known_values))


class VectorTerms(AutoTerms[Floats]):
    def __init__(
        self, column: Column[Floats, Any, Any], totals: ClassTotals, rule: GaussianRule, known_values: float
    ) -> None:
        super().__init__(column, totals)
        self._rule, self._known_values = rule, known_values

    def add_to(self, sink: TermSink, first: int, values: Floats, removed: Floats) -> tuple[Floats, int]:
        for rows, terms in self.make_terms(values, removed):
            sink.add(terms, first, rows.start)
        return self.count_known_and_total(values), 0

    def make_terms(self, values: Floats, removed: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield some rows at a time, with their terms by term, row and class."""
        present = is_present(values)[:, None]
        for rows in chunk_slices(*values.shape):
            yield rows, self._rule.left_out_terms(values[rows], removed[rows] * present[rows]) * present[rows]

    def count_known_and_total(self, values: Floats) -> Floats:
        return np.outer(is_present(values), np.full(2, self._known_values))


class VectorClassicScores(ClassicScores[Floats]):
    """The ridge keeps its full value, and α plays no part."""

    def __init__(self, terms: VectorTerms, rule: ClassicRule) -> None:
        super().__init__(terms.column, terms.totals, rule)
        self._terms = terms

    def score(self, values: Floats, removed: Floats, alphas: Sequence[float]) -> tuple[Floats, Floats]:
        scores = np.zeros((len(values), self.totals.n_classes))
        for rows, terms in self._terms.make_terms(values, removed):
            scores[rows] = np.tensordot(classic_coefficients(self.rule, self.totals), terms, 1)
        return np.stack([scores.T] * len(alphas)), self._terms.count_known_and_total(values)


def classic_coefficients(rule: ClassicRule, totals: ClassTotals) -> list[float]:
    """A classic rule is not tuned, so it takes one term, as the log-likelihood that it is."""
    chosen = RIDGES.tolist().index(_CLASSIC_RIDGE)
    return [rule.likelihood_gain(totals) * (term == chosen) for term in range(N_TERMS)]
