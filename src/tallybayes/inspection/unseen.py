"""Noticing values that a model has never seen: `Gold` for `gold`, or centimetres for millimetres."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tallybayes.errors import count_of, notice, quote
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.number.ranges import find_training_range
from tallybayes.kinds.values import Values, values_to_bytes
from tallybayes.model.model import Model
from tallybayes.tally import Tally

_MAX_NOTICES = 5


class UnseenValues:
    """Counts them as rows go by."""

    def __init__(self, model: Model) -> None:
        # A shrunk model has dropped values that it did see, so nothing can be said for it.
        self._columns = model.state.columns if isinstance(model.state, Tally) else []
        self._rows: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._model = model
        self._far_rows: Counter[int] = Counter()
        self._far_examples: dict[int, float] = {}
        self._unsure_rows: Counter[int] = Counter()

    def add(self, values: Sequence[Values]) -> None:
        for (column, counts), own in zip(self._columns, values, strict=False):
            if len(rows := column.find_unseen(counts, own)):
                self._rows[column.name] += len(rows)
                self._examples.setdefault(
                    column.name, values_to_bytes(own[rows[:1]]).decode(errors="replace")
                )
        for index, near in self._model.near_ranges.items():
            numbers = np.asarray(values[index])
            if len(far := numbers[near.excludes(numbers)]):
                self._far_rows[index] += len(far)
                self._far_examples.setdefault(index, float(far[0]))
                if (sure := self._model.sure_ranges.get(index)) is not None:
                    self._unsure_rows[index] += int(sure.excludes(far).sum())

    def report(self) -> None:
        for name, rows in self._rows.most_common(_MAX_NOTICES):
            notice(
                f"column {name!r}: ignored a value that the model has not seen in {count_of(rows, 'row')}, "
                f"such as {quote(self._examples[name])}"
            )
        for index, _ in self._far_rows.most_common(_MAX_NOTICES):
            notice(self._describe_far(index))

    def _describe_far(self, index: int) -> str:
        counts = self._columns[index][1] if self._columns else None
        seen = find_training_range(counts) if isinstance(counts, NumberCounts) else None
        span = "" if seen is None else f" of {seen.low:g} to {seen.high:g}"
        rows, unsure = self._far_rows[index], self._unsure_rows[index]
        effect = f"; {count_of(unsure, 'answer is', 'answers are')} not sure because of it" if unsure else ""
        return (
            f"column {self._model.schema.columns[index].name!r}: {count_of(rows, 'row has', 'rows have')} a "
            f"value far outside the training range{span}, such as {self._far_examples[index]:g}{effect}"
        )
