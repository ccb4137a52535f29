"""Mail: each message as its subject, its sender and its decoded body."""

import binascii
import email
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from tallybayes._util import limits
from tallybayes.errors import TallyError
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.detect import ENVELOPE
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import ROW_BYTES, Stream, too_large

_BOUNDARY = re.compile(b"\n(?=" + ENVELOPE + b")")
_ESCAPED = re.compile(rb"\n>(>*From )")
_ENCODED_WORDS = re.compile(r"(?:=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
_BOM = b"\xef\xbb\xbf"


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """The messages of an mbox, or the one message of an `.eml` file."""
    if source.format == "eml":
        yield batch_of([whole(stream)], "eml", source.name, 0)
        return
    done, rest = 0, b""
    for block in iter(stream.read, b""):
        data = rest + block
        if not done:
            data = data.removeprefix(_BOM).lstrip()
            if not b"From ".startswith(data[:5]):
                raise TallyError(
                    f'{source.name} is not an mbox, which starts with "From "; '
                    "for one message use --format eml"
                )
        ends = [match.end() for match in _BOUNDARY.finditer(data)]
        if ends:
            messages = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
            yield batch_of(messages, "mbox", source.name, done)
            done += len(ends)
        rest = data[ends[-1] :] if ends else data
        if len(rest) > ROW_BYTES:
            raise too_large(f"{source.name}, row {done + 1}", "the message", ROW_BYTES)
    if rest and not rest.endswith((b"\n\n", b"\n\r\n")):  # So that another mbox can follow it.
        rest += b"\n" if rest.endswith(b"\n") else b"\n\n"
    yield batch_of([rest] if rest else [], "mbox", source.name, done)


def whole(stream: Stream) -> bytes:
    """All of a file that holds one message."""
    data = b""
    for block in iter(stream.read, b""):
        data += block
        if len(data) > ROW_BYTES:
            raise too_large(stream.name, "the message", ROW_BYTES)
    return data


def batch_of(messages: list[bytes], format: str, origin: str, first_row: int) -> Batch:
    """A row for each message."""
    rows = [_fields(_ESCAPED.sub(rb"\n\1", data) if format == "mbox" else data) for data in messages]
    cells = {name: [row[at] for row in rows] for at, name in enumerate(("subject", "sender", "body"))}
    raw_rows = RawRows(format, list(cells.items()), messages=messages)
    batch = Batch(cells, len(rows), origin, first_row, typed=False, raw_rows=raw_rows, from_file=True)
    for row, texts in enumerate(rows):
        if any(
            len(text) > limits.CELL_BYTES // 4 and len(text.encode()) > limits.CELL_BYTES for text in texts
        ):
            raise too_large(batch.where(row), "the message's text")
    return batch


def enveloped(message: bytes) -> bytes:
    """One message as an mbox holds it."""
    if not re.match(ENVELOPE, message):
        message = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n" + message.removeprefix(_BOM)
    message = re.sub(rb"\n(>*From )", rb"\n>\1", message)
    return message + (b"\n" if message.endswith(b"\n") else b"\n\n")


def _fields(data: bytes) -> tuple[str, str, str]:
    data = data.removeprefix(_BOM).lstrip(b"\r\n")
    try:
        message = email.message_from_bytes(data)
        body = _body(message)
    except (RecursionError, ValueError, TypeError, LookupError):  # Its structure is broken, but it has words.
        from email.parser import BytesHeaderParser

        message = BytesHeaderParser().parsebytes(data)
        body = _decoded(re.split(rb"\n\r?\n", data, maxsplit=1)[-1])
    return _header(message, "subject"), _header(message, "from"), body.replace("\r\n", "\n").strip()


def _decoded(data: bytes, charset: str | None = None) -> str:
    """Text in the charset that it declares, UTF-8 for ASCII or none. Bytes that do not fit become U+FFFD."""
    try:
        text = data.decode(charset if charset and charset != "us-ascii" else "utf-8", "replace")
    except (LookupError, ValueError):  # No charset has that name.
        return _decoded(data)
    return text.encode(errors="replace").decode()  # UTF-7 can spell a lone surrogate.


def _header(message: Message, name: str) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    text = _decoded(raw.encode("ascii", "surrogateescape"))
    return _ENCODED_WORDS.sub(_words, re.sub(r"\r?\n[ \t]*", " ", text)).strip()


def _words(match: re.Match[str]) -> str:
    try:
        pieces = decode_header(match[0])
    except (HeaderParseError, binascii.Error):
        return match[0]
    return "".join(data if isinstance(data, str) else _decoded(data, charset) for data, charset in pieces)


def _body(message: Message) -> str:
    """The plain parts; if they are blank, the text of the HTML parts."""
    plain: list[tuple[bool, str]] = []
    pages: list[tuple[bool, str]] = []
    for part in message.walk():
        # A multipart with no parts has a wrong boundary, and its text is all in one piece.
        if not part.is_multipart() and part.get_content_maintype() in ("text", "multipart"):
            data = part.get_payload(decode=True)
            attached = part is not message and part.get_content_disposition() == "attachment"
            if isinstance(data, bytes):
                entry = attached, _decoded(data, part.get_content_charset())
                (pages if part.get_content_subtype() == "html" else plain).append(entry)
    for attachments in (False, True):
        body = "\n".join(text for attached, text in plain if attached == attachments)
        markup = [text for attached, text in pages if attached == attachments]
        if markup and not body.strip():
            from tallybayes.io.readers.mail.markup import text_of

            body = "\n".join(map(text_of, markup))
        if body.strip():
            return body
    return ""
