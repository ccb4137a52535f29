"""Decoding the text of mail, in bodies and in headers, by the charsets that it declares."""

import binascii
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

import webencodings

_ASCII_LABELS = ("us-ascii", "ascii", "ansi_x3.4-1968")
# Browsers read these encodings as supersets of the codecs that Python, or an older webencodings, gives them.
_SUPERSETS = {
    "big5": "big5hkscs",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "iso-2022-jp": "iso2022_jp_ext",
    "shift_jis": "cp932",
}
_ENCODED_WORDS = re.compile(r"(?:=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
_LANGUAGE = re.compile(r"(=\?[\w.:-]+)\*[\w-]*(?=\?[bBqQ]\?)")


def decode_text(data: bytes, charset: str | None) -> str:
    """Decode text as a browser does, or as UTF-8 if the charset is unknown or absent.

    Bytes that do not fit the charset become U+FFFD.
    """
    label = re.split(r"[\s,;(\"']", (charset or "").strip("\"' "))[0].lower()
    # Many programs call all that they send ASCII. A browser would garble their UTF-8 as Windows-1252.
    if not label or (label in _ASCII_LABELS and not data.decode(errors="ignore").isascii()):
        label = "utf-8"
    try:
        encoding = webencodings.lookup(label)
        if encoding is None or encoding.name == "replacement":  # Mail has some that the web bans, like UTF-7.
            text = data.decode(label, "replace")
        elif encoding.name in _SUPERSETS:
            text = data.decode(_SUPERSETS[encoding.name], "replace")
        else:
            text = webencodings.decode(data, encoding)[0]
    except (LookupError, ValueError):  # No charset has that name.
        return decode_text(data, None)
    return text.encode(errors="replace").decode()  # UTF-7 can encode a lone surrogate.


def extract_header(message: Message, name: str) -> str:
    """Return the text of the first header with this lower-case name, on one line."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    data = raw.encode("ascii", "surrogateescape")
    try:
        text = data.decode()
    except UnicodeDecodeError:  # Older programs write a header's raw bytes in the charset of the body.
        text = decode_text(data, _find_charset(message))
    return _ENCODED_WORDS.sub(_decode_words, re.sub(r"\r?\n[ \t]*", " ", text)).strip()


def _find_charset(message: Message) -> str | None:
    """Return the first charset that any part declares, if a header could be written in it."""
    try:
        charset = next(filter(None, message.get_charsets()), None)
    except (RecursionError, ValueError, TypeError):
        return None
    return None if charset and charset.startswith(("utf-16", "utf-32")) else charset


def _decode_words(match: re.Match[str]) -> str:
    """Decode a run of RFC 2047 encoded words, less their language tags. A malformed run is left as it is."""
    try:
        pieces = decode_header(_LANGUAGE.sub(r"\1", match[0]))
    except (HeaderParseError, binascii.Error):
        return match[0]
    return "".join(data if isinstance(data, str) else decode_text(data, charset) for data, charset in pieces)
