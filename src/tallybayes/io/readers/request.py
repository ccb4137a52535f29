"""What a reader is asked to read: which part of the input, and which columns."""

import os
from dataclasses import dataclass
from typing import NamedTuple

Partition = tuple[tuple[str, str | None], ...]
"""The names and values of the constant columns that come from the `NAME=VALUE` folders above a table."""


def escape_name(name: str) -> str:
    """Escape any bytes of a file's name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


@dataclass(frozen=True, slots=True)
class FilePart:
    """The unit that one reader call handles: a file, a row group, or some files that hold a row each."""

    name: str
    """The path as the user wrote it, for messages."""
    path: str | None
    """The path to open, on disk or within an archive, or None for standard input."""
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
    in_folder: bool = False
    """True for a table that was found in a folder, whose rows are written with its path."""
    partition: Partition = ()
    is_shard: bool = False
    """True for a file whose rows are written back as they are, with neither its path nor its partition."""


class ColumnNames(NamedTuple):
    """Names for the columns of a table that has no header. An empty name leaves its column out."""

    names: tuple[str, ...]
    is_remembered: bool = False
    """True if they come from a model, and so apply only to a table that they fit."""


@dataclass(frozen=True, slots=True)
class Request:
    """The columns that the caller needs."""

    wanted: tuple[str, ...]
    only: bool
    """True if the other columns may be left unread."""
    label: str
    """The column name for labels that the format stores without one, as fastText does."""
    columns: ColumnNames | None = None
    """Names for the columns of a table that has no header."""
    marks_bad_rows: bool = False
    """True if a row that cannot be read should become an empty one, with an entry in `Batch.faults`."""
