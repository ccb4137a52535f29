"""`MemorySource`: lists, arrays and data frames, offered as one batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tallybayes.errors import TallyError
from tallybayes.io import header
from tallybayes.io.batch import Batch, Cells

WEIGHT_COLUMN = "sample_weight"  # The name for weights that come apart from X.


class MemorySource:
    """The rows of X, with any columns that come apart from it, such as labels, under the names given."""

    rereadable = True
    from_file = False

    def __init__(self, X: Any, extra_columns: Mapping[str, Any] | None = None) -> None:
        self.batch = _batch(X)
        self.extra_columns = (
            {name: column(cells, name) for name, cells in extra_columns.items()} if extra_columns else {}
        )
        for name, cells in self.extra_columns.items():
            if len(cells) != self.batch.rows:
                raise TallyError(f"there are {self.batch.rows:,} rows, but {len(cells):,} values of {name}")

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        whole = self.batch
        columns = whole.columns
        if whole.named:
            cells = list(columns.values())
            names = header.find_columns(list(columns), wanted, "the table")
            columns = {name: cells[at] for name, at in names.items()}
        yield Batch(
            {**columns, **self.extra_columns}, whole.rows, named=whole.named, open_ended=whole.open_ended
        )


def column(cells: Any, name: str) -> Cells:
    """One column of any make, as a list, a NumPy array or an Arrow array."""
    if isinstance(cells, list):
        return cells
    if isinstance(cells, str | bytes | Mapping | Set) or not isinstance(cells, Iterable):
        raise TallyError(
            f"{name} must be a list or a column with a value for each row, but is {_kind(cells)}"
        )
    if len(shape := getattr(cells, "shape", (0,))) != 1:
        if shape[1:] != (1,):
            raise TallyError(
                f"{name} must be one column, but has the shape {shape}; give several labels a row as lists"
            )
        return np.asarray(cells)[:, 0]
    if isinstance(cells, np.ma.MaskedArray):
        return cells.tolist()
    if isinstance(getattr(cells, "dtype", None), np.dtype):
        return np.asarray(cells)
    return _arrow(cells) if _speaks_arrow(cells) else list(cells)


def _batch(X: Any) -> Batch:
    if isinstance(X, list):
        return _of_rows(X)
    if isinstance(X, Mapping):
        if X and all(isinstance(cell, str) or not isinstance(cell, Iterable) for cell in X.values()):
            raise TallyError("a dict must hold a list or a column under each name; put one row in a list")
        return _table(X.items())
    if hasattr(X, "tocsr"):
        raise TallyError("Classifier takes texts or a table; for a sparse matrix, use tallybayes.sklearn")
    if hasattr(X, "iloc") and X.ndim == 2:  # By column, since Arrow would add the index and refuse objects.
        return _table(X.items())
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _table((name, X[name]) for name in X.dtype.names)
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return _positional([column(cells, "X") for cells in X.T], len(X))
    cells = _arrow(X) if hasattr(type(X), "columns") or hasattr(type(X), "schema") else column(X, "X")
    if isinstance(cells, np.ndarray) and cells.dtype.kind not in "biufmM":
        return _of_rows(cells.tolist())
    if isinstance(cells, list):
        return _of_rows(cells)
    if isinstance(cells, np.ndarray):
        return _positional([cells], len(cells))
    import pyarrow as pa

    if pa.types.is_struct(cells.type):
        return _table(zip((field.name for field in cells.type), cells.flatten(), strict=True))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _positional([cells], len(cells))
    return Batch({"text": cells}, len(cells), named=False)


def _of_rows(rows: list[Any]) -> Batch:
    first = next((row for row in rows if row is not None and not _is_nan(row)), "")
    if isinstance(first, str | bytes):
        return Batch({"text": rows}, len(rows), named=False)
    if isinstance(first, int | float | np.number):
        return _positional([rows], len(rows))
    records = isinstance(first, Mapping)
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping if records else list | tuple | np.ndarray):
            raise TallyError(f"row {index} is {_kind(row)}; X holds texts, dicts or lists, all of one kind")
        if not records and len(row) != len(first):
            raise TallyError(f"row {index} has {len(row)} cells, but the first has {len(first)}")
    if not records:
        return _positional([list(cells) for cells in zip(*rows, strict=True)], len(rows))
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {str(name): [row.get(name) for row in rows] for name in names}
    return Batch(columns, len(rows), open_ended=True)


def _positional(columns: list[Cells], rows: int) -> Batch:
    header.check_width(len(columns), "the array")
    return Batch({f"x{index}": cells for index, cells in enumerate(columns)}, rows, named=False)


def _table(items: Iterable[tuple[Any, Any]]) -> Batch:
    columns: dict[str, Cells] = {}
    for name, cells in items:
        if str(name) in columns:
            raise TallyError(f"the table has two columns named {name!r}; rename or remove one")
        if not str(name).startswith("__index_level_"):
            columns[str(name)] = column(cells, f"column {name!r}")
    lengths = {len(cells): name for name, cells in columns.items()}
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise TallyError(f"the table's columns differ in length: {found}")
    return Batch(columns, next(iter(lengths), 0))


def _speaks_arrow(cells: Any) -> bool:
    return hasattr(cells, "__arrow_c_stream__") or hasattr(cells, "__arrow_c_array__")


def _arrow(cells: Any) -> Cells:
    import pyarrow as pa

    if not _speaks_arrow(cells):
        raise TallyError(
            f"cannot read data {_kind(cells)} as a table; collect it into a frame or an Arrow table"
        )
    try:
        if not hasattr(cells, "__arrow_c_stream__"):
            return pa.array(cells)
        chunks = pa.chunked_array(cells)
        return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    except pa.ArrowException as error:
        raise TallyError(f"cannot read data {_kind(cells)} through Arrow: {error}") from error


def _is_nan(cell: Any) -> bool:
    return (isinstance(cell, float) and cell != cell) or type(cell).__name__ == "NAType"


def _kind(value: Any) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"
