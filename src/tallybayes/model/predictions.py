"""`Predictions`: a model's answers for some rows, and the columns that `predict` makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Label
from tallybayes.errors import TallyError
from tallybayes.io.writers.output_columns import DictionaryColumn, NumberLists, OutputColumn
from tallybayes.kinds.values import Values
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model


@dataclass(frozen=True, eq=False)
class Predictions:
    classes: Ints
    """Class indices, from the label down: by row and rank or, with several labels a row, row after row."""
    probabilities: Floats
    """One for each of `classes`."""
    sizes: Ints | None
    """With several labels a row, how many each row has."""
    sure: Flags

    @staticmethod
    def from_decisions(decisions: Decisions, top: int = 1) -> "Predictions":
        """Keep each row's label and next likeliest classes, `top` in all, or all the labels it is given."""
        scores, probabilities, sure = decisions.scores, decisions.probabilities(), decisions.is_sure()
        if decisions.cutoffs is not None:
            given = decisions.given()
            rows, classes = np.nonzero(given)
            classes = classes[np.lexsort((-classes, -scores[rows, classes], rows))]
            return Predictions(classes, probabilities[rows, classes], given.sum(axis=1), sure)
        if top == 1:
            ranked = decisions.predicted()[:, None]
        else:  # A tie goes to the last class here too.
            if decisions.by_class.shifts is not None:
                scores = scores.copy()
                scores[np.arange(len(scores)), decisions.predicted()] = np.inf
            ranked = np.argsort(scores, axis=1, kind="stable")[:, : -top - 1 : -1].copy()
        return Predictions(ranked, probabilities[np.arange(len(ranked))[:, None], ranked], None, sure)

    @staticmethod
    def concat(parts: Sequence["Predictions"]) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        return Predictions(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            None if parts[0].sizes is None else np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.sure for part in parts]),
        )

    def take(self, rows: Ints) -> "Predictions":
        """Select some rows, in the order given."""
        entries, sizes = rows, self.sizes
        if sizes is not None:
            ends, sizes = np.cumsum(sizes)[rows], sizes[rows]
            entries = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        return Predictions(self.classes[entries], self.probabilities[entries], sizes, self.sure[rows])

    def to_columns(self, labels: Sequence[Label], prefix: str = "") -> dict[str, OutputColumn]:
        """Return `predicted`, `probability` and `sure`; then `predicted_2`, `probability_2` and so on."""
        columns: dict[str, OutputColumn] = {}
        if self.sizes is not None:
            offsets = np.append(0, np.cumsum(self.sizes))
            columns["predicted"] = DictionaryColumn(labels, self.classes, offsets)
            columns["probability"] = NumberLists(self.probabilities, offsets)
            columns["sure"] = self.sure
        else:
            for rank in range(self.classes.shape[1]):
                suffix = f"_{rank + 1}" if rank else ""
                columns[f"predicted{suffix}"] = _to_labels(labels, self.classes[:, rank].copy())
                columns[f"probability{suffix}"] = self.probabilities[:, rank].copy()
                columns.setdefault("sure", self.sure)
        return {prefix + name: column for name, column in columns.items()}

    def has_any(self, classes: Sequence[int]) -> Flags:
        """Return which rows were given any of these classes."""
        if self.sizes is None:
            return np.isin(self.classes[:, 0], classes)
        rows = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return np.bincount(rows, np.isin(self.classes, classes), len(self.sizes)) > 0


def _to_labels(labels: Sequence[Label], classes: Ints) -> OutputColumn:
    if labels and isinstance(labels[0], bool):  # A `DictionaryColumn` holds only text or whole numbers.
        return np.array(labels, bool)[classes]
    return DictionaryColumn(labels, classes)


def predict_rows(model: Model, values: Sequence[Values], threads: int, top: int = 1) -> Predictions:
    if top > 1 and model.schema.multilabel:
        raise TallyError(
            "--top is for one label a row, as is top= in Python; this model lists every label that it gives"
        )
    parts = model.map_decisions(lambda decisions: Predictions.from_decisions(decisions, top), values, threads)
    return Predictions.concat(list(parts))
