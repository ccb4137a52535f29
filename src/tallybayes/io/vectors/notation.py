"""How tools write a vector as text. The patterns mean the same to Python's `re` and to Arrow's RE2."""

import re

WRAPPERS = (
    ("array(", r"^(?:np\.)?array\((\[[^=]*\])(?:,\s*(?:dtype=[\w.]+|shape=\([\d, ]*\)))*\)$"),
    ("tensor(", r"^tensor\((\[[^=]*\])(?:,\s*\w+=[\w.:'<>]+)*\)$"),
    ("np.", r"np\.(?:float|u?int)\d+\(([^(),]*)\)"),
)
"""What `repr` puts around an array or a number: a text that gives it away, and a pattern.

The pattern's one group is the part to keep.
"""

BRACKETS = ("[]", "{}", "()")

ELLIPSES = ("...", "…")
"""What stands for the numbers that were left out when a long array was printed."""

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)"
# An ellipsis or a null counts as an item, so that such a column is refused by name and not read as words.
_ITEM = rf"(?:{_NUMBER}|\.\.\.|…|null|none)"
_ITEMS = re.compile(rf"{_ITEM}(?:(?:\s*[,|]\s*|\s+){_ITEM})*+,?", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r"\d\.|\.\d|\d[eE]")


def measure(cell: str, strict: bool) -> int | None:
    """Count the items of a written vector, or return None if the text is not one.

    With `strict`, it must be in square brackets, and some number must be written as a float.
    """
    cell = cell.strip()
    if strict and not cell.startswith(("[", "array([", "np.array([", "tensor([")):
        return None
    for sign, pattern in WRAPPERS:
        if sign in cell:
            cell = re.sub(pattern, r"\1", cell)
    if cell[:1] + cell[-1:] in BRACKETS:
        cell = cell[1:-1].strip()
    if not cell:
        return 0
    if not _ITEMS.fullmatch(cell) or (strict and not _FRACTION.search(cell)):
        return None
    return len(cell.replace(",", " ").replace("|", " ").split())
