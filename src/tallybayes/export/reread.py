"""A table of weights, read back into a linear model. Its own model says only how cells are read."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.export import features
from tallybayes.export.weights import kind_of
from tallybayes.features.schema import WORDS
from tallybayes.io import convert, numbers
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import spreadsheet_safe
from tallybayes.model import Model
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring, TokenWeights
from tallybayes.weights.stored import Stored

_Kinds: TypeAlias = Mapping[str, Mapping[str, Any]]
"""One column's features: by kind, an array for each of the table's fields."""


def scoring(model: Model, path: str) -> Scoring:
    found = _read(path, len(model.classes), any(c.kind == "number" for c in model.schema.columns))
    columns: list[ColumnWeights] = []
    for name, weights in zip(model.schema.names, model.scoring.columns, strict=True):
        kinds = found.get(name) or found.get(spreadsheet_safe(name), {})
        columns.append(
            _number(weights, kinds) if isinstance(weights, NumberWeights) else _tokens(weights, kinds)
        )
    return Scoring(tuple(columns), _row(found[""], "bias"), model.scoring.sharpness)


def _read(path: str, classes: int, has_numbers: bool) -> dict[str, _Kinds]:
    """By column. A feature's rows are consecutive, so the first stands for them all but in its weight."""
    figures = ["low", "centre", "scale"] if has_numbers else []
    parts: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for batch in FileSource([path]).batches(["column", "kind", "key", "weight", *figures], only=True):
        if not batch.rows:
            continue
        fields = {name: numbers.parse(batch.columns[name], False).values for name in ["weight", *figures]}
        (names, name_of), (kinds, kind_at) = (
            convert.factorise(convert.to_strings(batch.columns[name])) for name in ("column", "kind")
        )
        keys, groups = convert.to_strings(batch.columns["key"]), name_of * len(kinds) + kind_at
        for rows in np.split(np.arange(batch.rows), np.flatnonzero(np.diff(groups)) + 1):
            into = parts[names[name_of[rows[0]]]][kinds[kind_at[rows[0]]]]
            firsts = rows[(batch.first_row + rows) % classes == 0]
            into["weight"].append(fields["weight"][rows])
            into["key"].append(np.array([int(k[1:] or b"0", 16) for k in keys[firsts].to_bytes()], np.uint64))
            for name in figures:
                into[name].append(fields[name][firsts])
    for column in parts.values():
        for kind in column.values():
            kind.update({name: np.concatenate(arrays) for name, arrays in kind.items()})
            kind["weight"] = kind["weight"].reshape(-1, classes)
    return parts


def _row(kinds: _Kinds, kind: str) -> Floats:
    row: Floats = kinds[kind]["weight"][0]
    return row


def _tokens(weights: TokenWeights, kinds: _Kinds) -> TokenWeights:
    nothing = {"key": np.zeros(0, np.uint64), "weight": np.zeros((0, weights.classes))}
    found = {family: kinds.get(kind_of(weights, family), nothing) for family in features.families(weights)}
    stored = {family: Stored(fields["key"], fields["weight"]) for family, fields in found.items()}
    missing = _row(kinds, "missing") if "missing" in kinds else None
    return replace(weights, make=lambda family, keys: stored[family](keys), centred=False, missing=missing)


def _number(weights: NumberWeights, kinds: _Kinds) -> NumberWeights:
    exact = None
    if weights.exact is not None and "exact" in kinds:
        exact = _tokens(weights.exact, {kind_of(weights.exact, WORDS): kinds["exact"]})
    return NumberWeights(
        kinds["linear"]["centre"][0],
        kinds["linear"]["scale"][0],
        np.array([_row(kinds, kind) for kind in ("present", "linear", "square")]),
        _row(kinds, "missing"),
        kinds["range"]["low"][1:],
        kinds["range"]["weight"],
        exact,
        weights.dropped,
    )
