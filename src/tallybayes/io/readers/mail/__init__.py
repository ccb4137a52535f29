"""Reading mail. Each message becomes a row with its subject, its sender and its decoded body."""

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
from tallybayes.io.stream import MAX_ROW_BYTES, Stream, too_large_error

_BOUNDARY = re.compile(b"\n(?=" + ENVELOPE + b")")
_ESCAPED = re.compile(rb"\n>(>*From )")
_ENCODED_WORDS = re.compile(r"(?:=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
_BOM = b"\xef\xbb\xbf"


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield the messages of an mbox, or the one message of an `.eml` file."""
    if part.format == "eml":
        yield parse_messages([read_message(stream)], "eml", part.name, 0)
        return
    done, rest = 0, b""
    for block in iter(stream.read, b""):
        data = rest + block
        if not done:
            data = data.removeprefix(_BOM).lstrip()
            if not b"From ".startswith(data[:5]):
                raise TallyError(
                    f'{part.name} is not an mbox, which starts with "From "; '
                    "for one message use --format eml (format= in Python)"
                )
        ends = [match.end() for match in _BOUNDARY.finditer(data)]
        if ends:
            messages = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
            yield parse_messages(messages, "mbox", part.name, done)
            done += len(ends)
        rest = data[ends[-1] :] if ends else data
        if len(rest) > MAX_ROW_BYTES:
            raise too_large_error(f"{part.name}, row {done + 1}", "the message", MAX_ROW_BYTES)
    if rest and not rest.endswith((b"\n\n", b"\n\r\n")):  # End it with a blank line, so that more can follow.
        rest += b"\n" if rest.endswith(b"\n") else b"\n\n"
    yield parse_messages([rest] if rest else [], "mbox", part.name, done)


def read_message(stream: Stream) -> bytes:
    """Read all of a file that holds one message."""
    data = b""
    for block in iter(stream.read, b""):
        data += block
        if len(data) > MAX_ROW_BYTES:
            raise too_large_error(stream.name, "the message", MAX_ROW_BYTES)
    return data


def parse_messages(messages: list[bytes], format: str, origin: str, first_row: int) -> Batch:
    """Make a batch with a row for each message."""
    rows = [_parse_message(_ESCAPED.sub(rb"\n\1", data) if format == "mbox" else data) for data in messages]
    cells = {name: [row[at] for row in rows] for at, name in enumerate(("subject", "sender", "body"))}
    raw_rows = RawRows(format, list(cells.items()), messages=messages)
    batch = Batch(cells, len(rows), origin, first_row, typed=False, raw_rows=raw_rows, from_file=True)
    for row, texts in enumerate(rows):
        if any(
            len(text) > limits.CELL_BYTES // 4 and len(text.encode()) > limits.CELL_BYTES for text in texts
        ):
            raise too_large_error(batch.where(row), "the message's text")
    return batch


def add_envelope(message: bytes) -> bytes:
    """Format one message for an mbox: an envelope line first, and any `From ` lines escaped."""
    if not re.match(ENVELOPE, message):
        message = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n" + message.removeprefix(_BOM)
    message = re.sub(rb"\n(>*From )", rb"\n>\1", message)
    return message + (b"\n" if message.endswith(b"\n") else b"\n\n")


def _parse_message(data: bytes) -> tuple[str, str, str]:
    """Return a message's subject, sender and body."""
    data = data.removeprefix(_BOM).lstrip(b"\r\n")
    try:
        message = email.message_from_bytes(data)
        body = _extract_body(message)
    except (RecursionError, ValueError, TypeError, LookupError):
        # The message's structure is broken, but its words can still be used.
        from email.parser import BytesHeaderParser

        message = BytesHeaderParser().parsebytes(data)
        body = _decode(re.split(rb"\n\r?\n", data, maxsplit=1)[-1])
    return (
        _extract_header(message, "subject"),
        _extract_header(message, "from"),
        body.replace("\r\n", "\n").strip(),
    )


def _decode(data: bytes, charset: str | None = None) -> str:
    """Decode text in its declared charset, or as UTF-8 if that is ASCII, unknown or absent.

    Bytes that do not fit the charset become U+FFFD.
    """
    try:
        text = data.decode(charset if charset and charset != "us-ascii" else "utf-8", "replace")
    except (LookupError, ValueError):  # No charset has that name.
        return _decode(data)
    return text.encode(errors="replace").decode()  # UTF-7 can encode a lone surrogate.


def _extract_header(message: Message, name: str) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    text = _decode(raw.encode("ascii", "surrogateescape"))
    return _ENCODED_WORDS.sub(_decode_words, re.sub(r"\r?\n[ \t]*", " ", text)).strip()


def _decode_words(match: re.Match[str]) -> str:
    """Decode a run of RFC 2047 encoded words. A malformed run is left as it is."""
    try:
        pieces = decode_header(match[0])
    except (HeaderParseError, binascii.Error):
        return match[0]
    return "".join(data if isinstance(data, str) else _decode(data, charset) for data, charset in pieces)


def _extract_body(message: Message) -> str:
    """Return the text of the plain parts or, if they are blank, of the HTML parts.

    Attachments are used only if the message has no other text.
    """
    text_parts: list[tuple[bool, str]] = []
    html_parts: list[tuple[bool, str]] = []
    for part in message.walk():
        # A multipart with no parts has a wrong boundary, and its text is all in one piece.
        if not part.is_multipart() and part.get_content_maintype() in ("text", "multipart"):
            data = part.get_payload(decode=True)
            attached = part is not message and part.get_content_disposition() == "attachment"
            if isinstance(data, bytes):
                entry = attached, _decode(data, part.get_content_charset())
                (html_parts if part.get_content_subtype() == "html" else text_parts).append(entry)
    for attachments in (False, True):
        body = "\n".join(text for attached, text in text_parts if attached == attachments)
        markup = [text for attached, text in html_parts if attached == attachments]
        if markup and not body.strip():
            from tallybayes.io.readers.mail.markup import extract_text

            body = "\n".join(map(extract_text, markup))
        if body.strip():
            return body
    return ""
