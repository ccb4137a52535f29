"""The value that every source yields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

Cells: TypeAlias = Any
"""One column of a batch: a Python list, a one-dimensional NumPy array or an (unchunked) Arrow array."""


@dataclass(slots=True)
class Batch:
    """Some consecutive rows of one source."""

    columns: Mapping[str, Cells]
    """By name, in the source's order. A column that was asked for is under the name that was asked."""
    rows: int
    origin: str | None = None
    """The file, for messages; None for data in memory."""
    first_row: int = 0
    """How many data rows of the source came before."""
    named: bool = True
    """False if the source has no column names: a list of texts or plain lines (`text`), an array (`x0`…)."""
    typed: bool = True
    """False if the format spells every cell as text, as CSV does, so that `1` may be a number."""
    decimal_comma: bool = False
    """True if the file's separator is `;`, where `1,5` is one and a half."""
    original: Any = None
    """The rows as the source gave them, for a writer to pass through; None if `columns` is just that."""
    open_ended: bool = False
    """True if rows name their own columns, as in JSON Lines: one that is absent may come in a later batch."""
    unread: tuple[str, ...] = ()
    """Names that the source has but `columns` lacks, because only the wanted columns were read."""

    @property
    def names(self) -> list[str]:
        """Every column of the source, read or not."""
        return [*self.columns, *self.unread]

    def where(self, row: int) -> str:
        """Name one of these rows for a message: files count from 1, data in memory from 0."""
        if self.origin is None:
            return f"row {self.first_row + row}"
        return f"{self.origin}, row {self.first_row + row + 1}"


@dataclass(slots=True)
class Original:
    """What a file's batch keeps in `Batch.original`."""

    format: str
    fields: list[tuple[str, Cells]] | None
    """Every column under its name as written; None where they have not all been read."""
    raw: Any = None
    """The rows unparsed: a list of lines, a list of messages in bytes, or a `jsonl.Objects`."""
