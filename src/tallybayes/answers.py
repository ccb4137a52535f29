"""A model's answers for some rows, as the columns that `predict` adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.decisions import Decisions
from tallybayes.errors import TallyError
from tallybayes.features.rows import Values
from tallybayes.io.writers.output_columns import DictionaryColumn, NumberLists, OutputColumn
from tallybayes.model import Model


@dataclass(frozen=True, eq=False)
class Answers:
    labels: Ints
    """Class indices, likeliest first: (rows, top) or, with several labels a row, the rows' end to end."""
    probabilities: Floats
    """One for each of `labels`."""
    sizes: Ints | None
    """With several labels a row, how many each has."""
    sure: Flags

    @staticmethod
    def of(model: Model, values: list[Values], threads: int, top: int = 1) -> "Answers":
        if top > 1 and model.schema.multilabel:
            raise TallyError("--top is for one label a row; this model lists every label that it gives")
        return Answers.joined(list(model.each_part(values, lambda part: answered(part, top), threads)))

    @staticmethod
    def joined(parts: Sequence["Answers"]) -> "Answers":
        if len(parts) == 1:
            return parts[0]
        return Answers(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            None if parts[0].sizes is None else np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.sure for part in parts]),
        )

    def taken(self, rows: Ints) -> "Answers":
        """The answers of some rows, in the order given."""
        places, sizes = rows, self.sizes
        if sizes is not None:
            ends, sizes = np.cumsum(sizes)[rows], sizes[rows]
            places = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        return Answers(self.labels[places], self.probabilities[places], sizes, self.sure[rows])

    def columns(self, classes: Sequence[str | int]) -> dict[str, OutputColumn]:
        """`predicted`, `probability` and `sure`; then `predicted_2`, `probability_2` and so on."""
        if self.sizes is not None:
            offsets = np.append(0, np.cumsum(self.sizes))
            lists = DictionaryColumn(classes, self.labels, offsets), NumberLists(self.probabilities, offsets)
            return {"predicted": lists[0], "probability": lists[1], "sure": self.sure}
        columns: dict[str, OutputColumn] = {}
        for rank in range(self.labels.shape[1]):
            suffix = f"_{rank + 1}" if rank else ""
            columns[f"predicted{suffix}"] = DictionaryColumn(classes, self.labels[:, rank].copy())
            columns[f"probability{suffix}"] = self.probabilities[:, rank].copy()
            columns.setdefault("sure", self.sure)
        return columns

    def given(self, labels: Sequence[int]) -> Flags:
        """Which rows were given any of these classes."""
        if self.sizes is None:
            return np.isin(self.labels[:, 0], labels)
        rows = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return np.bincount(rows, np.isin(self.labels, labels), len(self.sizes)) > 0


def answered(decisions: Decisions, top: int) -> Answers:
    scores, probabilities = decisions.scores, decisions.probabilities()
    if decisions.cutoffs is not None:
        chosen = decisions.chosen()
        rows, labels = np.nonzero(chosen)
        labels = labels[np.lexsort((-labels, -scores[rows, labels], rows))]
        return Answers(labels, probabilities[rows, labels], chosen.sum(axis=1), decisions.sure())
    ranked = (
        decisions.best()[:, None]
        if top == 1
        else np.argsort(scores, axis=1, kind="stable")[:, : -top - 1 : -1]
    )
    return Answers(ranked.copy(), np.take_along_axis(probabilities, ranked, axis=1), None, decisions.sure())
