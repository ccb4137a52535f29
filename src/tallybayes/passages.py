"""A user's text as it was written, with each token shaded by what it adds to a margin."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats, Ints
from tallybayes.io.format_value import escape_controls

FOR, AGAINST = (47, 129, 247), (240, 122, 26)  # Blue and orange, which colour-blind readers can tell apart.

_KINDS = b" imls"  # In the tokeniser's order: space, ignored, mark, letter, single.
_TOKEN = re.compile(rb"[lm][lmi]*|s[mi]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LAYOUT = re.compile(r"(\r?\n|\t)")
_FAINTEST = 0.06


@dataclass(frozen=True, eq=False)
class Passage:
    """One text cell, and what each of its tokens adds, with half of each pair that it is in."""

    column: str
    text: bytes
    shares: Floats


@dataclass(frozen=True)
class Piece:
    text: str
    shade: float = 0.0
    """From −1, most against, to 1, most for."""


def spans(text: str) -> Ints:
    """Where each token starts and ends, by the tokeniser's own table of characters."""
    firsts, kinds = _ranges()
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    pattern = kinds[np.searchsorted(firsts, points, "right") - 1].tobytes()
    return np.array([match.span() for match in _TOKEN.finditer(pattern)], np.int64).reshape(-1, 2)


def shaded(passages: Sequence[Passage], most: int) -> list[tuple[str, list[Piece]]]:
    """Each passage that has tokens, in pieces. Of a long one, the `most` characters that weigh most."""
    largest = max((float(abs(passage.shares).max(initial=0)) for passage in passages), default=0.0)
    return [(passage.column, _pieces(passage, largest, most)) for passage in passages if len(passage.shares)]


def shade(value: float, largest: float) -> float:
    return value / largest if abs(value) > _FAINTEST * largest else 0.0


def as_plain_text(text: str) -> str:
    """Text that keeps its lines and tabs, with every other control character spelled out."""
    parts = _LAYOUT.split(_SURROGATE.sub("\ufffd", text))
    return "".join(part[-1] if at % 2 else escape_controls(part) for at, part in enumerate(parts))


def as_page_text(text: str) -> str:
    """Text for HTML. A `$` stands apart, or a notebook would typeset what lies between two as mathematics."""
    return html.escape(as_plain_text(text)).replace("$", "<span>$</span>")


def as_html(pieces: Iterable[Piece]) -> str:
    """HTML that needs no style sheet. What speaks against is underlined too, for those who see no colour."""

    def marked(piece: Piece) -> str:
        colour, depth = ",".join(map(str, FOR if piece.shade > 0 else AGAINST)), 0.06 + 0.5 * abs(piece.shade)
        style = f"background:rgba({colour},{depth:.2f});color:inherit;border-radius:3px"
        line = f";text-decoration:underline rgb({colour})" * (piece.shade < 0)
        return f'<mark style="{style}{line}">{as_page_text(piece.text)}</mark>'

    return "".join(marked(piece) if piece.shade else as_page_text(piece.text) for piece in pieces)


@cache
def _ranges() -> tuple[Ints, Ints]:
    firsts, kinds, _ = np.array(_native.unicode_table()[0]).T
    return firsts, np.frombuffer(_KINDS, np.int8)[kinds]


def _pieces(passage: Passage, largest: float, most: int) -> list[Piece]:
    text = passage.text.decode(errors="surrogateescape")  # Stray bytes then separate tokens, as they did.
    starts, ends = spans(text).T
    low, high = (0, len(text)) if len(text) <= most else _heaviest(starts, ends, passage.shares, most)
    inside = (starts >= low) & (starts < high)
    pieces, at = [Piece("… " * bool(low > starts[0]))], low
    for start, end, share in zip(starts[inside], ends[inside], passage.shares[inside].tolist(), strict=True):
        pieces += [Piece(text[at:start]), Piece(text[start : min(end, high)], shade(share, largest))]
        at = end
    pieces += [Piece(text[at:high]), Piece(" …" * bool(high < ends[-1]))]
    return [piece for piece in pieces if piece.text]


def _heaviest(starts: Ints, ends: Ints, shares: Floats, most: int) -> tuple[int, int]:
    """The stretch of at most `most` characters whose tokens weigh most. It cuts only a longer token."""
    stops = np.maximum(np.searchsorted(ends, starts + most, "right"), np.arange(len(starts)) + 1)
    sums = np.append(0, np.cumsum(shares**2))
    first = int((sums[stops] - sums[:-1]).argmax())
    return int(starts[first]), int(min(ends[stops[first] - 1], starts[first] + most))
