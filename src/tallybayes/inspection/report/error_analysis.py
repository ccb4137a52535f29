"""What the report shows beyond the metrics, gathered as the rows go by."""

from collections import defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import product
from typing import TypeAlias

import numpy as np

from tallybayes._util.typing import Floats, Label
from tallybayes.inspection.explain import Explanation, explain_row
from tallybayes.inspection.metrics import ScoredRows
from tallybayes.kinds.values import Values, copy_values, take_rows, values_to_bytes
from tallybayes.model.model import Model

MAX_MISTAKES = 12

# The bins of confidence are even in its arcsinh, so they are fine near the boundary and coarse far from it.
_CONFIDENCE_BINS = 2000
_MAX_ARCSINH = 10.0

Confusion: TypeAlias = tuple[Label | None, Label | None]
"""A label that was missed, and one that was given instead. With several labels a row, either may be None."""


@dataclass(frozen=True, eq=False)
class Mistake:
    confidence: float
    where: str
    labels: tuple[Label, ...]
    """The row's own labels."""
    disputed: Label
    """The label that was wrongly given or, with several labels a row, perhaps wrongly withheld."""
    values: list[Values]


class ErrorAnalysis:
    """It holds a sum for each confusion, a histogram of confidence, and a few rows."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.confusions: dict[Confusion, float] = defaultdict(float)
        self._by_confidence = np.zeros(
            (2, _CONFIDENCE_BINS)
        )  # Rows and right rows, the most confident first.
        self._mistakes: dict[object, Mistake] = {}

    def add(self, part: ScoredRows) -> None:
        weights, confidence = part.examples.weights, part.decisions.confidence()
        position = (_MAX_ARCSINH - np.arcsinh(confidence)) / (2 * _MAX_ARCSINH) * _CONFIDENCE_BINS
        bins = position.clip(0, _CONFIDENCE_BINS - 1).astype(np.int64)
        familiar = weights * part.decisions.is_familiar()
        self._by_confidence += [
            np.bincount(bins, rows, _CONFIDENCE_BINS) for rows in (familiar, familiar * part.is_right)
        ]

        classes, labels = self._model.classes, part.examples.labels
        wrong = np.flatnonzero(~part.is_right & (weights > 0))
        starts, stops = np.searchsorted(labels.rows, [wrong, wrong + 1]).tolist()
        codes, true_labels = labels.codes.tolist(), {}
        for row, start, stop in zip(wrong.tolist(), starts, stops, strict=True):
            true_labels[row] = own = tuple(labels.classes[code] for code in codes[start:stop])
            given = [classes[index] for index in part.given[row].nonzero()[0]]
            missed: list[Label | None] = [label for label in own if label not in given]
            extra: list[Label | None] = [label for label in given if label not in own]
            for confusion in product(missed or [None], extra or [None]):
                self.confusions[confusion] += float(weights[row])
        self._keep_mistakes(part, true_labels, confidence[wrong])

    def list_confusions(self, most: int) -> list[tuple[Confusion, float]]:
        """Return the commonest confusions, each with its rows."""
        return nlargest(most, self.confusions.items(), key=lambda item: item[1])

    def trace_tradeoff(self, all_rows: float) -> tuple[Floats, Floats]:
        """Return the share of rows answered, and their accuracy, as the threshold of confidence falls."""
        rows, right = self._by_confidence[:, self._by_confidence[0] > 0].cumsum(axis=1)
        return rows / all_rows, right / rows

    def explain_mistakes(self) -> list[tuple[Mistake, Explanation]]:
        """Explain the most confident mistakes, each against the row's own label where it has just one."""
        model, explained = self._model, []
        for mistake in self._mistakes.values():
            has_one = not model.schema.multilabel and mistake.labels[0] in model.classes
            against = mistake.labels[0] if has_one else None
            explained.append((mistake, explain_row(model, mistake.values, against, mistake.disputed)))
        return explained

    def _keep_mistakes(
        self, part: ScoredRows, true_labels: dict[int, tuple[Label, ...]], confidence: Floats
    ) -> None:
        """Keep the most confident of the wrong rows, whose labels these are. Copies of one are kept once."""
        wrong = np.array(list(true_labels), np.int64)
        given, disputed = part.given[wrong], part.given[wrong].argmax(axis=1)
        if self._model.schema.multilabel:
            logits = part.decisions.logits()[wrong]
            errors = np.where(given != part.truth[wrong], np.where(given, logits, -logits), -np.inf)
            confidence, disputed = errors.max(axis=1), errors.argmax(axis=1)
        kept = self._mistakes
        to_beat = (
            min(mistake.confidence for mistake in kept.values()) if len(kept) == MAX_MISTAKES else -np.inf
        )
        for index in np.argsort(-confidence, kind="stable"):
            if confidence[index] <= to_beat or len(kept) == 2 * MAX_MISTAKES:
                break
            row = int(wrong[index])
            values = list(map(copy_values, take_rows(part.examples.values, slice(row, row + 1))))
            where, label = part.batch.where(part.start + row), self._model.classes[disputed[index]]
            mistake = Mistake(float(confidence[index]), where, true_labels[row], label, values)
            kept.setdefault((true_labels[row], *map(values_to_bytes, values)), mistake)
        self._mistakes = dict(nlargest(MAX_MISTAKES, kept.items(), key=lambda item: item[1].confidence))
