"""Reading mail. Each message becomes a row with its subject, its sender and its decoded body."""

import codecs
import email
import re
from collections.abc import Iterator

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.mail import mbox
from tallybayes.io.readers.mail.body import extract_body
from tallybayes.io.readers.mail.charsets import decode_text, extract_header
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import MAX_ROW_BYTES, Stream, too_large_error

_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\n(?=[!-9;-~]+:)")
_OUTLOOK_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"!BDN")


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield the messages of an mbox, or the one message of an `.eml` file."""
    if part.format == "eml":
        yield parse_messages([read_message(stream)], "eml", part.name, 0)
        return
    done = 0
    for messages in mbox.split_messages(stream, part.name):
        yield parse_messages(messages, "mbox", part.name, done)
        done += len(messages)


def read_message(stream: Stream) -> bytes:
    """Read all of a file that holds one message."""
    data = b""
    for block in iter(stream.read, b""):
        data += block
        if len(data) > MAX_ROW_BYTES:
            raise too_large_error(stream.name, "the message", MAX_ROW_BYTES)
    if data.startswith(_OUTLOOK_SIGNATURES):
        raise TallyError(f"{stream.name} is in a format of Outlook's own; save the mail as .eml or mbox")
    if mbox.has_several_messages(data):
        notice(
            f"{stream.name} is read as one message, but looks like an mbox of several; "
            "give --format mbox if it is (format= in Python)"
        )
    if length := _APPLE_LENGTH.match(data):  # An .emlx file has a length, the message, and Apple's notes.
        return data[length.end() : length.end() + int(length[1])]
    return data


def parse_messages(messages: list[bytes], format: str, origin: str, first_row: int) -> Batch:
    """Make a batch with a row for each message."""
    rows = [_parse_message(mbox.unescape(data) if format == "mbox" else data) for data in messages]
    cells = {name: [row[at] for row in rows] for at, name in enumerate(("subject", "sender", "body"))}
    raw_rows = RawRows(format, list(cells.items()), messages=messages)
    batch = Batch(cells, len(rows), origin, first_row, typed=False, raw_rows=raw_rows, from_file=True)
    for row, texts in enumerate(rows):
        if any(
            len(text) > limits.CELL_BYTES // 4 and len(text.encode()) > limits.CELL_BYTES for text in texts
        ):
            raise too_large_error(batch.where(row), "the message's text")
    if any("\ufffd" in text for texts in rows for text in texts):
        notice(f"{origin}: some bytes do not fit the charset that their message declares, and are read as �")
    return batch


def _parse_message(data: bytes) -> tuple[str, str, str]:
    """Return a message's subject, sender and body."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    try:
        message = email.message_from_bytes(data)
        body = extract_body(message)
    except (RecursionError, ValueError, TypeError, LookupError):
        # The message's structure is broken, but its words can still be used.
        from email.parser import BytesHeaderParser

        message = BytesHeaderParser().parsebytes(data)
        body = decode_text(re.split(rb"\n\r?\n", data, maxsplit=1)[-1], None)
    return (
        extract_header(message, "subject"),
        extract_header(message, "from"),
        body.replace("\r\n", "\n").strip(),
    )
