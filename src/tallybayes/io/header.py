"""Finding a table's header, and the wanted columns in it."""

from collections.abc import Mapping, Sequence

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io.batch import Cells

SEARCHED_ROWS = 100
"""A header is looked for in this many rows at the top of a file."""

PANDAS_INDEX_PREFIX = "__index_level_"
"""The start of the column name under which pandas stores an unnamed index in Arrow or Parquet."""

Row = Sequence[str]


def fold_name(name: str) -> str:
    """A name without the differences that do not matter."""
    return name.strip().casefold()


def filled(row: Row) -> int:
    """How many cells hold more than white space."""
    return sum(1 for cell in row if cell.strip())


def check_width(count: int, origin: str) -> None:
    """Refuse a source with too many columns."""
    if count > limits.COLUMNS:
        raise TallyError(
            f"{origin} has more than the limit of {limits.COLUMNS:,} columns; keep only those that are needed"
        )


def find_columns(names: Row, wanted: Sequence[str], origin: str) -> dict[str, int]:
    """The name and position of each column of a batch, in the source's order.

    A wanted column takes the name that was asked. The others are stripped and made distinct,
    and those with no name are left out.
    """
    check_width(len(names), origin)
    alike: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        alike.setdefault(fold_name(name), []).append(index)
    asked: dict[int, str] = {}
    for name in sorted(wanted, key=lambda name: name not in names):  # Exact matches choose first.
        free = [index for index in alike.get(fold_name(name), ()) if index not in asked]
        best = (
            [index for index in free if names[index] == name]
            or [index for index in free if names[index].strip() == name.strip()]
            or free
        )
        if len(best) > 1:
            both = " and ".join(f"{names[index]!r} (column {index + 1})" for index in best[:2])
            raise TallyError(f"{origin}: {both} could each be the column {name!r}; rename or remove one")
        if best:
            asked[best[0]] = name
    others = [index for index, name in enumerate(names) if index not in asked and name.strip()]
    unique = deduplicate([*asked.values(), *(names[index].strip() for index in others)])
    return {name: index for index, name in sorted(zip([*asked, *others], unique, strict=True))}


def rename_wanted(columns: Mapping[str, Cells], wanted: Sequence[str], origin: str) -> dict[str, Cells]:
    """Return the columns under the names that `find_columns` gives them."""
    cells = list(columns.values())
    return {name: cells[index] for name, index in find_columns(list(columns), wanted, origin).items()}


def deduplicate(names: Row) -> list[str]:
    """The names, with `_2`, `_3`… after each that has come before."""
    taken = set(names)
    copies: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        if name in copies:
            while unique in taken:
                copies[name] += 1
                unique = f"{name}_{copies[name]}"
            taken.add(unique)
        copies.setdefault(name, 1)
        result.append(unique)
    return result


def holding(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[int, int]:
    """The most wanted columns that any row holds, and the first row that holds that many."""
    names = set(map(fold_name, wanted))
    counts = [len(names.intersection(map(fold_name, row))) for row in rows]
    most = max(counts, default=0)
    at = counts.index(most) if counts else 0
    if most == 1 < len(names) and any(filled(row) >= filled(rows[at]) for row in rows[:at]):
        return 0, 0  # One name of several, under a row as wide, is a cell that happens to spell it.
    return most, at


def by_shape(rows: Sequence[Row]) -> int:
    """The header when no name points to it: the first row, unless that looks like a title over a table."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    wide = [index for index in used if filled(rows[index]) > 1]
    if not wide or wide[0] == used[0]:
        return used[0] if used else 0
    first, header = used[0], wide[0]
    if len(rows[first]) > 1 and rows[first][-1].strip() and len(rows[first]) == len(rows[header]):
        return first  # One column beside an index that has no name.
    below = [rows[index] for index in used if index > header]
    regular = sum(len(row) == len(rows[header]) for row in below) >= 0.9 * max(len(below), 1)
    titled = len(rows[first]) > 1 or " " in rows[first][0].strip() or not filled(rows[header - 1])
    return header if regular and titled else first


def report_skipped(rows: Sequence[Row], header: int, named: bool, origin: str) -> None:
    """Give notice of rows above the header, unless they are plainly titles."""
    above = [filled(row) for row in rows[:header] if filled(row)]
    if above and (not named or max(above) >= filled(rows[header])):
        names = ", ".join(cell.strip()[:40] for cell in rows[header][:5])
        notice(f"{origin}: skipped {len(above)} row(s) above the header ({names})")
