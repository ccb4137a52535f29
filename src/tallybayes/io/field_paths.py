"""Dotted paths, such as `meta.source`, which name a field inside a column of objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from tallybayes.io.batch import Batch, Cells
from tallybayes.io.header import fold_name

_ABSENT: Any = object()
_LISTS = (list, tuple, np.ndarray)
_EXAMINED_CELLS = 20  # The paths that a message offers come from this many cells.


def starts_path(column: str, wanted: Sequence[str]) -> bool:
    """Tell whether one of the wanted names could be a path into this column."""
    return any(fold_name(name).startswith(f"{fold_name(column)}.") for name in wanted if "." in name)


def add_fields(batch: Batch, wanted: Sequence[str]) -> Batch:
    """Add a column for each wanted path that leads to a field. A column that really has that name wins."""
    absent = [name for name in wanted if name not in batch.columns]
    columns, derived, may_be_missing = dict(batch.columns), dict(batch.derived), set()
    for path in absent:
        for root, rest in _split_path(path, list(batch.columns)):
            cells = batch.columns[root]
            if (found := _select_column(cells, rest)) is not None:
                columns[path], derived[path] = found, (root,)
                break
            if isinstance(cells, list | np.ndarray) and (holds_objects(cells) or _are_missing(cells)):
                may_be_missing.add(path)  # Each dict names its own fields, and these rows lack this one.
    is_open = bool(may_be_missing) and all(name in columns or name in may_be_missing for name in absent)
    return replace(batch, columns=columns, derived=derived, open_ended=batch.open_ended or is_open)


def holds_objects(cells: Cells) -> bool:
    """Tell whether a column has objects, or lists of them."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return False
    if isinstance(cells, list | np.ndarray):
        is_nested = any(map(_is_container, set(map(type, cells))))
        return is_nested and any(map(_has_object, cells))
    type_name = str(cells.type)
    return not type_name.startswith("extension") and ("struct<" in type_name or "map<" in type_name)


@lru_cache
def _is_container(kind: type) -> bool:
    return issubclass(kind, (Mapping, *_LISTS))


def list_paths(name: str, cells: Cells) -> list[str]:
    """Return the paths to the fields of a column's first few objects."""
    first = [cell for cell in to_objects(cells[: 50 * _EXAMINED_CELLS]) if _has_object(cell)]
    return list(dict.fromkeys(path for cell in first[:_EXAMINED_CELLS] for path in _walk(name, cell)))


def to_objects(cells: Cells) -> list[Any]:
    """Convert a column to Python's values, with a dict for each struct or map."""
    if isinstance(cells, list | np.ndarray):
        return list(cells)
    values: list[Any] = cells.to_pylist()
    return [_maps_to_dicts(value, cells.type) for value in values] if "map<" in str(cells.type) else values


def _maps_to_dicts(value: Any, type_: Any) -> Any:
    """Arrow gives a map as a list of pairs."""
    if value is None:
        return None
    if hasattr(type_, "item_type"):
        return {key: _maps_to_dicts(item, type_.item_type) for key, item in value}
    if isinstance(value, dict):
        return {field.name: _maps_to_dicts(value[field.name], field.type) for field in type_}
    return [_maps_to_dicts(item, type_.value_type) for item in value] if isinstance(value, list) else value


def _split_path(path: str, names: Sequence[Any]) -> Iterator[tuple[Any, str]]:
    """Yield each of the names that the path starts with, and the rest of the path. Names may hold dots."""
    for cut in (at for at in range(len(path) - 1, 0, -1) if path[at] == "."):
        if (name := _find_name(path[:cut], names)) is not _ABSENT:
            yield name, path[cut + 1 :]


def _find_name(wanted: str, names: Sequence[Any]) -> Any:
    if wanted in names:
        return wanted
    key = fold_name(wanted)
    return next((name for name in names if fold_name(str(name)) == key), _ABSENT)


def _select_column(cells: Cells, path: str) -> Cells | None:
    """Return the field's cells, or None if the column has no such field."""
    if not holds_objects(cells):
        return None
    if not isinstance(cells, list | np.ndarray) and str(cells.type).startswith("struct<"):
        fields = dict(zip((field.name for field in cells.type), cells.flatten(), strict=True))
        if (name := _find_name(path, list(fields))) is not _ABSENT:
            return fields[name]
        inner = (_select_column(fields[name], rest) for name, rest in _split_path(path, list(fields)))
        return next((column for column in inner if column is not None), None)
    objects = to_objects(cells)
    values = [_select(cell, path) for cell in objects]
    if all(value is _ABSENT for value in values) and not _declares(cells, path):
        return None
    return [
        ([] if isinstance(cell, _LISTS) else None) if value is _ABSENT else value
        for cell, value in zip(objects, values, strict=True)
    ]


def _declares(cells: Cells, path: str) -> bool:
    """Tell whether an Arrow column's type allows for a field that none of these rows has."""
    type_name = fold_name(str(getattr(cells, "type", "")))
    return "map<" in type_name or any(
        f"{mark}{fold_name(path.rpartition('.')[2])}: " in type_name for mark in ("struct<", ", ")
    )


def _select(value: Any, path: str) -> Any:
    """Follow a path into one value. Through a list, it gives one flat list of what the items hold."""
    if isinstance(value, Mapping):
        if path in value:
            return value[path]
        if (name := _find_name(path, list(value))) is not _ABSENT:
            return value[name]
        inner = (_select(value[name], rest) for name, rest in _split_path(path, list(value)))
        return next((found for found in inner if found is not _ABSENT), _ABSENT)
    if not isinstance(value, _LISTS):
        return _ABSENT
    parts = [found for item in value if (found := _select(item, path)) is not _ABSENT]
    items = (item for part in parts for item in (part if isinstance(part, _LISTS) else [part]))
    return [item for item in items if item is not None] if parts else _ABSENT


def _has_object(cell: Any) -> bool:
    if isinstance(cell, _LISTS):
        is_filled = bool(getattr(cell, "ndim", 1)) and len(cell) > 0
        return is_filled and _has_object(next((item for item in cell if item is not None), None))
    return isinstance(cell, Mapping)


def _are_missing(cells: Cells) -> bool:
    return all(
        cell is None
        or (not len(cell) if isinstance(cell, _LISTS) else isinstance(cell, float) and cell != cell)
        for cell in cells
    )


def _walk(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _walk(f"{path}.{key}", inner)
    elif _has_object(value):
        for item in value:
            yield from _walk(path, item)
    else:
        yield path
