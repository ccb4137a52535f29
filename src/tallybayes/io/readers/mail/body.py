"""Choosing the parts of a message that are its own text, as a mail reader does."""

import email
from email.message import Message
from typing import cast

from tallybayes.io.readers.mail import parts

_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news")
_DATA_SUBTYPES = ("calendar", "directory", "rfc822-headers", "vcard", "x-vcalendar", "x-vcard")


def extract_body(message: Message) -> str:
    """Return the message's own text or, if that is blank, the text of its attachments."""
    for part in message.walk():
        parts.mend_content_type(part)
    text = _extract_text(message, with_attachments=False)
    return text if text.strip() else _extract_text(message, with_attachments=True)


def _extract_text(part: Message, with_attachments: bool) -> str:
    if not part.is_multipart():
        # A multipart with no parts has a wrong boundary, and its text is all in one piece.
        return parts.extract_text(part) if part.get_content_maintype() in ("text", "multipart") else ""
    children = _list_children(part)
    if part.get_content_type() == "multipart/related" and not with_attachments:
        start = str(part.get_param("start")).strip("<> ")
        roots = [child for child in children if str(child.get("content-id", "")).strip("<> ") == start]
        children = (roots or children)[:1]  # The others are what the root refers to, such as its images.
    elif part.get_content_maintype() == "multipart" and not with_attachments:
        children = [child for child in children if not _is_attachment(child, part)]
    if part.get_content_type() == "multipart/alternative":
        texts = (_extract_text(child, with_attachments) for child in sorted(children, key=_rank_alternative))
        return next(filter(str.strip, texts), "")
    return "\n".join(filter(None, (_extract_text(child, with_attachments) for child in children)))


def _list_children(part: Message) -> list[Message]:
    children = cast(list[Message], part.get_payload())
    encoding = parts.find_transfer_encoding(part) if part.get_content_type() in _MESSAGE_TYPES else None
    if encoding == "base64" and children and not children[0].keys():
        # The parser took the encoded message for the body of one that has no headers.
        return [email.message_from_bytes(parts.decode_payload(children[0], encoding))]
    return children


def _is_attachment(part: Message, parent: Message) -> bool:
    disposition = part.get_content_disposition()
    if disposition == "attachment" or part.get_content_subtype() in _DATA_SUBTYPES:
        return True
    if disposition == "inline":
        return False
    if part.get_content_maintype() == "message":
        return parent.get_content_subtype() != "digest"
    return part.get_content_subtype() == "html" and part.get_filename() is not None


def _rank_alternative(part: Message) -> int:
    """Order the versions of one text: plain text first, then HTML, and then any other."""
    types = {inner.get_content_type() for inner in part.walk()}
    return 1 if "text/html" in types else 0 if "text/plain" in types else 2
