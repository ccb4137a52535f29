"""Extracting the text of an HTML message."""

import re
from html.parser import HTMLParser

_INLINE = {"a", "b", "big", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u"}
_HIDDEN = ("script", "style")


class _TextCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.shown = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self.shown = tag not in _HIDDEN

    def handle_endtag(self, tag: str) -> None:
        self.shown = True
        if tag not in _INLINE:
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self.shown:
            self.pieces.append(data)


def extract_text(page: str) -> str:
    """Return the visible text.

    Comments and inline tags do not split a word, so `V<!-- -->i<b>p</b>` is `Vip`.
    """
    parser = _TextCollector()
    # The parser raises on most `<![` sections, so those are broken up. It is never closed, because that
    # takes quadratic time on tags that never end, which a browser drops too. A final tag flushes its text.
    try:
        parser.feed(page.replace("<![", "<! [") + "<br>")
    except ValueError:  # A character reference has thousands of digits.
        return page
    lines = (" ".join(line.split()) for line in re.split(r"[\r\n]+", "".join(parser.pieces)))
    return "\n".join(filter(None, lines))
