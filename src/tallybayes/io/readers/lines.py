"""Plain lines, and fastText's lines with their `__label__` words."""

import re
from collections.abc import Iterator
from itertools import chain

from tallybayes._util import limits
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream, too_large

_LABEL = re.compile(r"__label__(?<![^ \t]__label__)([^ \t]+)[ \t]*")


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """One row for every line, empty ones too, so that output lines up with input."""
    done = 0
    for block in stream.blocks():
        lines = _split(block)
        batch = _batch(lines, source, request, done)
        if len(block) > limits.CELL_BYTES:
            for row, line in enumerate(lines):
                if len(line) > limits.CELL_BYTES // 4 and len(line.encode()) > limits.CELL_BYTES:
                    raise too_large(batch.where(row), "the line")
        done += batch.rows
        yield batch
    if not done:
        yield _batch([], source, request, 0)


def _split(block: bytes) -> list[str]:
    """A lone carriage return ends a line only in text that has no line feeds between its lines."""
    text = block.decode()
    if "\r" in text:
        text = text.replace("\r\n", "\n")
        if text.find("\n", 0, -1) < 0:
            text = text.replace("\r", "\n")
    lines = text.split("\n")
    lines.pop()
    return lines


def _batch(lines: list[str], source: FilePart, request: Request, done: int) -> Batch:
    cells = {"text": lines}
    if source.format == "fasttext":
        from tallybayes.io import arrow

        labels = list(map(_LABEL.findall, lines))
        cells["text"] = [_LABEL.sub("", line).strip() for line in lines]
        flat = arrow.from_strings(list(chain.from_iterable(labels)))
        cells[request.label] = arrow.from_lists(arrow.offsets_of(labels), flat)
    raw_rows = RawRows(source.format or "lines", list(cells.items()), lines=lines)
    return Batch(
        cells, len(lines), source.name, done, named=False, typed=False, raw_rows=raw_rows, from_file=True
    )
