"""Finding a table's header row, and matching the wanted columns to its names."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io.batch import Batch, Cells

SEARCHED_ROWS = 100
"""A header is looked for in this many rows at the top of a file."""

PANDAS_INDEX_PREFIX = "__index_level_"
"""The start of the column name under which pandas stores an unnamed index in Arrow or Parquet."""

Row = Sequence[str]


def fold_name(name: str) -> str:
    """Normalise a column name for comparison, ignoring case and surrounding spaces."""
    return name.strip().casefold()


def parse_columns(columns: object) -> tuple[str, ...]:
    """Check a user's names, which are a list, or one string with commas between them. None gives none."""
    if columns is None:
        return ()
    if not isinstance(columns, Iterable):
        raise TallyError(f"columns is a list of names, such as ['label', 'text'], not {columns!r}")
    listed = columns.split(",") if isinstance(columns, str) else columns
    names = tuple("" if name is None else str(name).strip() for name in listed)
    keys = [fold_name(name) for name in names if name]
    if not keys or len(set(keys)) < len(keys):
        raise TallyError(
            "--columns (columns= in Python) takes a different name for each column, such as label,text, "
            f"not {','.join(names)!r}"
        )
    return names


def join_labels(label: object) -> Any:
    """Return the one name for a list of label columns. Anything else is returned as it is."""
    if isinstance(label, str | bytes) or not isinstance(label, Collection):
        return label
    if not len(label):
        raise TallyError("label is an empty list; name the column of labels, or a column for each label")
    return ",".join(dict.fromkeys(map(str, label)))


def count_filled(row: Row) -> int:
    """Count the cells that hold more than white space."""
    return sum(1 for cell in row if cell.strip())


def check_width(count: int, origin: str) -> None:
    """Raise if a source has too many columns."""
    if count > limits.COLUMNS:
        raise TallyError(
            f"{origin} has more than the limit of {limits.COLUMNS:,} columns; keep only those that are needed"
        )


def find_columns(names: Row, wanted: Sequence[str], origin: str) -> dict[str, int]:
    """Map the name that each column will have in a batch to its position, in the source's order.

    A wanted column takes the name that was asked for. The other names are stripped and made unique, and a
    column with no name is left out.
    """
    check_width(len(names), origin)
    by_folded_name: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        by_folded_name.setdefault(fold_name(name), []).append(index)
    assigned: dict[int, str] = {}
    for name in sorted(wanted, key=lambda name: name not in names):  # Exact matches go first.
        free = [index for index in by_folded_name.get(fold_name(name), ()) if index not in assigned]
        best = (
            [index for index in free if names[index] == name]
            or [index for index in free if names[index].strip() == name.strip()]
            or free
        )
        if len(best) > 1:
            both = " and ".join(f"{names[index]!r} (column {index + 1})" for index in best[:2])
            raise TallyError(f"{origin}: {both} could each be the column {name!r}; rename or remove one")
        if best:
            assigned[best[0]] = name
    others = [index for index, name in enumerate(names) if index not in assigned and name.strip()]
    unique = deduplicate([*assigned.values(), *(names[index].strip() for index in others)])
    return {name: index for index, name in sorted(zip([*assigned, *others], unique, strict=True))}


def rename_wanted(columns: Mapping[str, Cells], wanted: Sequence[str], origin: str) -> dict[str, Cells]:
    """Return the columns under the names that `find_columns` gives them."""
    cells = list(columns.values())
    return {name: cells[index] for name, index in find_columns(list(columns), wanted, origin).items()}


def add_paths(batch: Batch, wanted: Sequence[str]) -> Batch:
    """Add a column for each wanted name that is a dotted path to a nested field."""
    if "." not in "".join(wanted) or all(name in batch.columns or "." not in name for name in wanted):
        return batch
    from tallybayes.io import field_paths

    return field_paths.add_fields(batch, wanted)


def deduplicate(names: Row) -> list[str]:
    """Make names unique by appending `_2`, `_3` and so on to the repeats."""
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


def find_by_names(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[int, int]:
    """Find the first row with the most wanted names. Return how many it has, and its index."""
    names = set(map(fold_name, wanted))
    counts = [len(names.intersection(map(fold_name, row))) for row in rows]
    most = max(counts, default=0)
    at = counts.index(most) if counts else 0
    if most == 1 < len(names) and any(count_filled(row) >= count_filled(rows[at]) for row in rows[:at]):
        return 0, 0  # One match out of several, below a row that is as wide, is just a cell of data.
    return most, at


def find_by_shape(rows: Sequence[Row]) -> int:
    """Guess the header when no wanted name marks it: the first row, unless that looks like a title."""
    used = [index for index, row in enumerate(rows) if count_filled(row)]
    wide = [index for index in used if count_filled(rows[index]) > 1]
    if not wide or wide[0] == used[0]:
        return used[0] if used else 0
    first, header = used[0], wide[0]
    if len(rows[first]) > 1 and rows[first][-1].strip() and len(rows[first]) == len(rows[header]):
        return first  # This is the header of one column and an unnamed index.
    below = [rows[index] for index in used if index > header]
    regular = sum(len(row) == len(rows[header]) for row in below) >= 0.9 * max(len(below), 1)
    is_title = len(rows[first]) > 1 or " " in rows[first][0].strip() or not count_filled(rows[header - 1])
    return header if regular and is_title else first


def report_unnamed(batch: Batch) -> bool:
    """Give notice of filled cells under an empty header, and return whether there are any.

    A first column of whole numbers that all differ is the index that pandas and R write, and no loss.
    """
    fields = batch.raw_rows.all_fields() if batch.raw_rows else []
    positions = []
    for index, (name, column) in enumerate(fields):
        if name.strip():
            continue
        cells = column if isinstance(column, list) else column.to_pylist()
        is_index = not index and all(map(str.isdigit, cells)) and 2 * len(set(cells)) > len(cells)
        if count_filled(cells) and not is_index:
            positions.append(str(index + 1))
    if positions:
        notice(
            f"{batch.origin}: column {', '.join(positions[:12])} has cells but no name in the header, so it "
            "is not used; to use it, give it a name"
        )
    return bool(positions)


def report_skipped(rows: Sequence[Row], header: int, named: bool, origin: str) -> None:
    """Give notice of the rows above the header, unless they are clearly titles.

    `named` says that the header was found by its names, and not guessed from its shape.
    """
    above = [count_filled(row) for row in rows[:header] if count_filled(row)]
    if above and (not named or max(above) >= count_filled(rows[header])):
        names = ", ".join(cell.strip()[:40] for cell in rows[header][:5])
        notice(f"{origin}: skipped {len(above)} row(s) above the header ({names})")
