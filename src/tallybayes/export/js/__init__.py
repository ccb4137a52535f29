"""A model as one JavaScript module: its data, and then the scripts that lie beside this file."""

import json
from base64 import b64encode
from importlib.resources import files
from typing import Any

from tallybayes import _native
from tallybayes._util import limits
from tallybayes._util.atomic import replace_file
from tallybayes.errors import TallyError
from tallybayes.export.iterate import list_families
from tallybayes.export.js.packing import pack_family
from tallybayes.io.numbers import MISSING
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.interfaces import FAMILIES, ColumnWeights
from tallybayes.kinds.number.weights import MAX_Z, NumberWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.model import Model

_SCRIPTS = ("tokeniser.js", "cells.js", "scorer.js")
_MAX_BYTES = 500_000_000  # V8 holds a module's source in one string, of under 2^29 characters.
_HEADING = """\
// A classifier exported by tallybayes. It has no dependencies.
//
//   import { predict } from "./this-file.mjs";
//   const { predicted, probability, sure } = predict({ column: value });
"""


def write_module(model: Model, path: str) -> None:
    ranges, spellings = _native.unicode_table()
    constants = {"MODEL": _describe_model(model), "UNICODE": {"ranges": ranges, "spellings": spellings}}
    pieces = [
        _HEADING,
        *(f"const {name} = {_to_literal(value)};\n" for name, value in constants.items()),
        *(files(__name__).joinpath(name).read_text("ascii") for name in _SCRIPTS),
    ]
    if (size := sum(map(len, pieces))) > _MAX_BYTES:
        raise TallyError(
            f"the module would take {size / 1e6:,.0f} MB, which is more than Node or a browser can load; "
            "make the model smaller with shrink, and export that"
        )
    with replace_file(path) as file:
        file.write("\n".join(pieces).encode("ascii"))


def _to_literal(value: object) -> str:
    """Write printable ASCII that cannot end a script element. Users' text is never a key, only a value."""

    def encode(item: Any) -> Any:
        return b64encode(item).decode() if isinstance(item, bytes) else item.tolist()

    return json.dumps(value, separators=(",", ":"), default=encode).replace("<", r"\u003c")


def _describe_model(model: Model) -> dict[str, object]:
    """Return the model under the keys that scorer.js reads."""
    scorer, thresholds = model.scorer, model.thresholds
    needs_bigint = any(isinstance(label, int) and abs(label) >= 2**53 for label in model.classes)
    return {
        "classes": list(map(str, model.classes)) if needs_bigint else model.classes,
        "bigClasses": needs_bigint,
        "bias": scorer.bias,
        "sharpness": scorer.inverse_temperature,
        "threshold": thresholds.min_confidence,
        "familiarity": thresholds.min_known_fraction,
        "cutoffs": model.cutoffs,
        "atLeastOne": thresholds.at_least_one,
        "mainColumn": model.main_column,
        "missingNumbers": sorted(MISSING),
        "largestNumber": limits.NUMBER,
        "farthest": MAX_Z,
        "columns": [
            _describe_column(*pair) for pair in zip(model.schema.columns, scorer.columns, strict=True)
        ],
    }


def _describe_column(column: AnyColumn, weights: ColumnWeights[Any]) -> dict[str, object]:
    if isinstance(weights, TokenWeights):
        return {"name": column.name, "kind": column.kind, **_describe_tokens(weights)}
    assert isinstance(weights, NumberWeights)
    return {
        "name": column.name,
        "kind": column.kind,
        "centre": weights.centre,
        "scale": weights.scale,
        "polynomial": weights.polynomial,
        "missing": weights.missing,
        "edges": weights.edges,
        "steps": weights.steps,
        "exact": None if weights.exact is None else _describe_tokens(weights.exact),
        "dropped": weights.dropped_bits,
    }


def _describe_tokens(weights: TokenWeights) -> dict[str, object]:
    described: dict[str, object] = {
        "distinct": weights.distinct,
        "normalised": weights.normalised,
        "buckets": str(weights.config.buckets),
        "missing": weights.missing,
    }
    for family in list_families(weights):
        packed = pack_family(weights, family)
        described[FAMILIES[family]] = {
            "keys": packed.keys,
            "starts": packed.starts,
            "records": packed.records,
            "pattern": packed.pattern,
        }
    return described
