"""Passing one mail message through, with the answer in a header."""

import codecs
import re
from collections.abc import Iterator
from email.header import Header
from itertools import takewhile

from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io.batch import Batch
from tallybayes.io.format_value import escape_controls, format_json
from tallybayes.io.writers.output_columns import AddedColumns, round_floats, to_python

_NAME = "X-Tallybayes"
_OUR_FIELD = re.compile(rb"%b[ \t]*:" % _NAME.encode(), re.IGNORECASE)
_PLAIN = re.compile(r"[\w.+<>=/:@()'-][\w .+<>=/:@()'-]{0,199}", re.ASCII)
_FOLDED = (b" ", b"\t")
_LINE_CHARACTERS = 200  # A line may have 998, and a recipe is simpler if the usual header has just one.


class MessageEncoder:
    """Copies a message byte for byte, but for any `X-Tallybayes` header, in place of which it puts ours."""

    def __init__(self, terminal: bool) -> None:
        self.terminal = terminal
        self._n_messages = 0

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        if batch.raw_rows is None or batch.format != "eml":
            raise TallyError(
                f"the output format eml passes one message through, but {batch.origin} is read as "
                f"{batch.format}; give --format eml if it is a message"
            )
        self._n_messages += batch.rows
        if self._n_messages > 1:
            raise TallyError("the output format eml holds one message; for several, name a folder: -o OUT/")
        for message in batch.raw_rows.messages or [] if keep is None or keep.all() else []:
            data = _replace_header(message, _write_header(added))
            if self.terminal:
                lines = (escape_controls(line.decode(errors="replace")) for line in data.splitlines())
                data = "".join(f"{line}\n" for line in lines).encode()
            yield data


def _write_header(added: AddedColumns) -> str:
    """Write the predicted label, and then the other columns as `; name=value`."""
    text = f"{_NAME}:"
    for index, (name, column) in enumerate(added.items()):
        [cell] = to_python(round_floats(column))
        items = [_write_value(item) for item in (cell if isinstance(cell, list) else [cell])] or [""]
        items[0] = f"{_write_value(name)}={items[0]}" if index else items[0]
        for place, item in enumerate(items):
            text += "," if place else ";" if index else ""
            is_full = index + place and len(text.rpartition("\n")[2] + item) > _LINE_CHARACTERS
            text += f"\n {item}" if is_full else f" {item}"
    return text


def _write_value(value: object) -> str:
    """Write anything but a plain word or number as encoded words, which cannot end a value or a line."""
    if not isinstance(value, str):
        return format_json(value)
    if not value or _PLAIN.fullmatch(value):
        return value
    return Header(escape_controls(value), "utf-8").encode()


def _replace_header(message: bytes, header: str) -> bytes:
    """Put the header first, but after an mbox's `From ` line, and any line that it would take as its own."""
    mark = codecs.BOM_UTF8 if message.startswith(codecs.BOM_UTF8) else b""
    lines = message.removeprefix(mark).splitlines(keepends=True)
    start = int(bool(lines) and lines[0].startswith(b"From "))
    start += len(list(takewhile(lambda line: line.startswith(_FOLDED), lines[start:])))
    if start and not lines[start - 1].endswith(b"\n"):
        start = 0
    newline = b"\r\n" if b"".join(lines[start : start + 1]).endswith(b"\r\n") else b"\n"
    kept, is_ours = [mark, *lines[:start], f"{header}\n".encode().replace(b"\n", newline)], False
    for index in range(start, len(lines)):
        line = lines[index]
        # Where lines end in a line feed, procmail does not take a lone carriage return for an empty line.
        if line in (b"\n", newline) and kept[-1].endswith(b"\n"):
            return b"".join([*kept, *lines[index:]])
        is_ours = is_ours if line.startswith(_FOLDED) else bool(_OUR_FIELD.match(line))
        if not is_ours:
            kept.append(line)
        elif line.endswith(b"\n") and kept[-1].endswith(b"\r"):
            kept.append(b"\n")
    return b"".join(kept)
