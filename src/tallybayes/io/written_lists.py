"""Lists that a program has written into one cell as text, such as `['bug', 'urgent']`."""

import re
from collections.abc import Iterable

# What NumPy, Python, R and Spark put round a list, and the brackets of the list itself.
_LIST = re.compile(
    r"(?:array|frozenset|set)\((?P<wrapped>[\[{].*[\]}])(?:,\s*dtype=[^()]*)?\)"
    r"|(?:c|list|List|WrappedArray|ArraySeq|ArrayBuffer)\((?P<called>.*)\)"
    r"|(?:frozen)?set\(\)|character\(0\)|\[(?P<square>.*)\]|\((?P<round>.*)\)|\{(?P<curly>.*)\}",
    re.DOTALL,
)
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ITEM = re.compile(
    rf"\s*(?:np\.str_\((?P<numpy>{_QUOTED})\)|[bu]?(?P<quoted>{_QUOTED})|np\.u?int\d+\((?P<whole>-?\d+)\)"
    r"""|(?P<bare>[^\s,'"\[\]{}()][^,"\[\]{}]*)(?=,|$))\s*,?""",
    re.DOTALL,
)
_SPACED_NUMBERS = re.compile(r"[-\d.\s]+")
_NULLS = ("None", "null", "NULL", "nan")


def parse_list(cell: str) -> list[str] | None:
    """Return the items of a flat list, or None if the cell is not one.

    >>> parse_list("['bug' 'urgent']"), parse_list("{a,b}"), parse_list("bug")
    (['bug', 'urgent'], ['a', 'b'], None)
    """
    if not (found := _LIST.fullmatch(cell.strip())):
        return None
    inside = found[found.lastgroup].strip() if found.lastgroup else ""
    if found.lastgroup == "wrapped":
        return parse_list(inside)
    if _SPACED_NUMBERS.fullmatch(inside):  # NumPy writes no commas.
        return inside.split()
    items, position = [], 0
    while position < len(inside):
        if not (item := _ITEM.match(inside, position)):
            return None
        position = item.end()
        if quoted := item["numpy"] or item["quoted"]:
            items.append(_unquote(quoted).strip())
        elif (bare := (item["whole"] or item["bare"]).strip()) not in _NULLS:
            if bare.startswith(":"):  # This is a dict.
                return None
            items.append(bare)
    return [item for item in items if item]


def has_quotes(cell: str) -> bool:
    return "'" in cell or '"' in cell


def are_plainly_lists(cells: Iterable[str]) -> bool:
    """Tell whether all the cells are lists, and could not be names of classes that look like lists.

    `[0, 5]` may be a range, `[removed]` a name, and `('red', 'large')` a class with two parts. No program
    writes a list as `(yes, really)`.
    """
    lengths, is_quoted = set(), False
    for cell in cells:
        if (items := parse_list(cell)) is None:
            return False
        is_tuple = cell.startswith("(")
        if is_tuple and not has_quotes(cell) and any(map(str.isalpha, cell)):
            return False
        lengths.add(len(items))
        is_quoted = is_quoted or (has_quotes(cell) and not is_tuple)
    return is_quoted or (len(lengths) > 1 and max(lengths) > 1)


def _unquote(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    import ast
    import json

    try:  # JSON goes first, because it writes an emoji as two escapes, which Python would not join.
        return str(json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted))
    except (ValueError, SyntaxError):
        return quoted[1:-1]
