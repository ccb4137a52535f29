"""The text of an HTML message."""

import re
from html.parser import HTMLParser

_INLINE = {"a", "b", "big", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u"}
_UNSHOWN = ("script", "style")


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.shown = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self.shown = tag not in _UNSHOWN

    def handle_endtag(self, tag: str) -> None:
        self.shown = True
        if tag not in _INLINE:
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self.shown:
            self.pieces.append(data)


def text_of(page: str) -> str:
    """What a reader sees. Comments and inline tags do not split a word: `V<!-- -->i<b>p</b>` is `Vip`."""
    parser = _Text()
    # The parser raises on most `<![` sections. It is not closed, since that takes quadratic time on tags
    # that never end; a browser drops those too. The last tag makes it hand over the text before.
    try:
        parser.feed(page.replace("<![", "<! [") + "<br>")
    except ValueError:  # A character reference of thousands of digits.
        return page
    lines = (" ".join(line.split()) for line in re.split(r"[\r\n]+", "".join(parser.pieces)))
    return "\n".join(filter(None, lines))
