"""Features in a user's terms."""

import unicodedata

from tallybayes import _native
from tallybayes.features.rows import Values
from tallybayes.features.schema import Column, Schema
from tallybayes.io.convert import decode

START, END = "<start>", "<end>"


def readable(spelling: bytes) -> str:
    """A token as people write it. Tokens are held decomposed."""
    return unicodedata.normalize("NFC", spelling.decode(errors="replace"))


def tokens(text: str) -> list[str]:
    return [readable(token) for token in _native.tokenise(text.encode(errors="surrogatepass"))]


def in_text(schema: Schema, column: Column, feature: str) -> str:
    """A word or a pair, with its column's name if the model has other columns."""
    return feature if len(schema.columns) == 1 else f"{column.name}: {feature}"


def value(column: Column, spelling: str) -> str:
    return f"{column.name} = {spelling}" if spelling else f"{column.name} is missing"


def values(column: Column, cells: Values) -> list[str]:
    """The `value` of each category or number cell."""
    if column.kind == "category":
        return [value(column, cell) for cell in decode(cells)]
    return [value(column, "" if x != x else number(x)) for x in cells.tolist()]


def number(x: float) -> str:
    return repr(float(x)).removesuffix(".0")


def interval(column: Column, low: float, high: float) -> str:
    """The bin [low, high), either end of which may be infinite."""
    if low == -float("inf"):
        return f"{column.name} is present" if high == float("inf") else f"{column.name} < {_edge(high)}"
    if high == float("inf"):
        return f"{column.name} >= {_edge(low)}"
    return f"{column.name} in [{_edge(low)}, {_edge(high)})"


def _edge(x: float) -> str:
    return number(float(f"{x:.12g}"))
