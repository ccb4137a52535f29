"""What a format's reader is asked to read."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FilePart:
    """A file, a part of one, or some small files that hold a row each."""

    name: str
    """As the user spelled it, for messages."""
    path: str | None
    """None for standard input."""
    format: str | None = None
    """None until the contents have been seen."""
    label: str | None = None
    """The label of every row."""
    first_row: int = 0
    row_group: int | None = None
    """The one row group to read from a Parquet file."""
    files: tuple[str, ...] | None = None
    """If `path` is a folder, the files to read, relative to it."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """Columns of one value each, from the `NAME=VALUE` folders that a Parquet file lies in."""


@dataclass(frozen=True, slots=True)
class Request:
    """Which columns the caller needs."""

    wanted: tuple[str, ...]
    only: bool
    """True if the other columns may be left unread."""
    label: str
    """The name for labels that the source does not hold in a column."""
