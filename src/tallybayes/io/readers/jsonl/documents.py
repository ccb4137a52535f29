"""Telling JSON Lines from a JSON document, and rewriting a document as JSON Lines.

A document is an array, an object that holds the rows, or any JSON that is spread over several lines. It has
to be parsed whole, where JSON Lines is streamed.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes.errors import TallyError
from tallybayes.io.compression import split_extensions
from tallybayes.io.readers.request import Request
from tallybayes.io.stream import MAX_ROW_BYTES, Stream

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_FIRST_LINE = re.compile(rb"\s*+([^\n]*+)\s*+")
_MAY_BE_TABLE = re.compile(rb':\s*[\[{]|^\{\s*"\d+"')
_SPACE = re.compile(r"\s*")


def read_as_lines(stream: Stream, request: Request) -> Iterator[bytes]:
    """Yield blocks that have a row on each line."""
    blocks = stream.text_blocks()
    may_guess = split_extensions(stream.name)[0] not in (".jsonl", ".ndjson")
    if request.marks_bad_rows and not may_guess:  # A broken first row may look like the start of a document.
        yield from blocks
        return
    data = next(blocks, b"")
    match = _FIRST_LINE.match(data)
    assert match is not None
    line, is_alone = match[1].rstrip(), match.end() == len(data)
    if _starts_document(line, data[match.end() : match.end() + 1]):
        yield _rewrite(
            _parse_values(_read_whole(data, blocks, stream.name), stream.name), request, stream.name
        )
        return
    value = _parse_if_nested(line, stream.name) if is_alone else None
    if value is None:
        yield data
        yield from blocks
        return
    from tallybayes.io.readers.jsonl import shapes

    # Whether this line is the whole file shows only at the next block. A pipe that brings a row at a time
    # must be answered at once, so only what may be a table waits for that.
    is_table = shapes.holds_table(value, request, may_guess)
    if not is_table:
        yield data
    more = next((block for block in blocks if block.strip()), None)
    if more is not None:
        yield from chain([data, more] if is_table else [more], blocks)
    elif is_table:
        yield _rewrite([value], request, stream.name)
    elif may_guess:
        shapes.notice_inner_rows(value, request, stream.name)


def check_depth(text: bytes, where: str) -> None:
    """Refuse JSON that is nested too deeply to parse safely."""
    marks = np.frombuffer(_STRING.sub(b"", text), np.uint8) | 0x20  # This bit turns [ and ] into { and }.
    marks = marks[(marks == ord("{")) | (marks == ord("}"))]
    if np.cumsum(np.where(marks == ord("{"), 1, -1)).max(initial=0) > limits.JSON_DEPTH:
        raise TallyError(
            f"{where}: JSON is nested beyond the limit of {limits.JSON_DEPTH} levels; flatten it"
        )


def _starts_document(line: bytes, next_byte: bytes) -> bool:
    """Whether the first line opens an array, or an object that goes on in the next line."""
    if line.startswith(b"{"):
        return line.endswith((b"{", b"[", b":")) or next_byte in (b'"', b",", b"}", b"]") or _ends_item(line)
    return line.startswith(b"[")


def _ends_item(line: bytes) -> bool:
    """Whether a line ends with a comma inside a list or an object that it has opened."""
    marks = _STRING.sub(b"", line) if line.endswith(b",") else b""
    return marks.count(b"{") > marks.count(b"}")


def _parse_if_nested(line: bytes, origin: str) -> dict[str, Any] | None:
    """Return the object on this line, or None if a glance shows that it is no table."""
    if not _MAY_BE_TABLE.search(line):
        return None
    check_depth(line, f"{origin}, row 1")
    try:
        value = json.loads(line.decode())
    except ValueError:  # The reader of JSON Lines words this error.
        return None
    return value if isinstance(value, dict) else None


def _read_whole(first: bytes, blocks: Iterator[bytes], origin: str) -> bytes:
    data = bytearray(first)
    for block in blocks:
        data += block
        if len(data) > MAX_ROW_BYTES:
            fix = "`jq -c '.[]'` does"
            if first.lstrip().startswith(b"{"):
                fix = "`jq -c '.KEY[]'` does for a list under KEY, or `jq -c .` for a series of objects"
            raise TallyError(
                f"{origin} is a JSON array or indented JSON of over {MAX_ROW_BYTES // 2**20} MiB; "
                f"write one object a line, as {fix}"
            )
    return bytes(data)


def _parse_values(data: bytes, origin: str) -> list[Any]:
    """Parse one JSON value, or several that follow each other."""
    check_depth(data, origin)
    text, decoder, values, end = data.decode(), json.JSONDecoder(), [], 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = decoder.raw_decode(text, space.end())
            values.append(value)
    except ValueError as error:
        raise TallyError(f"{origin} is not valid JSON ({error}); correct it there") from error
    return values


def _rewrite(values: list[Any], request: Request, origin: str) -> bytes:
    from tallybayes.io.readers.jsonl import shapes

    rows = shapes.find_rows(values, request, origin)
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return text.encode(errors="backslashreplace")
