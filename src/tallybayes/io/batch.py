"""`Batch`: the consecutive rows, held as columns, that every source yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

    from tallybayes.io.readers.jsonl import JsonRows

Cells: TypeAlias = Union[list[Any], np.ndarray[Any, Any], "pa.Array"]
"""One column of a batch: a Python list, a one-dimensional NumPy array or an unchunked Arrow array."""

FileCells: TypeAlias = Union[list[Any], "pa.Array"]
"""One column as a reader gives it or a writer takes it, which is never a NumPy array."""

Fields: TypeAlias = list[tuple[str, FileCells]]
"""Columns under the names that the input gives them, which may repeat."""


@dataclass(slots=True)
class RawRows:
    """A batch's rows as its file holds them, so that a `Writer` can copy them unchanged."""

    format: str
    fields: Fields | None
    """Every column of the file, or None if they have not all been parsed."""
    lines: list[str] | None = None
    """The unparsed rows of a plain-text or fastText file."""
    messages: list[bytes] | None = None
    """The unparsed rows of a mail format."""
    objects: "JsonRows | None" = None
    """The unparsed rows of JSON Lines."""
    separator: str | None = None
    """That of delimited text."""

    def all_fields(self) -> Fields:
        """Return every column of the file, parsing the JSON objects if that has not been done."""
        if self.fields is not None:
            return self.fields
        if self.objects is None:
            raise ValueError("a batch that was read with only=True cannot be written")
        return self.objects.parse_fields()


@dataclass(slots=True)
class Batch:
    """Some consecutive rows of one source."""

    columns: Mapping[str, Cells]
    """The columns, in the source's order. A wanted column has the name that the caller asked for."""
    rows: int
    origin: str = "the data"
    """What messages call the source. Nothing else depends on it."""
    first_row: int = 0
    """The number of data rows that came before this batch in its source."""
    named: bool = True
    """False if the names are our own: `text` for bare texts, and `x0`, `x1`… for an array."""
    typed: bool = True
    """False if the format stores every cell as text, as CSV does, so that `1` may be a number."""
    decimal_comma: bool = False
    """True if the file's separator is `;`, where `1,5` is one and a half."""
    raw_rows: RawRows | None = None
    """The rows as the file holds them. It is None for Python data, where `columns` is all there is."""
    open_ended: bool = False
    """True if each row names its own columns, as in JSON Lines, so a later batch may have more."""
    unread: tuple[str, ...] = ()
    """Columns that the source has but `columns` lacks, because only the wanted ones were read."""
    from_file: bool = False
    """True if the rows were read from a file or a pipe, and False if a Python caller passed them."""
    derived: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that were made from nested fields or from flags, each with those that it came from."""
    faults: dict[int, str] = field(default_factory=dict)
    """What is wrong with each row that must be skipped. There are some only if the caller asked for that."""

    @property
    def names(self) -> list[str]:
        """The names of all the source's columns, read or not."""
        return [*self.columns, *self.unread]

    @property
    def format(self) -> str | None:
        """The format of the file that the rows were read from, or None for Python data."""
        return None if self.raw_rows is None else self.raw_rows.format

    def with_columns(self, columns: Mapping[str, Cells]) -> "Batch":
        """Return the same rows with other columns. It is several times as quick as `dataclasses.replace`."""
        return Batch(columns, *_get_other_fields(self))

    def trace(self, name: str) -> list[str]:
        """Return the other columns that a column was made from, directly or not."""
        return [each for source in self.derived.get(name, ()) for each in (source, *self.trace(source))]

    def where(self, row: int) -> str:
        """Name one of these rows for a message. Rows of a file count from 1, and Python data from 0."""
        if self.from_file:
            return f"{self.origin}, row {self.first_row + row + 1}"
        return f"row {self.first_row + row}"


_get_other_fields = attrgetter(*(each.name for each in fields(Batch)[1:]))
