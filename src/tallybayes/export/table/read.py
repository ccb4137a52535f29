"""Reading a table of weights back. Its own model says how cells become features, and when to be sure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.export.iterate import list_families
from tallybayes.export.table.write import has_numbers, list_class_fields, name_feature_type
from tallybayes.io import convert, numbers
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import spreadsheet_safe
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.interfaces import WORDS, ColumnWeights
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.model import Model
from tallybayes.model.scorer import LinearScorer

_Features: TypeAlias = Mapping[str, Mapping[str, Any]]
"""One column's features: for each type of feature, an array for each of the table's fields."""


def read_table(model: Model, path: str) -> Model:
    """Return a model that has the table's weights, cutoffs and shifts."""
    class_fields = list(list_class_fields(model))
    by_column = _read_features(path, len(model.classes), has_numbers(model), class_fields)
    columns: list[ColumnWeights[Any]] = []
    for column, weights in zip(model.schema.columns, model.scorer.columns, strict=True):
        features = by_column.get(column.name) or by_column.get(spreadsheet_safe(column.name), {})
        if isinstance(weights, CrossWeights):
            cells = {name_feature_type(weights.words, WORDS): features["cross"]} if features else {}
            columns.append(replace(weights, words=_make_token_weights(weights.words, cells)))
        elif isinstance(weights, NumberWeights):
            columns.append(_make_number_weights(weights, features))
        else:
            assert isinstance(weights, TokenWeights)
            columns.append(_make_token_weights(weights, features))
    copy = model.freeze(
        LinearScorer(tuple(columns), _only_row(by_column[""], "bias"), model.inverse_temperature)
    )
    bias = by_column[""]["bias"]
    found = {name: dict(zip(model.classes, bias[name].tolist(), strict=True)) for name in class_fields}
    thresholds = replace(copy.thresholds, cutoffs=found.get("cutoff", {}), shifts=found.get("shift", {}))
    return replace(copy, thresholds=thresholds)


def _read_features(
    path: str, n_classes: int, has_numbers: bool, class_fields: list[str]
) -> dict[str, _Features]:
    """A feature's rows are consecutive. The figures that they share are read from the first."""
    figures = ["low", "centre", "scale"] if has_numbers else []
    found: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    numeric = ["weight", *figures, *class_fields]
    for batch in FileSource([path]).batches(["column", "kind", "key", *numeric], only=True):
        if not batch.rows:
            continue
        fields = {name: numbers.parse(batch.columns[name], False).values for name in numeric}
        (names, name_codes), (types, type_codes) = (
            convert.factorise(convert.to_strings(batch.columns[name])) for name in ("column", "kind")
        )
        keys, runs = convert.to_strings(batch.columns["key"]), name_codes * len(types) + type_codes
        for rows in np.split(np.arange(batch.rows), np.flatnonzero(np.diff(runs)) + 1):
            parts = found[names[name_codes[rows[0]]]][types[type_codes[rows[0]]]]
            firsts = rows[(batch.first_row + rows) % n_classes == 0]
            for name in ["weight", *class_fields]:
                parts[name].append(fields[name][rows])
            parts["key"].append(
                np.array([int(key[1:] or b"0", 16) for key in keys[firsts].to_bytes()], np.uint64)
            )
            for name in figures:
                parts[name].append(fields[name][firsts])
    for column in found.values():
        for parts in column.values():
            parts.update({name: np.concatenate(arrays) for name, arrays in parts.items()})
            parts["weight"] = parts["weight"].reshape(-1, n_classes)
    return found


def _only_row(features: _Features, feature_type: str) -> Floats:
    """Return the weights of a type that has just one feature."""
    row: Floats = features[feature_type]["weight"][0]
    return row


def _make_token_weights(like: TokenWeights, features: _Features) -> TokenWeights:
    empty = {"key": np.zeros(0, np.uint64), "weight": np.zeros((0, like.n_classes))}
    fields = {family: features.get(name_feature_type(like, family), empty) for family in list_families(like)}
    stored = {family: DenseWeights(own["key"], own["weight"]) for family, own in fields.items()}
    missing = _only_row(features, "missing") if "missing" in features else None
    return replace(
        like, weight_fn=lambda family, keys: stored[family].lookup(keys), centred=False, missing=missing
    )


def _make_number_weights(like: NumberWeights, features: _Features) -> NumberWeights:
    exact = None
    if like.exact is not None and "exact" in features:
        exact = _make_token_weights(like.exact, {name_feature_type(like.exact, WORDS): features["exact"]})
    return NumberWeights(
        centre=features["linear"]["centre"][0],
        scale=features["linear"]["scale"][0],
        polynomial=np.array([_only_row(features, name) for name in ("present", "linear", "square")]),
        missing=_only_row(features, "missing"),
        edges=features["range"]["low"][1:],
        steps=features["range"]["weight"],
        exact=exact,
        dropped_bits=like.dropped_bits,
    )
