"""Turning one MIME part into text: undoing its transfer encoding, its charset, and HTML or flowed lines."""

import re
from email.message import Message
from typing import cast

from tallybayes.io.readers.mail.charsets import decode_text

_TRANSFER_HEADER = "content-transfer-encoding"
_TRANSFER_ENCODINGS = {
    "base64": re.compile(r"base.?64", re.IGNORECASE),
    "quoted-printable": re.compile(r"quoted.?printable", re.IGNORECASE),
    "uuencode": re.compile(r"\buue", re.IGNORECASE),
}
_MISSING_SEMICOLON = re.compile(r"\A(\s*[\w.+-]+/[\w.+-]+)[\s,]+(?=[\w(])")
_FOOTER = re.compile(rb"\n(?=--|__)")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+(?=\r?\n)")
_META_CHARSET = re.compile(rb"<meta\s[^<>]{0,200}?charset\s*=\s*[\"']?(?!utf-16)([\w-]+)", re.IGNORECASE)
_META_BYTES = 4096


def mend_content_type(part: Message) -> None:
    """Put back the semicolon that is missing from a header such as `text/html charset=utf-8`."""
    mended, count = _MISSING_SEMICOLON.subn(r"\1; ", str(part.get("content-type", "")))
    if count:
        part.replace_header("content-type", mended)


def find_transfer_encoding(part: Message) -> str | None:
    """Return the standard name of the part's transfer encoding, however it is spelled, or None."""
    declared = str(part.get(_TRANSFER_HEADER, ""))
    return next((name for name, pattern in _TRANSFER_ENCODINGS.items() if pattern.search(declared)), None)


def decode_payload(part: Message, encoding: str | None) -> bytes:
    """Return the bytes of a part that holds no other parts, with that transfer encoding undone."""
    declared = part.get(_TRANSFER_HEADER)
    del part[_TRANSFER_HEADER]  # The library now gives the bytes as they were sent.
    data, footer = cast(bytes, part.get_payload(decode=True)), b""
    if declared is not None:
        part[_TRANSFER_HEADER] = str(declared)
    if encoding is None:
        return data
    if encoding == "quoted-printable":
        data = _PADDED_SOFT_BREAK.sub(b"=", data)
    elif encoding == "base64" and (found := _FOOTER.search(data)):  # A mailing list added it unencoded.
        data, footer = data[: found.start()], data[found.start() :]
    encoded = Message()
    encoded[_TRANSFER_HEADER] = encoding
    encoded.set_payload(data.decode("ascii", "surrogateescape"))
    return cast(bytes, encoded.get_payload(decode=True)) + footer


def extract_text(part: Message) -> str:
    """Return the text that a mail reader shows for a text part."""
    data, charset = decode_payload(part, find_transfer_encoding(part)), part.get_content_charset()
    if part.get_content_subtype() == "html":
        from tallybayes.io.readers.mail import markup

        if not charset and (declared := _META_CHARSET.search(data, 0, _META_BYTES)):
            charset = declared[1].decode()
        return markup.extract_text(decode_text(data, charset))
    text = decode_text(data, charset)
    if str(part.get_param("format")).lower() == "flowed":
        return _join_flowed(text, str(part.get_param("delsp")).lower() == "yes")
    return text


def _join_flowed(text: str, delete_space: bool) -> str:
    """Join the lines that RFC 3676 marks as wrapped by a space at their end.

    With `delete_space`, the space is only that mark, and a word may go on in the next line. Without it no
    word is split, so quoted lines are left as they are, with the `>` marks that models have counted.
    """
    pieces: list[str] = []
    open_depth = None
    for line in text.replace("\r\n", "\n").split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        is_signature = content == "-- "
        if depth == open_depth and not is_signature:
            pieces.append(content)
        else:
            pieces += ["\n", line if depth else content]
        is_wrapped = content.endswith(" ") and not is_signature and (delete_space or not depth)
        if is_wrapped and delete_space:
            pieces[-1] = pieces[-1][:-1]
        open_depth = depth if is_wrapped else None
    return "".join(pieces[1:])
