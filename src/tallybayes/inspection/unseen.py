"""Noticing values that a model has never seen. `Gold` for `gold` would otherwise be ignored in silence."""

from collections import Counter
from collections.abc import Sequence

from tallybayes.errors import count_of, notice, quote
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

    def add(self, values: Sequence[Values]) -> None:
        for (column, counts), own in zip(self._columns, values, strict=False):
            if len(rows := column.find_unseen(counts, own)):
                self._rows[column.name] += len(rows)
                self._examples.setdefault(
                    column.name, values_to_bytes(own[rows[:1]]).decode(errors="replace")
                )

    def report(self) -> None:
        for name, rows in self._rows.most_common(_MAX_NOTICES):
            notice(
                f"column {name!r}: ignored a value that the model has not seen in {count_of(rows, 'row')}, "
                f"such as {quote(self._examples[name])}"
            )
