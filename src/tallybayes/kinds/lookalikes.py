"""Finding the values or labels that a person would take for one, though a model keeps them apart."""

import unicodedata
from collections.abc import Callable, Iterable


def group_lookalikes(values: Iterable[str], simplify: Callable[[str], str] = str) -> list[list[str]]:
    """Group the values that differ only in case, width, how an accent is stored, or a last full stop.

    `simplify` first removes any other difference that should not count.

    >>> group_lookalikes(["Bug", "billing", "bug."])
    [['Bug', 'bug.']]
    """
    groups: dict[str, list[str]] = {}
    for value in values:
        folded = unicodedata.normalize("NFKC", simplify(value)).casefold().strip().removesuffix(".")
        groups.setdefault(folded, []).append(value)
    return [group for group in groups.values() if len(group) > 1]
