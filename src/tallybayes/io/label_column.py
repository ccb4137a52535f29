"""Deciding which column of a Python caller's table holds the labels, or stands in for `y`."""

from collections.abc import Collection, Sequence
from itertools import chain, count

from tallybayes.errors import TallyError, notice
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.header import fold_name
from tallybayes.io.source import DEFAULT_LABEL


def name_labels(first: Batch, y: Cells, names: Sequence[str], taken: Collection[str], is_chosen: bool) -> str:
    """Return the name under which `y` is added to a table that starts with the batch `first`.

    `y` replaces any column of that name. So it takes the first of `names` that no column has, or only a copy
    of `y`. The user has given the names in `taken` another purpose, and with `is_chosen` reads no others.
    """
    reserved = set(map(fold_name, taken))
    candidates = chain(dict.fromkeys(names), (f"{DEFAULT_LABEL}_{number}" for number in count(2)))
    while True:
        name = next(candidates)
        if fold_name(name) in reserved:
            continue
        namesakes = [own for own in first.columns if fold_name(own) == fold_name(name)]
        others = [own for own in namesakes if not _are_equal(first.columns[own], y[: first.rows])]
        if is_chosen or not others:
            return name
        notice(
            f"column {others[0]!r} of X is named like the labels but differs from y, so it is kept as "
            "evidence; if y was made from it and new rows will lack it, drop it or use ignore="
        )
        reserved.add(fold_name(name))


def name_column_at(first: Batch, position: int) -> str:
    """Return the name of the column that is called by this number, or else is at this position."""
    names = list(first.columns)
    if str(position) in names:
        return str(position)
    if not -len(names) <= position < len(names):
        raise TallyError(f"the labels should be in column {position}, but X has only {len(names)} columns")
    return names[position]


def _are_equal(column: Cells, y: Cells) -> bool:
    if (ours := convert.to_floats(column)) is not None and (theirs := convert.to_floats(y)) is not None:
        return ours.shape == theirs.shape and bool((ours == theirs).all())
    return all(_spell(column[rows]) == _spell(y[rows]) for rows in (slice(32), slice(None)))


def _spell(cells: Cells) -> list[bytes]:
    return convert.to_strings(cells).to_categories().to_bytes()
