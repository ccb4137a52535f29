"""What a reader is asked to read: which part of the input, and which columns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FilePart:
    """The unit that one reader call handles: a file, a row group, or some files that hold a row each."""

    name: str
    """The path as the user wrote it, for messages."""
    path: str | None
    """The path to open, or None for standard input."""
    format: str | None = None
    """The format, or None if it must be detected from the contents."""
    label: str | None = None
    """The label of every row, if `LABEL=PATH` or a folder's name gives one."""
    first_row: int = 0
    """The number of rows in the earlier parts of the same file or folder."""
    row_group: int | None = None
    """The one row group to read from a Parquet file, or None for all."""
    files: tuple[str, ...] | None = None
    """If `path` is a folder, these are the files to read, relative to it."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """The constant columns that come from the `NAME=VALUE` folders above a Parquet file."""


@dataclass(frozen=True, slots=True)
class Request:
    """The columns that the caller needs."""

    wanted: tuple[str, ...]
    only: bool
    """True if the other columns may be left unread."""
    label: str
    """The column name for labels that the format stores without one, as fastText does."""
