"""`MemorySource`: lists, arrays and data frames, offered as one batch.

The caller's data may be of almost any type, so `Any` here means "not yet checked". Everything that
leaves this module is `Cells`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import count, filterfalse
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tallybayes.errors import TallyError
from tallybayes.io import header
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.foreign import describe_type, is_instance

if TYPE_CHECKING:
    import pyarrow as pa

Item = TypeVar("Item")
_NOT_ARROW = ("Object", "Int128", "UInt128")

WEIGHT_COLUMN = "sample_weight"
"""The column name for weights that are passed apart from X."""
JOIN_TOKENS = "if the rows are lists of tokens, pass [' '.join(tokens) for tokens in X]"


class MemorySource:
    """The rows of X. `extra_columns` are those passed apart from it, such as the labels, by name."""

    rereadable = True
    from_file = False

    def __init__(self, X: Any, extra_columns: Mapping[str, Any] | None = None) -> None:
        self.batch = _to_batch(X)
        self.extra_columns = to_columns(extra_columns)
        check_lengths(self.extra_columns, self.batch.rows)

    def peek(self) -> Batch:
        """Return the first batch as X holds it, without the extra columns."""
        return self.batch

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """Yield all the rows as one batch."""
        yield prepare_batch(self.batch, wanted, self.extra_columns, only)


def prepare_batch(
    batch: Batch, wanted: Sequence[str], extra_columns: Mapping[str, Cells], only: bool, first_row: int = 0
) -> Batch:
    """Give the wanted columns the names asked for, and add the extra ones, which replace any namesake.

    With `only`, the caller reads no other columns, so their names need no tidying.
    """
    columns = batch.columns
    if batch.named and not (only and all(map(columns.__contains__, wanted))):
        columns = header.rename_wanted(columns, wanted, "the table")
    if not batch.named and extra_columns:
        columns = skip_names(columns, extra_columns)
    prepared = Batch(
        {**columns, **extra_columns},
        batch.rows,
        first_row=first_row,
        named=batch.named,
        open_ended=batch.open_ended,
    )
    return header.add_paths(prepared, wanted)


def skip_names(columns: Mapping[str, Cells], taken: Collection[str]) -> Mapping[str, Cells]:
    """Number an array's columns again, as if those with the names in `taken` had been cut out of it."""
    if "x0" not in columns or not any(name in columns for name in taken):
        return columns
    free = (name for index in count() if (name := f"x{index}") not in taken)
    return dict(zip(free, columns.values(), strict=False))


def check_lengths(columns: Mapping[str, Cells], rows: int, advice: str = "") -> None:
    """Raise unless each of these columns has one value for each row."""
    for name, cells in columns.items():
        if len(cells) != rows:
            raise TallyError(f"there are {rows:,} rows, but {len(cells):,} values of {name}{advice}")


def to_columns(columns: Mapping[str, Any] | None) -> dict[str, Cells]:
    """Convert each of a caller's columns to `Cells`."""
    return {name: _to_cells(cells, name) for name, cells in columns.items()} if columns else {}


def _to_cells(cells: Any, name: str) -> Cells:
    """Convert one column, from any library, to a list, a NumPy array or an Arrow array."""
    if isinstance(cells, list):
        return cells
    if isinstance(cells, str | bytes | Mapping | Set) or not isinstance(cells, Iterable):
        raise TallyError(
            f"{name} must be a list or a column with a value for each row, but is {describe_type(cells)}"
        )
    if len(shape := getattr(cells, "shape", (0,))) != 1:
        if shape[1:] != (1,):
            raise _shape_error(name, shape)
        return np.asarray(cells)[:, 0]
    if isinstance(cells, np.ma.MaskedArray):
        return cells.tolist()
    if isinstance(getattr(cells, "dtype", None), np.dtype):
        return np.asarray(cells)
    return _import_arrow(cells) if _exports_arrow(cells) and _suits_arrow(cells) else list(cells)


def _suits_arrow(column: Any) -> bool:
    """Whether Arrow can hold a frame's column. It would give the addresses of polars' Python objects."""
    dtype = getattr(column, "dtype", None)
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return not column.dtype.categories.inferred_type.startswith("mixed")
    return not is_instance(dtype, "pandas", "SparseDtype") and not is_instance(dtype, "polars", *_NOT_ARROW)


def _is_matrix(cells: Any) -> bool:
    """Whether this is an array or a tensor of two dimensions, with more than one column."""
    shape: Sequence[int] = getattr(cells, "shape", ()) if hasattr(cells, "__array__") else ()
    return len(shape) == 2 and shape[1] > 1


def _to_vectors(cells: Any, name: str) -> "pa.Array":
    """Convert a matrix to one column that has a vector in each row."""
    from tallybayes.io import arrow

    try:
        matrix = np.asanyarray(cells)
    except (TypeError, ValueError, RuntimeError) as error:  # For example, a tensor is on a GPU.
        raise TallyError(f"NumPy cannot read {name}, which is {describe_type(cells)}: {error}") from error
    if matrix.dtype.kind not in "iuf":
        raise TallyError(
            f"{name} must be one column or a matrix of numbers, but has the shape {matrix.shape} and holds "
            f"{matrix.dtype}; give several labels a row as lists"
        )
    return arrow.from_matrix(matrix)


def check_label_column(X: Any, label: str) -> None:
    """Raise if X holds its labels as a matrix, whose rows would otherwise pass for lists of labels."""
    is_structured = isinstance(X, np.ndarray) and X.dtype.names
    for name in X.dtype.names if is_structured else X if isinstance(X, Mapping) else ():
        if header.fold_name(str(name)) == header.fold_name(label) and _is_matrix(X[name]):
            raise _shape_error(f"column {name!r}", X[name].shape)


def _shape_error(name: str, shape: Sequence[int]) -> TallyError:
    return TallyError(
        f"{name} must be one column, but has the shape {shape}; give several labels a row as lists, "
        "or as 0/1 columns of X that label= names"
    )


def is_plain_iterable(X: object) -> bool:
    """Whether X is read by iterating over its rows, as opposed to being a table, an array or a mistake."""
    return (
        isinstance(X, Iterable)
        and not isinstance(X, str | bytes | Mapping | Set)
        and not _looks_like_table(X)
        and not _exports_arrow(X)
        and not any(hasattr(X, name) for name in ("shape", "dtype"))
    )


def put_back(first: list[Item], rest: Iterator[Item]) -> Iterator[Item]:
    """Yield the one item that was taken from an iterator, and then the rest."""
    yield first.pop()  # Unlike `chain`, this does not keep the first batch alive for the whole pass.
    yield from rest


def _to_batch(X: Any) -> Batch:
    if isinstance(X, list):
        return batch_from_rows(X)
    if isinstance(X, Mapping):
        has_columns = any(
            _is_matrix(cell) or (isinstance(cell, Iterable) and not isinstance(cell, str))
            for cell in X.values()
        )
        if X and not has_columns:
            raise TallyError("a dict must hold a list or a column under each name; put one row in a list")
        return batch_from_columns(X.items())
    if hasattr(X, "tocsr"):
        raise TallyError("Classifier takes texts or a table; for a sparse matrix, use tallybayes.sklearn")
    if hasattr(X, "iloc") and X.ndim == 2:
        # A pandas frame is read by column, because Arrow would add its index and refuse mixed objects.
        return batch_from_columns(X.items())
    if is_instance(X, "polars", "DataFrame") and any(is_instance(t, "polars", *_NOT_ARROW) for t in X.dtypes):
        return batch_from_columns(X.to_dict().items())
    if isinstance(X, np.ndarray) and X.dtype.names:
        return batch_from_columns((name, X[name]) for name in X.dtype.names)
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return _batch_from_unnamed([_to_cells(cells, "X") for cells in X.T], len(X))
    cells = _import_arrow(X) if _looks_like_table(X) else _to_cells(X, "X")
    if isinstance(cells, np.ndarray) and cells.dtype.kind not in "biufmM":
        return batch_from_rows(cells.tolist())
    if isinstance(cells, list):
        return batch_from_rows(cells)
    if isinstance(cells, np.ndarray):
        return _batch_from_unnamed([cells], len(cells))
    import pyarrow as pa

    if pa.types.is_struct(cells.type):
        return batch_from_columns(zip((field.name for field in cells.type), cells.flatten(), strict=True))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _batch_from_unnamed([cells], len(cells))
    return Batch({"text": cells}, len(cells), named=False)


def batch_from_rows(rows: list[Any]) -> Batch:
    """Make a batch of texts, numbers, dicts or lists. The first row that is not missing says which."""
    first = next(filterfalse(_is_missing, rows), "")
    if isinstance(first, str | bytes):
        return Batch({"text": rows}, len(rows), named=False)
    if isinstance(first, int | float | np.number):
        return _batch_from_unnamed([rows], len(rows))
    are_dicts = isinstance(first, Mapping)
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping if are_dicts else list | tuple | np.ndarray):
            raise TallyError(
                f"row {index} is {describe_type(row)}; X holds texts, dicts or lists, all of one kind"
            )
        if not are_dicts and len(row) != len(first):
            advice = f"; {JOIN_TOKENS}" if all(isinstance(cell, str) for cell in (*first, *row)) else ""
            raise TallyError(f"row {index} has {len(row)} cells, but the first has {len(first)}{advice}")
    if not are_dicts:
        return _batch_from_unnamed([list(cells) for cells in zip(*rows, strict=True)], len(rows))
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {str(name): [row.get(name) for row in rows] for name in names}
    return Batch(columns, len(rows), open_ended=True)


def batch_from_columns(items: Iterable[tuple[Any, Any]]) -> Batch:
    """Make a batch of (name, column) pairs. A matrix becomes one column of vectors.

    An index that pandas stored as a column is left out.
    """
    columns: dict[str, Cells] = {}
    for name, cells in items:
        if str(name) in columns:
            raise TallyError(f"the table has two columns named {name!r}; rename or remove one")
        if not str(name).startswith(header.PANDAS_INDEX_PREFIX):
            to_column = _to_vectors if _is_matrix(cells) else _to_cells
            columns[str(name)] = to_column(cells, f"column {name!r}")
    lengths = {len(cells): name for name, cells in columns.items()}
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise TallyError(f"the table's columns differ in length: {found}")
    return Batch(columns, next(iter(lengths), 0))


def _batch_from_unnamed(columns: list[Cells], rows: int) -> Batch:
    header.check_width(len(columns), "the array")
    return Batch({f"x{index}": cells for index, cells in enumerate(columns)}, rows, named=False)


def _looks_like_table(X: object) -> bool:
    # The class is asked because, on a lazy frame, reading these attributes would start the query.
    return hasattr(type(X), "columns") or hasattr(type(X), "schema")


def _exports_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _import_arrow(data: object) -> "pa.Array":
    """Take a column or a table through Arrow's C interface. A table comes as one array of structs."""
    import pyarrow as pa

    if not _exports_arrow(data):
        raise TallyError(
            f"cannot read data {describe_type(data)} as a table; collect it into a frame or an Arrow table"
        )
    try:
        if not hasattr(data, "__arrow_c_stream__"):
            return pa.array(data)
        chunks = pa.chunked_array(data)
        return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    except pa.ArrowException as error:
        raise TallyError(f"cannot read data {describe_type(data)} through Arrow: {error}") from error


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell) or type(cell).__name__ == "NAType"
