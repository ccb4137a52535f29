"""The mbox format: messages end to end, each after an envelope line that starts with `From `."""

import codecs
import re
from collections.abc import Iterator

from tallybayes.errors import TallyError, count_of, notice
from tallybayes.io.stream import MAX_ROW_BYTES, Stream, too_large_error

# A line of a body that starts with "From " should be escaped, but some programs leave it as it is. So an
# envelope must look like one, or come before headers.
_ENVELOPE = re.compile(
    rb"""From[ ](?:
        (?:-?[ \t]*|[^\r\n]*[ ]\d\d?[ ]\d\d:\d\d(?::\d\d)?[ ](?:[-+\w]+[ ])?\d{4}[^\r\n]*+)\r?\n
        | (?:(?=[^\r\n]*\d:\d\d)[^\r\n]*+|\S+[ \t]*)\r?\n(?=>?[!-9;-~]+:|>From[ ])
        | [^\r\n]*+\r?\n
          (?=(?i:from|to|subject|date|received|return-path|delivered-to|message-id|mime-version
            |(?:x|content)-[\w-]+):)
    )""",
    re.VERBOSE,
)
_BOUNDARY = re.compile(rb"\n(?=" + _ENVELOPE.pattern + b")", re.VERBOSE)
_ESCAPED = re.compile(rb"\n>(>*From )")
_DELETED = re.compile(rb"\nX-Mozilla-Status: [0-9a-f]{3}[89a-f]\r?\n", re.IGNORECASE)
_STATUS_BYTES = 512  # Thunderbird writes its own headers first.


def split_messages(stream: Stream, name: str) -> Iterator[list[bytes]]:
    """Yield the messages, with their envelopes, some at a time. The last list may be empty."""
    unescaped = deleted = 0
    for messages in _split_blocks(stream, name):
        unescaped += sum(message.count(b"\nFrom ") for message in messages)
        deleted += sum(_DELETED.search(message, 0, _STATUS_BYTES) is not None for message in messages)
        yield messages
    if unescaped:
        notice(
            f'{name}: read {count_of(unescaped, "line")} starting with "From " as text, and not as the start '
            "of a message, since no headers follow"
        )
    if deleted:
        notice(
            f"{name}: read {count_of(deleted, 'message')} that Thunderbird has marked as deleted or moved; "
            "to leave those out, compact the folder in Thunderbird"
        )


def _split_blocks(stream: Stream, name: str) -> Iterator[list[bytes]]:
    done, rest = 0, b""
    for block in iter(stream.read, b""):
        data = rest + block
        if not done:
            data = data.removeprefix(codecs.BOM_UTF8).lstrip()
            if not b"From ".startswith(data[:5]):
                raise TallyError(
                    f'{name} is not an mbox, which starts with "From "; '
                    "for one message use --format eml (format= in Python)"
                )
        ends = [match.end() for match in _BOUNDARY.finditer(data)]
        if ends:
            yield [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
            done += len(ends)
        rest = data[ends[-1] :] if ends else data
        if len(rest) > MAX_ROW_BYTES:
            raise too_large_error(f"{name}, row {done + 1}", "the message", MAX_ROW_BYTES)
    if rest and not rest.endswith((b"\n\n", b"\n\r\n")):  # End it with a blank line, so that more can follow.
        rest += b"\n" if rest.endswith(b"\n") else b"\n\n"
    yield [rest] if rest else []


def starts_with_envelope(data: bytes) -> bool:
    """Whether these bytes start as an mbox does."""
    return _ENVELOPE.match(data) is not None


def has_several_messages(data: bytes) -> bool:
    """Whether these bytes are an mbox with more than one message."""
    return data.startswith(b"From ") and _BOUNDARY.search(data) is not None


def unescape(message: bytes) -> bytes:
    """Remove the `>` that an mbox puts before a line that starts with `From `."""
    return _ESCAPED.sub(rb"\n\1", message)


def add_envelope(message: bytes) -> bytes:
    """Format one message for an mbox: an envelope line first, and any `From ` lines escaped."""
    if not _ENVELOPE.match(message):
        message = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n" + message.removeprefix(codecs.BOM_UTF8)
    message = re.sub(rb"\n(>*From )", rb"\n>\1", message)
    return message + (b"\n" if message.endswith(b"\n") else b"\n\n")
