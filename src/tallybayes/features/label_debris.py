"""Recognising labels that still hold some of the notation of the program that wrote them."""

import re
import shlex
from collections.abc import Sequence

from tallybayes.errors import quote, quote_all
from tallybayes.io.written_lists import parse_list

_WRAPPED = re.compile(
    r"""[bu]?'(.+)'|[bu=]?"(.+)"|__label__(\S+)|\ufeff(.+)|<\w+\.(\w+): .+>|Some\((.+)\)"""
    r"""|(?:tensor|tf\.Tensor|[Aa]rray|np\.\w+)\(b?'?([^,'\[\]]+)'?(?:, .*)?\)"""
)
_OBJECT = re.compile(r"""\{\s*['"]?\w[^:]*:.*\}|\[\s*[\[{].*|Row\(.*\)|<.* at 0x\w+>|\[object Object\]""")
_FRAGMENT = re.compile(r"""[\[({]['"][^\])}]*|[^\[({]*['"][\])}]""")
_MISSING = frozenset({"nan", "NaN", "NaT", "<NA>", "NULL", "null", "\\N", "#N/A", "undefined"})
_MOST_RENAMES = 8


def describe_debris(labels: Sequence[str]) -> str | None:
    """Say what is odd about the labels and how to mend it, or return None if nothing is."""
    if found := [label for label in labels if _OBJECT.fullmatch(label)]:
        return (
            f"the label {quote(found[0])} looks like a whole object, and is taken as one class; "
            "if it is not, put just the name of the class in the column"
        )
    if found := [label for label in labels if label.count("__label__") > 1]:
        return _suggest_separator(found[0], " ")
    if renames := {label: bare for label in labels if (bare := _unwrap(label))}:
        return _suggest_renames(renames)
    if found := _find_lists(labels):
        return (
            f"the label {quote(found[0])} looks like a list, but is taken as one class; to read its items "
            "as labels, train with --multilabel (multilabel=True in Python)"
        )
    if found := [label for label in labels if _FRAGMENT.fullmatch(label)]:
        return (
            f"the label {quote(found[0])} looks like a piece of a list, but is taken as a class; "
            "check that each list is whole, and in one cell"
        )
    if found := [label for label in labels if label in _MISSING]:
        return (
            f"the label {quote(found[0])} looks like a missing value, but is taken as a class; "
            "if those rows have no label, leave them out"
        )
    return _describe_joined(labels)


def _unwrap(label: str) -> str | None:
    found = _WRAPPED.fullmatch(label)
    return found[found.lastindex] if found and found.lastindex else None


def _find_lists(labels: Sequence[str]) -> list[str]:
    """Return the labels that are lists. One word in brackets, beside plain labels, is just a name."""
    lists = {label: items for label in labels if (items := parse_list(label)) is not None}
    if len(lists) == len(labels):
        return list(lists)
    return [
        label
        for label, items in lists.items()
        if (items != [label[1:-1]] and not re.fullmatch(r".[-\d.]+, ?[-\d.]+.", label))
    ]


def _describe_joined(labels: Sequence[str]) -> str | None:
    known = set(labels)
    for separator in "|,;":
        for label in labels:
            if separator in label and all(part.strip() in known for part in label.split(separator)):
                return _suggest_separator(label, separator)
    return None


def _suggest_separator(label: str, separator: str) -> str:
    return (
        f"the label {quote(label)} looks like several labels, but is taken as one class; to split it, "
        f"train with --label-separator '{separator}' (label_separator= in Python)"
    )


def _suggest_renames(renames: dict[str, str]) -> str:
    shown = [shlex.quote(f"{old}={new}") for old, new in renames.items()][:_MOST_RENAMES]
    return (
        f"the labels {quote_all(list(renames), 3)} hold a program's notation, which is taken as part of "
        f"their names; correct the data, or run: tallybayes relabel MODEL {' '.join(shown)}"
        + (" and so on" if len(renames) > len(shown) else "")
    )
