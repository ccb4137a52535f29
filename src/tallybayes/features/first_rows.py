"""`FirstRows`: the batches that are read ahead, so that the schema can be decided from them."""

from collections.abc import Iterator
from dataclasses import replace

from tallybayes.errors import notice, quote_all
from tallybayes.io.batch import Batch
from tallybayes.kinds.preview import ColumnPreview, find_first_filled

PREVIEW_ROWS = 10_000
_MOST_BATCHES_AHEAD = 16  # How far to search for what the first rows leave open. All stay in memory.


class FirstRows:
    """Holds the batches that have been looked at, and gives them back before the rest."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._held: list[Batch] = []
        self._rest = batches
        self._batches_ahead = 0
        self.is_all = False
        """Whether a search has reached the end of the data."""

    @property
    def n_rows(self) -> int:
        return sum(batch.rows for batch in self._held)

    def read(self) -> Iterator[Batch]:
        """Yield further batches, and hold on to them."""
        for batch in self._rest:
            self._held.append(batch)
            yield batch
        self.is_all = True

    def preview(self, name: str) -> ColumnPreview:
        """Return a column's cells in the first `PREVIEW_ROWS` rows."""
        return self._preview_from(name, 0, 0)

    def preview_filled(self, name: str) -> ColumnPreview | None:
        """Return as many cells, from the first that is filled. Return None if none is within reach."""
        index = 0
        while index < len(self._held) or self._read_ahead():
            cells = self._held[index].columns.get(name)
            if cells is not None and (row := find_first_filled(cells)) is not None:
                while (
                    sum(batch.rows for batch in self._held[index:]) - row < PREVIEW_ROWS
                    and self._read_ahead()
                ):
                    pass
                return self._preview_from(name, index, row)
            index += 1
        return None

    def replay(self, known_names: list[str] | None) -> Iterator[Batch]:
        """Yield every batch from the start. Give notice of any column that is not in `known_names`."""
        known = set(known_names or ())
        # Popping frees each batch in turn.
        while batch := self._held.pop(0) if self._held else next(self._rest, None):
            if known_names is not None and batch.rows and (new := [n for n in batch.names if n not in known]):
                known.update(new)
                notice(
                    f"column {quote_all(new)} first appears after the rows that the columns were chosen "
                    "from, so it is not used; to use it, put some rows that have it first"
                )
            yield batch

    def _read_ahead(self) -> Batch | None:
        """Hold one more batch, and return it. Return None at the end of the data, or of the search."""
        self._batches_ahead += 1
        return next(self.read(), None) if self._batches_ahead <= _MOST_BATCHES_AHEAD else None

    def _preview_from(self, name: str, index: int, start: int) -> ColumnPreview:
        parts, room = [], PREVIEW_ROWS
        for batch in self._held[index:]:
            rows = min(room, batch.rows - start)
            if rows and name in batch.columns:
                parts.append((_skip_rows(batch, start), batch.columns[name][start : start + rows]))
            room, start = room - rows, 0
        return ColumnPreview(name, parts, list(self._held), iter(self._read_ahead, None))


def _skip_rows(batch: Batch, rows: int) -> Batch:
    """Return a batch that numbers its rows for messages as if it began so much later."""
    return replace(batch, first_row=batch.first_row + rows) if rows else batch
