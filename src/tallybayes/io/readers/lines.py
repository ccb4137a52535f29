"""Reading plain lines, and fastText's lines with their `__label__` words."""

import re
from collections.abc import Iterator
from itertools import chain

from tallybayes._util import limits
from tallybayes.errors import notice, quote
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream, too_large_error

_LABEL = re.compile(r"__label__(?<![^ \t]__label__)([^ \t]+)[ \t]*")


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield a row for every line, even an empty one, so that the output lines up with the input."""
    done = 0
    for block in stream.text_blocks():
        lines = split_lines(block)
        batch = _make_batch(lines, part, request, done)
        if len(block) > limits.CELL_BYTES:
            for row, line in enumerate(lines):
                if len(line) > limits.CELL_BYTES // 4 and len(line.encode()) > limits.CELL_BYTES:
                    raise too_large_error(batch.where(row), "the line")
        done += batch.rows
        yield batch
    if not done:
        yield _make_batch([], part, request, 0)


def split_lines(block: bytes) -> list[str]:
    """Split a block into lines. A lone carriage return ends a line only if no line feed separates any."""
    text = block.decode()
    if "\r" in text:
        text = text.replace("\r\n", "\n")
        if text.find("\n", 0, -1) < 0:
            text = text.replace("\r", "\n")
    lines = text.split("\n")
    lines.pop()
    return lines


def _make_batch(lines: list[str], part: FilePart, request: Request, done: int) -> Batch:
    cells = {"text": lines}
    if part.format == "fasttext":
        from tallybayes.io import arrow

        labels = list(map(_LABEL.findall, lines))
        cells["text"] = [_LABEL.sub("", line).strip() for line in lines]
        if not done and (joined := [label for row in labels[:100] for label in row if "," in label]):
            notice(
                f"{part.name}: {quote(joined[0])} is read as one label, since only a space or a tab ends one"
            )
        flat = arrow.from_strings(list(chain.from_iterable(labels)))
        cells[request.label] = arrow.from_lists(arrow.compute_offsets(labels), flat)
    raw_rows = RawRows(part.format or "lines", list(cells.items()), lines=lines)
    return Batch(
        cells, len(lines), part.name, done, named=False, typed=False, raw_rows=raw_rows, from_file=True
    )
