"""Appending columns to a caller's data frame, and returning a frame of the same kind.

Each kind of frame has one entry in `_KINDS`. A library is only imported here if the caller's frame comes
from it, so it is loaded already.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from tallybayes.errors import TallyError, quote_all
from tallybayes.io.foreign import describe_type, is_instance, refuse_dataset_dict

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from datasets import Dataset

Columns: TypeAlias = "Mapping[str, pa.Array | pa.ChunkedArray]"


def check_frame(frame: object, names: Iterable[str] = ()) -> None:
    """Raise a `TallyError` unless `append_columns` can add columns with these names to the frame."""
    frame = _series_to_frame(frame)
    _check_names(_find_kind(frame).names(frame), names)


def append_columns(frame: Any, columns: Columns) -> Any:
    """Return a new frame of the same kind, with the columns after its own. The input is not changed.

    A Series becomes a frame whose first column is that Series, named "text" if it has no name.
    """
    frame = _series_to_frame(frame)
    kind = _find_kind(frame)
    _check_names(kind.names(frame), columns)
    rows = kind.count_rows(frame)
    for name, column in columns.items():
        if len(column) != rows:
            raise TallyError(f"the frame has {rows:,} rows, but there are {len(column):,} values of {name}")
    return kind.append(frame, columns)


def _series_to_frame(frame: Any) -> Any:
    if is_instance(frame, "pandas", "Series") or is_instance(frame, "polars", "Series"):
        return frame.to_frame("text") if frame.name is None or frame.name == "" else frame.to_frame()
    return frame


def _check_names(existing: Iterable[object], new: Iterable[str]) -> None:
    present = set(existing)
    if taken := [name for name in new if name in present]:
        raise TallyError(
            f"the frame already has a column {quote_all(taken)}; "
            'pass prefix= to give the new columns other names, such as prefix="new_"'
        )


def _append_to_pandas(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    result = frame.assign()  # This copies only as deeply as the installed pandas needs.
    for name, column in columns.items():
        # Bare arrays are assigned by position. A Series would be aligned on the index, which may repeat.
        if pa.types.is_nested(column.type):
            result[name] = np.fromiter(column.to_pylist(), object, len(column))
        elif pa.types.is_dictionary(column.type):
            result[name] = column.cast(column.type.value_type).to_pandas().array
        else:
            result[name] = column.to_pandas().array
    return result


def _append_to_polars(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    import polars as pl

    return frame.with_columns([pl.Series(name, column) for name, column in columns.items()])


def _append_to_arrow(frame: pa.Table | pa.RecordBatch, columns: Columns) -> pa.Table | pa.RecordBatch:
    for name, column in columns.items():
        if isinstance(frame, pa.RecordBatch) and isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        frame = frame.append_column(name, column)
    return frame


def _append_to_dataset(frame: Dataset, columns: Columns) -> Dataset:
    if frame.format["type"] == "custom":
        raise TallyError(
            "the dataset has a transform, which would hide the new columns; apply it with map, or use answers"
        )
    for name, column in columns.items():
        frame = frame.add_column(name, column)
    return frame


def _append_to_dict(frame: Mapping[Any, Any], columns: Columns) -> dict[Any, Any]:
    return {**frame, **{name: column.to_pylist() for name, column in columns.items()}}


def _append_to_rows(frame: list[Mapping[Any, Any]], columns: Columns) -> list[dict[Any, Any]]:
    rows = [dict(row) for row in frame]
    for name, column in columns.items():
        for row, cell in zip(rows, column.to_pylist(), strict=True):
            row[name] = cell
    return rows


def _is_dict_of_columns(frame: object) -> bool:
    return isinstance(frame, Mapping) and all(
        (hasattr(cells, "__len__") or getattr(cells, "shape", ())) and not isinstance(cells, str | bytes)
        for cells in frame.values()
    )


def _count_dict_rows(frame: Mapping[Any, Any]) -> int:
    cells: Any = next(iter(frame.values()), ())
    return len(cells) if hasattr(cells, "__len__") else int(cells.shape[0])


@dataclass(frozen=True)
class _Kind:
    """How to recognise one kind of frame, inspect it and append to it."""

    matches: Callable[[object], bool]
    names: Callable[[Any], Iterable[object]]
    append: Callable[[Any, Columns], Any]
    count_rows: Callable[[Any], int] = len


_KINDS = (
    _Kind(
        lambda frame: is_instance(frame, "pandas", "DataFrame"),
        lambda frame: frame.columns.get_level_values(0),
        _append_to_pandas,
    ),
    _Kind(
        lambda frame: is_instance(frame, "polars", "DataFrame"),
        lambda frame: frame.columns,
        _append_to_polars,
    ),
    _Kind(
        lambda frame: isinstance(frame, pa.Table | pa.RecordBatch),
        lambda frame: frame.column_names,
        _append_to_arrow,
    ),
    _Kind(
        lambda frame: is_instance(frame, "datasets", "Dataset"),
        lambda frame: frame.column_names,
        _append_to_dataset,
    ),
    _Kind(
        _is_dict_of_columns,
        lambda frame: frame.keys(),
        _append_to_dict,
        _count_dict_rows,
    ),
    _Kind(
        lambda frame: isinstance(frame, list) and all(isinstance(row, Mapping) for row in frame),
        lambda frame: (name for row in frame for name in row),
        _append_to_rows,
    ),
)


def _find_kind(frame: object) -> _Kind:
    refuse_dataset_dict(frame)
    for kind in _KINDS:
        if kind.matches(frame):
            return kind
    raise TallyError(
        f"cannot add columns to this data, which is {describe_type(frame)}; "
        "pass a pandas or polars DataFrame or Series, an Arrow Table or RecordBatch, "
        "a Hugging Face Dataset, a dict of columns or a list of dicts"
    )
