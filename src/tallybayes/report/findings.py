"""What the report shows beyond the figures, gathered as the rows go by."""

from collections import defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import product

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Floats
from tallybayes.evaluation import Outcomes
from tallybayes.explaining import Explanation, explain
from tallybayes.features.rows import Values
from tallybayes.features.schema import Label
from tallybayes.model import Model

MISTAKES = 12
_STEPS = 2000  # Of confidence, even in its arcsinh: fine near the boundary, coarse far from it.
_REACH = 10.0


@dataclass(frozen=True, eq=False)
class Mistake:
    confidence: float
    where: str
    labels: tuple[Label, ...]
    """The row's own."""
    disputed: Label
    """The label that was wrongly given or, with several labels a row, perhaps wrongly withheld."""
    values: list[Values]


class Findings:
    """Holds a sum for each pair of classes that was confused, a histogram, and a few rows."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.confusions: dict[tuple[Label | None, Label | None], float] = defaultdict(float)
        """Rows by (label missed, label given instead). With several labels a row, either may be None."""
        self._by_confidence = np.zeros((2, _STEPS))
        self._mistakes: dict[object, Mistake] = {}

    def add(self, part: Outcomes) -> None:
        weights, confidence = part.examples.weights, part.decisions.confidence()
        steps = (
            ((_REACH - np.arcsinh(confidence)) / (2 * _REACH) * _STEPS).clip(0, _STEPS - 1).astype(np.int64)
        )
        familiar = weights * part.decisions.familiar()
        self._by_confidence += [
            np.bincount(steps, rows, _STEPS) for rows in (familiar, familiar * part.right)
        ]

        classes, labels = self._model.classes, part.examples.labels
        wrong = np.flatnonzero(~part.right & (weights > 0))
        starts, stops = np.searchsorted(labels.rows, [wrong, wrong + 1]).tolist()
        codes, held = labels.codes.tolist(), {}
        for row, start, stop in zip(wrong.tolist(), starts, stops, strict=True):
            held[row] = own = tuple(labels.classes[code] for code in codes[start:stop])
            given = [classes[at] for at in part.given[row].nonzero()[0]]
            missed: list[Label | None] = [label for label in own if label not in given]
            extra: list[Label | None] = [label for label in given if label not in own]
            for pair in product(missed or [None], extra or [None]):
                self.confusions[pair] += float(weights[row])
        self._keep_mistakes(part, held, confidence[wrong])

    def most_confused(self, most: int) -> list[tuple[tuple[Label | None, Label | None], float]]:
        return nlargest(most, self.confusions.items(), key=lambda item: item[1])

    def tradeoff(self, total: float) -> tuple[Floats, Floats]:
        """Coverage, and the precision there, as the threshold of confidence falls."""
        rows, right = self._by_confidence[:, self._by_confidence[0] > 0].cumsum(axis=1)
        return rows / total, right / rows

    def mistakes(self) -> list[tuple[Mistake, Explanation]]:
        """The most confident first, each explained against its own label where it has just one."""
        model, explained = self._model, []
        for mistake in self._mistakes.values():
            single = not model.schema.multilabel and mistake.labels[0] in model.classes
            against = mistake.labels[0] if single else None
            explained.append((mistake, explain(model, mistake.values, against, mistake.disputed)))
        return explained

    def _keep_mistakes(self, part: Outcomes, held: dict[int, tuple[Label, ...]], confidence: Floats) -> None:
        """`held` has the labels of each wrong row. Copies of one mistake are kept once."""
        wrong = np.array(list(held), np.int64)
        given, disputed = part.given[wrong], part.given[wrong].argmax(axis=1)
        if self._model.schema.multilabel:
            odds = part.decisions.scores[wrong] * part.decisions.sharpness
            errors = np.where(given != part.truth[wrong], np.where(given, odds, -odds), -np.inf)
            confidence, disputed = errors.max(axis=1), errors.argmax(axis=1)
        kept = self._mistakes
        least = min(mistake.confidence for mistake in kept.values()) if len(kept) == MISTAKES else -np.inf
        for at in np.argsort(-confidence, kind="stable"):
            if confidence[at] <= least or len(kept) == 2 * MISTAKES:
                break
            row = int(wrong[at])
            values = [_copied(cells[row : row + 1]) for cells in part.examples.values]
            content = (
                held[row],
                *(v.to_bytes()[0] if isinstance(v, StringColumn) else v.tobytes() for v in values),
            )
            where, label = part.batch.where(part.start + row), self._model.classes[disputed[at]]
            kept.setdefault(content, Mistake(float(confidence[at]), where, held[row], label, values))
        self._mistakes = dict(nlargest(MISTAKES, kept.items(), key=lambda item: item[1].confidence))


def _copied(cells: Values) -> Values:
    """A slice would keep its whole batch in memory."""
    return StringColumn.from_bytes(cells.to_bytes()) if isinstance(cells, StringColumn) else cells.copy()
