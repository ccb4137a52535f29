"""Showing a user's text as it was written, with each token shaded by what it adds to a margin."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats, Ints
from tallybayes.io.format_value import escape_controls

FOR_COLOUR, AGAINST_COLOUR = (47, 129, 247), (240, 122, 26)
"""Blue and orange, which colour-blind readers can tell apart."""

# A letter for each of the tokeniser's categories of character: space, ignored, mark, letter and single.
_CATEGORY_LETTERS = b" imls"
_TOKEN = re.compile(rb"[lm][lmi]*|s[mi]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_BREAK_OR_TAB = re.compile(r"(\r?\n|\t)")
_FAINTEST = 0.06  # A token with less than this share of the largest contribution is not shaded.


@dataclass(frozen=True, eq=False)
class TokenAttribution:
    """One text cell, and what each of its tokens adds. Pickles of explanations hold these field names."""

    column: str
    text: bytes
    shares: Floats
    """Each token's own contribution, and half of that of each pair that it is in."""


@dataclass(frozen=True)
class Span:
    text: str
    shade: float = 0.0
    """From −1, which is most against the label, to 1, which is most for it."""


def highlight(attributions: Sequence[TokenAttribution], most_characters: int) -> list[tuple[str, list[Span]]]:
    """Return the column's name and the spans of each text that has tokens, all shaded on one scale.

    Of a long text, only the stretch that weighs most is kept.
    """
    largest = max((float(abs(text.shares).max(initial=0)) for text in attributions), default=0.0)
    return [
        (text.column, _to_spans(text, largest, most_characters)) for text in attributions if len(text.shares)
    ]


def to_shade(value: float, largest: float) -> float:
    return value / largest if abs(value) > _FAINTEST * largest else 0.0


def locate_tokens(text: str) -> Ints:
    """Return where each token starts and ends, by the tokeniser's own table of characters."""
    range_starts, letters = _character_ranges()
    code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    categories = letters[np.searchsorted(range_starts, code_points, "right") - 1].tobytes()
    return np.array([match.span() for match in _TOKEN.finditer(categories)], np.int64).reshape(-1, 2)


def to_plain_text(text: str) -> str:
    """Keep a text's lines and tabs, and write every other control character as its escape."""
    parts = _LINE_BREAK_OR_TAB.split(_SURROGATE.sub("\ufffd", text))
    return "".join(part[-1] if index % 2 else escape_controls(part) for index, part in enumerate(parts))


def escape_html(text: str) -> str:
    """Each `$` is set apart, or a notebook would typeset what lies between two of them as mathematics."""
    return html.escape(to_plain_text(text)).replace("$", "<span>$</span>")


def spans_to_html(spans: Iterable[Span]) -> str:
    """Make HTML that needs no style sheet. What speaks against is underlined, for those who see no colour."""

    def mark(span: Span) -> str:
        colour = ",".join(map(str, FOR_COLOUR if span.shade > 0 else AGAINST_COLOUR))
        style = (
            f"background:rgba({colour},{0.06 + 0.5 * abs(span.shade):.2f});color:inherit;border-radius:3px"
        )
        underline = f";text-decoration:underline rgb({colour})" if span.shade < 0 else ""
        return f'<mark style="{style}{underline}">{escape_html(span.text)}</mark>'

    return "".join(mark(span) if span.shade else escape_html(span.text) for span in spans)


@cache
def _character_ranges() -> tuple[Ints, Ints]:
    starts, categories, _ = np.array(_native.unicode_table()[0]).T
    return starts, np.frombuffer(_CATEGORY_LETTERS, np.int8)[categories]


def _to_spans(attribution: TokenAttribution, largest: float, most_characters: int) -> list[Span]:
    text = attribution.text.decode(errors="surrogateescape")  # Stray bytes then separate tokens, as they did.
    starts, ends = locate_tokens(text).T
    low, high = 0, len(text)
    if len(text) > most_characters:
        low, high = _find_heaviest(starts, ends, attribution.shares, most_characters)
    shown = (starts >= low) & (starts < high)
    spans, position = [Span("… " if low > starts[0] else "")], low
    for start, end, share in zip(starts[shown], ends[shown], attribution.shares[shown].tolist(), strict=True):
        spans += [Span(text[position:start]), Span(text[start : min(end, high)], to_shade(share, largest))]
        position = end
    spans += [Span(text[position:high]), Span(" …" if high < ends[-1] else "")]
    return [span for span in spans if span.text]


def _find_heaviest(starts: Ints, ends: Ints, shares: Floats, most_characters: int) -> tuple[int, int]:
    """Return the stretch whose tokens weigh most. It cuts a token only if that alone is too long."""
    stops = np.maximum(np.searchsorted(ends, starts + most_characters, "right"), np.arange(len(starts)) + 1)
    sums = np.append(0, np.cumsum(shares**2))
    first = int((sums[stops] - sums[:-1]).argmax())
    return int(starts[first]), int(min(ends[stops[first] - 1], starts[first] + most_characters))
