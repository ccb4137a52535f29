"""Reading the files of a folder that are one row each: texts, or messages."""

import os
import re
from collections.abc import Iterator

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io import detect, sizes, unsupported
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, escape_name
from tallybayes.io.stream import Storage, Stream, too_large_error

_JSON_ROWS = re.compile(rb'\{[^\n]*\}\r?\n\{|\[\s*\{\s*"')


def read(part: FilePart, encoding: str, storage: Storage) -> Iterator[tuple[Batch, int]]:
    """Yield batches of a group of files, each with the number of bytes read so far."""
    assert part.path is not None and part.files is not None
    contents: list[bytes] = []
    size = done = start = 0
    for end, file in enumerate(part.files, 1):
        with storage.open(os.path.join(part.path, file), os.path.join(part.name, file), encoding) as stream:
            contents.append(_read_file(stream, part))
            done += stream.bytes_read
        if end == 1 and not part.first_row and file.endswith(".json") and _JSON_ROWS.match(contents[0]):
            notice(
                f"{part.name}: each .json file is read as one text, but {escape_name(file)} seems to hold "
                "rows; to read those, give --format jsonl (format= in Python)"
            )
        size += len(contents[-1])
        if size >= sizes.BLOCK_BYTES and end < len(part.files):
            yield _make_batch(contents, part, start), done
            contents, size, start = [], 0, end
    yield _make_batch(contents, part, start), done


def _read_file(stream: Stream, part: FilePart) -> bytes:
    if format := detect.format_from_signature(stream):
        unsupported.refuse_by_extension(stream.name)
        raise TallyError(
            f"{stream.name} is not a text but a {format} file; end its name with .{format}, or remove it"
        )
    if part.format == "eml":
        from tallybayes.io.readers import mail

        return mail.read_message(stream)
    data = b""
    for block in stream.text_blocks():
        data += block
        if len(data) > limits.CELL_BYTES + 1:
            raise too_large_error(stream.name, "the file")
    return data.rstrip(b"\r\n")


def _make_batch(contents: list[bytes], part: FilePart, start: int) -> Batch:
    first_row = part.first_row + start
    if part.format == "eml":
        from tallybayes.io.readers import mail

        batch = mail.parse_messages(contents, "eml", part.name, first_row)
    else:
        texts = [data.decode() for data in contents]
        raw_rows = RawRows("folder", [("text", texts)])
        batch = Batch(
            {"text": texts},
            len(texts),
            part.name,
            first_row,
            named=False,
            typed=False,
            raw_rows=raw_rows,
            from_file=True,
        )
    files = (part.files or ())[start : start + batch.rows]
    assert batch.raw_rows is not None and batch.raw_rows.fields is not None
    batch.raw_rows.fields.insert(0, ("path", [escape_name(os.path.join(part.name, file)) for file in files]))
    return batch
