"""`LabelFile`: the CSV file of labelled rows, which is all that a session needs to resume.

It is replaced whole at each change, so a crash cannot leave half a row.
"""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tallybayes._util import atomic
from tallybayes.errors import TallyError, quote_all
from tallybayes.features.context import RANDOM_COLUMN
from tallybayes.io.format_value import format_csv
from tallybayes.labelling.table import Table

_LONGEST_CELL = 2**31 - 1


class Entry(NamedTuple):
    row: int
    """Its position in the table."""
    label: str
    """It is empty only if someone has erased it in the file."""
    is_random: bool


class LabelFile:
    def __init__(self, path: str, table: Table, label: str) -> None:
        """Read the file if it exists, and add to `table` any of its rows that are not there."""
        if not path.lower().endswith(".csv"):
            raise TallyError(f"labels are written as CSV, so end the name {path!r} with .csv")
        if label.strip() in ("", RANDOM_COLUMN):
            raise TallyError(f"the column of labels cannot be called {label!r}; give --label another name")
        self.path, self._table = path, table
        self._header = [*table.columns, label, RANDOM_COLUMN]
        self._separator = ";" if table.decimal_comma else ","
        self._lines: dict[Entry, bytes] = {}
        self._contents = self._read()
        self.entries = self._parse()
        """In the order in which they were labelled."""

    def save(self, entries: list[Entry]) -> None:
        """Put these entries on disk, or raise `TallyError` and change nothing."""
        for entry in entries:
            if entry not in self._lines:
                mark = "true" if entry.is_random else "false"
                self._lines[entry] = self._encode([*self._table.cells(entry.row), entry.label, mark])
        contents = self._encode(self._header) + b"".join(self._lines[entry] for entry in entries)
        with atomic.lock_file(self.path):
            if self._read() != self._contents:
                raise TallyError(
                    f"another program has changed {self.path}, so nothing was saved; "
                    "stop this command and run it again to go on from that file"
                )
            with atomic.replace_file(self.path) as file:
                file.write(contents)
        self.entries, self._contents = entries, contents

    def _encode(self, cells: Sequence[str]) -> bytes:
        return (self._separator.join(format_csv(cell, self._separator) for cell in cells) + "\n").encode()

    def _read(self) -> bytes:
        try:
            return Path(self.path).read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise TallyError(f"cannot read {self.path}: {error.strerror or error}") from error

    def _parse(self) -> list[Entry]:
        """The product's CSV reader tidies what it reads, and these cells must match the table's exactly."""
        if not self._contents.strip():
            return []
        csv.field_size_limit(_LONGEST_CELL)
        try:
            text = self._contents.decode("utf-8-sig")
            names, *rows = csv.reader(
                io.StringIO(text, ""), delimiter=self._find_separator(text), strict=True
            )
        except (UnicodeError, csv.Error) as error:
            raise TallyError(f"cannot resume from {self.path}, which is not CSV in UTF-8: {error}") from error
        records = []
        for number, row in enumerate(filter(None, rows), 1):
            if len(row) != len(names):
                raise TallyError(f"{self.path}, row {number}: it has {len(row)} cells, not {len(names)}")
            by_name = dict(zip(names, row, strict=True))
            records.append([by_name.get(name, "") for name in self._header])
        positions = self._table.locate([tuple(cells[:-2]) for cells in records])
        return [
            Entry(row, cells[-2].strip(), cells[-1].strip().lower() in ("true", "yes", "1"))
            for row, cells in zip(positions, records, strict=True)
        ]

    def _find_separator(self, text: str) -> str:
        """Return the one that gives the right header. A spreadsheet may have saved the file with another."""
        for separator in (self._separator, ",", ";"):
            names = sorted(next(csv.reader(io.StringIO(text, ""), delimiter=separator)))
            if names in (sorted(self._header), sorted(self._header[:-1])):
                return separator
        raise TallyError(
            f"cannot resume from {self.path}, because its columns are not {quote_all(self._header)}; "
            "give -o another name"
        )
