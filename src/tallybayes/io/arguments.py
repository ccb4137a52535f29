"""From the `X` and `y` of a `Classifier` method to a source of rows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from tallybayes._util.typing import FilePath
from tallybayes.errors import TallyError
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.files import FileSource
from tallybayes.io.huggingface import is_dataset
from tallybayes.io.memory import WEIGHT_COLUMN, check_label_column
from tallybayes.io.python_data import open_data
from tallybayes.io.source import Source


class ArrowStream(Protocol):
    """Anything that speaks Arrow's C stream interface, such as an Arrow table or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@runtime_checkable
class PythonSource(Protocol):
    """What the sources of a Python caller's data have, and files do not."""

    extra_columns: dict[str, Cells]

    def peek(self) -> Batch: ...


Data: TypeAlias = FilePath | Iterable[Any] | Mapping[str, Any] | ArrowStream
"""Texts, a table, a stream of record batches, or the path of a file or a folder."""
Targets: TypeAlias = Iterable[Any] | str | None
"""A label, or a list of labels, for each row; or the name of the column that holds them."""
Weights: TypeAlias = Iterable[float] | None
"""How much each row counts."""


class FileOptions(NamedTuple):
    """How to read `X` if it turns out to name files."""

    format: str | None
    encoding: str
    label: str
    columns: object = None
    remembered_columns: tuple[str, ...] = ()


def open_labelled(X: Data, y: Targets, sample_weight: Weights, files: FileOptions) -> Source:
    """Open rows to learn from or to test on. Without `y`, a list of strings is a list of paths."""
    if isinstance(X, str | os.PathLike):
        paths: Sequence[FilePath] = [X]
    elif y is None and isinstance(X, list | tuple) and X and isinstance(X[0], str | os.PathLike):
        paths = X
    else:
        if y is None:
            check_label_column(X, files.label)
        extra = {files.label: y, WEIGHT_COLUMN: sample_weight}
        return open_data(X, {name: cells for name, cells in extra.items() if cells is not None})
    if y is not None or sample_weight is not None:
        raise TallyError(
            "a file holds its own labels and weights; name their columns with label= and weight="
        )
    first = str(paths[0])
    if paths is X and not (os.path.exists(first) or os.path.exists(first.split("=", 1)[-1])):
        raise TallyError(f"texts need their labels as y, and there is no file {first[:60]!r}")
    return FileSource(paths, **files._asdict())


def name_label_column(source: Source, label: str | int) -> str:
    """Return the name of the column that `label` stands for. In Python data, a number may be a position."""
    if (
        isinstance(label, Integral)
        and isinstance(source, PythonSource)
        and str(label) not in source.extra_columns
    ):
        from tallybayes.io.label_column import name_column_at

        return name_column_at(source.peek(), int(label))
    return str(label)


def open_unlabelled(X: Any, inputs: Sequence[str], files: FileOptions) -> Source:
    """Open rows to classify, for a model that reads the columns `inputs`. A list of strings is texts."""
    if isinstance(X, list):
        return open_labelled(X, None, None, files) if X and isinstance(X[0], os.PathLike) else open_data(X)
    if isinstance(X, str) and not os.path.exists(X):
        raise TallyError(f"there is no file {X[:60]!r}; to classify one text, put it in a list")
    if is_row_of_frame(X, inputs):
        return open_data([dict(X.items())])
    return open_labelled(X, None, None, files) if isinstance(X, str | os.PathLike) else open_data(X)


def open_one_row(row: Any, inputs: Sequence[str], files: FileOptions) -> Source:
    """Open a text, a dict, a list of cells, a row of a frame, or a table that should have just one row."""
    if _is_series(row):
        row = dict(row.items())
    is_table = hasattr(row, "__arrow_c_stream__") or getattr(row, "ndim", 1) == 2 or is_dataset(row)
    return open_unlabelled(row if is_table else [row], inputs, files)


def is_row_of_frame(X: Any, inputs: Sequence[str]) -> bool:
    """Tell a Series that is one row of a frame, with the columns `inputs`, from one that holds texts."""
    return (
        _is_series(X)
        and X.index.is_unique
        and sum(name in X.index or name.partition(".")[0] in X.index for name in inputs)
        >= min(len(inputs), 2)
    )


def list_paths(source: Source) -> Iterable[str | None]:
    """Return the files that a source reads, so that no output is written over one."""
    return source.paths() if isinstance(source, FileSource) else ()


def _is_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1
