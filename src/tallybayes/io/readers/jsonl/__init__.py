"""JSON Lines.

Python's parser decides what a file means, and learns the types of its keys. PyArrow's then reads
each large block in which every row has those types. It is never left to guess: it would turn strings
into timestamps, round long ids, and make a column of every key of every nested object.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.errors import TallyError
from tallybayes.io import header, sizes
from tallybayes.io.batch import Batch, Fields, FileCells, RawRows
from tallybayes.io.readers.jsonl import types
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import ROW_BYTES, Stream, too_large

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Objects:
    """Unparsed rows: row i is `data[starts[i]:ends[i]]`, from its `{` to its `}`."""

    data: bytes
    starts: Ints
    ends: Ints
    origin: str
    first_row: int

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, row: int) -> str:
        return f"{self.origin}, row {self.first_row + row + 1}"

    def parse(self, count: int | None = None) -> list[dict[str, Any]]:
        """The first `count` rows, or all."""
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

    def empty(self) -> Flags:
        """Which rows have no keys."""
        data = np.frombuffer(self.data, np.uint8)
        empty: Flags = data[self.starts + 1] == ord("}")
        for row in np.flatnonzero((data[self.starts + 1] <= 32) & (data[self.ends - 2] <= 32)).tolist():
            empty[row] = self.data[self.starts[row] + 1 : self.ends[row] - 1].isspace()
        return empty

    def fields(self) -> Fields:
        """Every key's column, with nested objects just as they are."""
        return list(_Keys(Request((), False, ""), self.origin, nested=False).read(self).items())


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """A column for each key seen so far, null where a row lacks it."""
    keys = _Keys(request, source.name)
    done = 0
    for block in _blocks(stream):
        objects = _objects(block, source.name, done)
        if len(objects):
            yield keys.batch(objects)
            done += len(objects)
    if not done:
        yield keys.batch(_objects(b"", source.name, 0))


def _blocks(stream: Stream) -> Iterator[bytes]:
    """The file's blocks; one JSON array is first rewritten as a line for each item."""
    blocks = stream.blocks()
    data = next(blocks, b"")
    if not re.match(rb"\s*\[\s*(?:\{|\]\s*$|$)", data):
        yield data
        yield from blocks
        return
    fix = "write one object a line, as `jq -c '.[]'` does"
    for block in blocks:
        data += block
        if len(data) > ROW_BYTES:
            raise TallyError(f"{stream.name} is a JSON array of over {ROW_BYTES // 2**20} MiB; {fix}")
    _check_depth(data, stream.name)
    try:
        items = json.loads(data.decode())
    except ValueError as error:
        raise TallyError(f"{stream.name} is not a valid JSON array ({error}); {fix}") from error
    text = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)
    yield text.encode(errors="backslashreplace")


def _objects(block: bytes, origin: str, first_row: int) -> Objects:
    """Find the lines that are not blank, and refuse those that are nested too deeply to parse safely."""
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
    objects = Objects(block, starts[ends > starts], ends[ends > starts], origin, first_row)
    openings = sum(np.searchsorted(_native.positions(block, mark), objects.ends) for mark in "[{")
    counts = np.diff(openings, prepend=0)
    for row in np.flatnonzero(counts > limits.JSON_DEPTH).tolist():
        _check_depth(block[objects.starts[row] : objects.ends[row]], objects.where(row))
    return objects


def _check_depth(text: bytes, where: str) -> None:
    marks = np.frombuffer(_STRING.sub(b"", text), np.uint8) | 0x20  # The one bit tells [ from {.
    marks = marks[(marks == ord("{")) | (marks == ord("}"))]
    if np.cumsum(np.where(marks == ord("{"), 1, -1)).max(initial=0) > limits.JSON_DEPTH:
        raise TallyError(
            f"{where}: JSON is nested beyond the limit of {limits.JSON_DEPTH} levels; flatten it"
        )


class _Keys:
    """The keys of one file and their types, as far as it has been read."""

    def __init__(self, request: Request, origin: str, nested: bool = True) -> None:
        self.request = request
        self.origin = origin
        self.nested = nested
        self.kinds: dict[str, types.Kind] = {}
        self.names: dict[str, str] = {}
        """The key for each column name."""

    def batch(self, objects: Objects) -> Batch:
        found = self.read(objects)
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

    def read(self, objects: Objects) -> dict[str, FileCells]:
        """The column of each key that is needed."""
        large = objects.ends - objects.starts > limits.CELL_BYTES
        if len(objects) > sizes.SHORT_JSON_ROWS and not large.any():
            if not self.kinds:
                self._learn(objects.parse(sizes.SHORT_JSON_ROWS))
            if found := self._by_arrow(objects):
                return found
        rows = objects.parse()
        self._learn(rows)
        found = {key: [row.get(key) for row in rows] for key in self._needed()}
        for row in np.flatnonzero(large).tolist():
            for key, cell in rows[row].items():
                if isinstance(cell, str) and len(cell.encode(errors="replace")) > limits.CELL_BYTES:
                    raise too_large(objects.where(row), f"the value of {key!r}")
        return found

    def _needed(self) -> list[str]:
        if self.request.only:
            return [key for name, key in self.names.items() if name in self.request.wanted]
        return list(self.kinds)

    def _learn(self, rows: Sequence[dict[str, Any]]) -> None:
        for row in rows:
            for key, value in row.items():
                self.kinds[key] = types.widened(self.kinds.get(key), value)
            header.check_width(len(self.kinds), self.origin)
        keys = list(self.kinds)
        positions = header.find_columns(keys, self.request.wanted, self.origin)
        names = {name: keys[index] for name, index in positions.items()}
        for name in self.request.wanted:
            if name in self.names and self.names[name] != names[name]:
                raise TallyError(
                    f"{self.origin} has both the keys {self.names[name]!r} and {names[name]!r}; "
                    "use one spelling"
                )
        self.names = names

    def _by_arrow(self, objects: Objects) -> dict[str, FileCells] | None:
        data = np.frombuffer(objects.data, np.uint8)
        if (data[objects.starts] != ord("{")).any() or (data[objects.ends - 1] != ord("}")).any():
            return None
        if self.request.only:  # Other keys will be passed over, so a wanted one must not hide among them.
            for name in self.request.wanted:
                if name not in self.names and _may_hold(objects.data, name):
                    return None
        kinds = {key: self.kinds[key] for key in self._needed()}
        return types.read(objects.data, len(objects), kinds, self.request.only, self.nested)


def _may_hold(data: bytes, name: str) -> bool:
    """Whether a key might be this name. Any but plain names have several spellings in JSON."""
    if not re.fullmatch(r"[\w .-]*", name, re.ASCII):
        return True
    return re.search(rb'"\s*%s\s*"\s*:' % re.escape(name.strip().encode()), data, re.IGNORECASE) is not None
