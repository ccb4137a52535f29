"""Decoding the text of mail, in bodies and in headers, by the charsets that it declares."""

import binascii
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

import webencodings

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
    """Decode text as a browser does, or as UTF-8 if the charset is `us-ascii`, unknown or absent.

    Bytes that do not fit the charset become U+FFFD.
    """
    label = re.split(r"[\s,;(\"']", (charset or "").strip("\"' "))[0].lower()
    if not label or label == "us-ascii":  # That is mail's default, so it says no more than an absent charset.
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
    text = raw.encode("ascii", "surrogateescape").decode(errors="replace")  # RFC 6532 says UTF-8.
    return _ENCODED_WORDS.sub(_decode_words, re.sub(r"\r?\n[ \t]*", " ", text)).strip()


def _decode_words(match: re.Match[str]) -> str:
    """Decode a run of RFC 2047 encoded words, less their language tags. A malformed run is left as it is."""
    try:
        pieces = decode_header(_LANGUAGE.sub(r"\1", match[0]))
    except (HeaderParseError, binascii.Error):
        return match[0]
    return "".join(data if isinstance(data, str) else decode_text(data, charset) for data, charset in pieces)
