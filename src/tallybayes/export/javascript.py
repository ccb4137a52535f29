"""A model as one ES module: its data, then the scripts that lie beside this file."""

import json
from base64 import b64encode
from importlib.resources import files
from typing import Any

from tallybayes import _native
from tallybayes._util import atomic, limits
from tallybayes.errors import TallyError
from tallybayes.export import features, packing
from tallybayes.features.schema import FAMILIES, Column
from tallybayes.io.numbers import MISSING
from tallybayes.model import Model
from tallybayes.weights.scoring import FARTHEST, ColumnWeights, NumberWeights, TokenWeights

_SCRIPTS = ("tokeniser.js", "cells.js", "scorer.js")
_MOST_BYTES = 500_000_000  # V8 holds a module's source in one string, of under 2^29 characters.
_HEADING = """\
// A classifier exported by tallybayes. It has no dependencies.
//
//   import { predict } from "./this-file.mjs";
//   const { predicted, probability, sure } = predict({ column: value });
"""


def write(model: Model, path: str) -> None:
    ranges, spellings = _native.unicode_table()
    constants = {"MODEL": _model(model), "UNICODE": {"ranges": ranges, "spellings": spellings}}
    pieces = [
        _HEADING,
        *(f"const {name} = {_literal(value)};\n" for name, value in constants.items()),
        *(files(__package__).joinpath(name).read_text("ascii") for name in _SCRIPTS),
    ]
    if (size := sum(map(len, pieces))) > _MOST_BYTES:
        raise TallyError(
            f"the module would take {size / 1e6:,.0f} MB, which is more than Node or a browser can load; "
            "make the model smaller with shrink, and export that"
        )
    with atomic.replace_file(path) as file:
        file.write("\n".join(pieces).encode("ascii"))


def _literal(value: Any) -> str:
    """Printable ASCII that cannot end a script element. Users' text is only ever a value, never a key."""

    def plain(item: Any) -> Any:
        return b64encode(item).decode() if isinstance(item, bytes) else item.tolist()

    return json.dumps(value, separators=(",", ":"), default=plain).replace("<", r"\u003c")


def _model(model: Model) -> dict[str, Any]:
    scoring, policy = model.scoring, model.policy
    wide = any(isinstance(label, int) and abs(label) >= 2**53 for label in model.classes)
    return {
        "classes": list(map(str, model.classes)) if wide else model.classes,
        "bigClasses": wide,
        "bias": scoring.bias,
        "sharpness": scoring.sharpness,
        "threshold": policy.threshold,
        "familiarity": policy.familiarity,
        "cutoffs": model.cutoffs,
        "atLeastOne": policy.at_least_one,
        "mainColumn": model.main_column,
        "missingNumbers": sorted(MISSING),
        "largestNumber": limits.NUMBER,
        "farthest": FARTHEST,
        "columns": [_column(*pair) for pair in zip(model.schema.columns, scoring.columns, strict=True)],
    }


def _column(column: Column, weights: ColumnWeights) -> dict[str, Any]:
    if not isinstance(weights, NumberWeights):
        return {"name": column.name, "kind": column.kind, **_tokens(weights)}
    return {
        "name": column.name,
        "kind": column.kind,
        "centre": weights.centre,
        "scale": weights.scale,
        "polynomial": weights.polynomial,
        "missing": weights.missing,
        "edges": weights.edges,
        "steps": weights.steps,
        "exact": None if weights.exact is None else _tokens(weights.exact),
        "dropped": weights.dropped,
    }


def _tokens(weights: TokenWeights) -> dict[str, Any]:
    return {
        "distinct": weights.distinct,
        "normalised": weights.normalised,
        "buckets": str(weights.reading.buckets),
        "missing": weights.missing,
        **{FAMILIES[family]: vars(packing.pack(weights, family)) for family in features.families(weights)},
    }
