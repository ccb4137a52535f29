"""Reading JSON Lines. `documents` rewrites other JSON as that.

Python's parser decides what a file means, and learns the types of its keys. PyArrow's faster parser then
reads each large block in which every row has those types. It is never left to guess them: it would turn
strings into timestamps, round long ids, and make a column of every key of every nested object.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.errors import TallyError
from tallybayes.io import field_paths, header, sizes
from tallybayes.io.batch import Batch, Fields, FileCells, RawRows
from tallybayes.io.readers.jsonl import documents, types
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream, too_large_error


@dataclass(frozen=True, slots=True)
class JsonRows:
    """Unparsed rows. Row i is `data[starts[i]:ends[i]]`, from its `{` to its `}`."""

    data: bytes
    starts: Ints
    ends: Ints
    origin: str
    first_row: int

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, row: int) -> str:
        """Name one of these rows for a message."""
        return f"{self.origin}, row {self.first_row + row + 1}"

    def parse(self, count: int | None = None) -> list[dict[str, Any]]:
        """Parse the first `count` rows, or all of them."""
        rows: list[dict[str, Any]] = []
        for start, end in zip(self.starts[:count].tolist(), self.ends[:count].tolist(), strict=True):
            try:
                row = json.loads(self.data[start:end].decode())
            except ValueError as error:
                cause = (
                    f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
                    if isinstance(error, json.JSONDecodeError)
                    else error
                )
                raise TallyError(
                    f"{self.where(len(rows))}: this is not valid JSON ({cause}); "
                    "JSON Lines needs one whole object on each line"
                ) from error
            if not isinstance(row, dict):
                raise TallyError(
                    f'{self.where(len(rows))}: each line must be a JSON object, such as {{"text": "hello"}}'
                )
            rows.append(row)
        return rows

    def split(self) -> list[bytes]:
        """Return the bytes of each row."""
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [self.data[start:end] for start, end in bounds]

    def is_empty(self) -> Flags:
        """Return which rows have no keys."""
        data = np.frombuffer(self.data, np.uint8)
        empty: Flags = data[self.starts + 1] == ord("}")
        for row in np.flatnonzero((data[self.starts + 1] <= 32) & (data[self.ends - 2] <= 32)).tolist():
            empty[row] = self.data[self.starts[row] + 1 : self.ends[row] - 1].isspace()
        return empty

    def parse_fields(self) -> Fields:
        """Parse a column for every key. Nested objects stay as Python dicts, so each keeps its own keys."""
        return list(_Parser(Request((), False, ""), self.origin, nested=False).parse_columns(self).items())


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield batches with a column for each key seen so far, which is null where a row lacks the key."""
    parser = _Parser(request, part.name)
    done = 0
    for block in documents.read_as_lines(stream, request):
        objects = _split_rows(block, part.name, done)
        if len(objects):
            yield (
                parser.make_batch_with_faults(objects)
                if request.marks_bad_rows
                else parser.make_batch(objects)
            )
            done += len(objects)
    if not done:
        yield parser.make_batch(_split_rows(b"", part.name, 0))


def _split_rows(block: bytes, origin: str, first_row: int) -> JsonRows:
    """Find the lines that are not blank."""
    data = np.frombuffer(block, np.uint8)
    ends = _native.positions(block, "\n" if block.find(b"\n", 0, -1) >= 0 else "\r")
    if block and (not len(ends) or ends[-1] < len(block) - 1):
        ends = np.append(ends, len(block) - 1)
    starts = np.append(0, ends[:-1] + 1)[: len(ends)]
    ends -= (ends > starts) & (data[ends - 1] == ord("\r"))
    for row in np.flatnonzero((ends > starts) & ((data[starts] <= 32) | (data[ends - 1] <= 32))).tolist():
        line = block[starts[row] : ends[row]]
        starts[row] += len(line) - len(line.lstrip())
        ends[row] = starts[row] + len(line.strip())
    return JsonRows(block, starts[ends > starts], ends[ends > starts], origin, first_row)


def _check_depths(objects: JsonRows) -> None:
    """Refuse any row that is nested too deeply to parse safely."""
    block = objects.data
    # Only a row with more opening brackets than the limit can be too deep, so few need a closer look.
    openings = sum(np.searchsorted(_native.positions(block, mark), objects.ends) for mark in "[{")
    counts = np.diff(openings, prepend=0)
    for row in np.flatnonzero(counts > limits.JSON_DEPTH).tolist():
        documents.check_depth(block[objects.starts[row] : objects.ends[row]], objects.where(row))


class _Parser:
    """Parses one file block by block, and remembers the keys and the types that it has met."""

    def __init__(self, request: Request, origin: str, nested: bool = True) -> None:
        self.request = request
        self.origin = origin
        self.nested = nested
        self.types_by_key: dict[str, types.JsonType] = {}
        self.names: dict[str, str] = {}
        """Maps each column's name in a batch to its key in the file."""

    def make_batch_with_faults(self, objects: JsonRows) -> Batch:
        """Make a batch in which each row that cannot be parsed is an empty object, and has a fault."""
        from tallybayes.io.bad_rows import find_faults

        with suppress(TallyError):
            return self.make_batch(objects)
        lines = objects.split()

        def join(rows: slice) -> JsonRows:
            return _split_rows(b"\n".join([*lines[rows], b""]), self.origin, objects.first_row + rows.start)

        faults = find_faults(
            lambda rows: _Parser(self.request, self.origin).make_batch(join(rows)), len(lines)
        )
        for row in faults:
            lines[row] = b"{}"
        return replace(self.make_batch(join(slice(0, None))), faults=faults)

    def make_batch(self, objects: JsonRows) -> Batch:
        _check_depths(objects)
        found = self.parse_columns(objects)
        return Batch(
            {name: found[key] for name, key in self.names.items() if key in found},
            len(objects),
            self.origin,
            objects.first_row,
            raw_rows=RawRows("jsonl", None, objects=objects),
            open_ended=True,
            from_file=True,
            unread=tuple(name for name, key in self.names.items() if key not in found),
        )

    def parse_columns(self, objects: JsonRows) -> dict[str, FileCells]:
        """Parse the column of each key that is needed."""
        large = objects.ends - objects.starts > limits.CELL_BYTES
        is_long = len(objects) > sizes.SHORT_JSON_ROWS or len(objects.data) > sizes.SHORT_JSON_BYTES
        if is_long and len(objects) and not large.any():
            if not self.types_by_key:
                self._learn_types(objects.parse(sizes.SHORT_JSON_ROWS))
            if found := self._parse_with_arrow(objects):
                return found
        rows = objects.parse()
        self._learn_types(rows)
        found = {key: [row.get(key) for row in rows] for key in self._needed_keys()}
        for row in np.flatnonzero(large).tolist():
            for key, cell in rows[row].items():
                if isinstance(cell, str) and len(cell.encode(errors="replace")) > limits.CELL_BYTES:
                    raise too_large_error(objects.where(row), f"the value of {key!r}")
        return found

    def _skips_keys(self) -> bool:
        """Whether unwanted keys are left unread. PyArrow would also skip a new key that a path leads to."""
        wanted = self.request.wanted
        return self.request.only and not any(field_paths.starts_path(name, wanted) for name in self.names)

    def _needed_keys(self) -> list[str]:
        if self._skips_keys():
            return [key for name, key in self.names.items() if name in self.request.wanted]
        return list(self.types_by_key)

    def _learn_types(self, rows: Sequence[dict[str, Any]]) -> None:
        for row in rows:
            for key, value in row.items():
                self.types_by_key[key] = types.widen(self.types_by_key.get(key), value)
            header.check_width(len(self.types_by_key), self.origin)
        keys = list(self.types_by_key)
        positions = header.find_columns(keys, self.request.wanted, self.origin)
        names = {name: keys[index] for name, index in positions.items()}
        for name in self.request.wanted:
            if name in self.names and self.names[name] != names[name]:
                raise TallyError(
                    f"{self.origin} has both the keys {self.names[name]!r} and {names[name]!r}; "
                    "use one spelling"
                )
        self.names = names

    def _parse_with_arrow(self, objects: JsonRows) -> dict[str, FileCells] | None:
        data = np.frombuffer(objects.data, np.uint8)
        if (data[objects.starts] != ord("{")).any() or (data[objects.ends - 1] != ord("}")).any():
            return None
        only = self._skips_keys()
        if only:  # PyArrow will skip unknown keys, so a wanted one must not be among them.
            for name in self.request.wanted:
                keys = (name, name.partition(".")[0])
                if name not in self.names and any(_may_have_key(objects.data, key) for key in set(keys)):
                    return None
        types_by_key = {key: self.types_by_key[key] for key in self._needed_keys()}
        return types.read_with_arrow(objects.data, len(objects), types_by_key, only, self.nested)


def _may_have_key(data: bytes, name: str) -> bool:
    """Whether the data might have this key. A name that JSON may escape cannot be ruled out by a search."""
    if not re.fullmatch(r"[\w .-]*", name, re.ASCII):
        return True
    return re.search(rb'"\s*%s\s*"\s*:' % re.escape(name.strip().encode()), data, re.IGNORECASE) is not None
