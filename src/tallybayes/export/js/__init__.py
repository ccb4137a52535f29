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
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.interfaces import FAMILIES, ColumnWeights
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.number.ranges import Range
from tallybayes.kinds.number.weights import MAX_Z, NumberWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.label_calibration import MAX_EVIDENCE, OTHERS_FLOOR
from tallybayes.model.leads import LENGTH_POWER, MAX_GAP, RIVALS
from tallybayes.model.model import Model

_SCRIPTS = ("tokeniser.js", "cells.js", "decisions.js", "scorer.js")
_SCRIPT_BY_KIND = {"date": "dates.js", "crosses": "crosses.js"}  # Only a model of that kind gets the script.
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
    kinds = sorted({column.kind for column in model.schema.columns})
    scripts = [*(_SCRIPT_BY_KIND[kind] for kind in kinds if kind in _SCRIPT_BY_KIND), *_SCRIPTS]
    pieces = [
        _HEADING,
        *(f"const {name} = {_to_literal(value)};\n" for name, value in constants.items()),
        f"const KINDS = {{ {', '.join(f'{kind}: {kind}Column' for kind in kinds)} }};\n",
        *(files(__name__).joinpath(name).read_text("ascii") for name in scripts),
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
    scorer = model.scorer
    ranges = {model.schema.columns[index].name: each for index, each in model.sure_ranges.items()}
    needs_bigint = any(isinstance(label, int) and abs(label) >= 2**53 for label in model.classes)
    # Crosses have no input. They come last, since they are made from what the other columns have read.
    columns = sorted(
        zip(model.schema.columns, scorer.columns, strict=True), key=lambda pair: not pair[0].inputs
    )
    return {
        "classes": list(map(str, model.classes)) if needs_bigint else model.classes,
        "bigClasses": needs_bigint,
        "bias": scorer.bias,
        **_describe_thresholds(model),
        "mainColumn": model.main_column,
        "missingNumbers": sorted(MISSING),
        "largestNumber": limits.NUMBER,
        "farthest": MAX_Z,
        "inputs": model.schema.inputs,
        "columns": [
            _describe_column(column, weights, ranges.get(column.name)) for column, weights in columns
        ],
    }


def _describe_thresholds(model: Model) -> dict[str, object]:
    """Return the model's rules for answering, under the keys that decisions.js reads."""
    thresholds, by_class = model.thresholds, model.class_thresholds
    leads = {"least": by_class.min_leads, "rivals": RIVALS, "power": LENGTH_POWER, "most": MAX_GAP}
    calibration = thresholds.calibration
    return {
        "sharpness": model.inverse_temperature,
        "threshold": thresholds.min_confidence,
        "thresholds": by_class.min_confidences,
        "familiarity": thresholds.min_known_fraction,
        "cutoffs": by_class.cutoffs,
        "atLeastOne": thresholds.at_least_one,
        "shifts": by_class.shifts,
        "leads": by_class.profiles and {**by_class.profiles._asdict(), **leads},
        "calibration": calibration and {**calibration._asdict(), "floor": OTHERS_FLOOR, "most": MAX_EVIDENCE},
    }


def _describe_column(
    column: AnyColumn, weights: ColumnWeights[Any], sure_range: Range | None
) -> dict[str, object]:
    if isinstance(weights, CrossWeights):
        return {"kind": column.kind, **weights.crosses.to_header(), **_describe_tokens(weights.words)}
    described: dict[str, object] = {"name": column.name, "kind": column.kind, "input": column.inputs[0]}
    if isinstance(column, DateColumn):
        described |= {"part": column.part, "order": column.order, "names": column.ordered_values}
    if isinstance(weights, TokenWeights):
        return described | _describe_tokens(weights)
    assert isinstance(column, NumberColumn) and isinstance(weights, NumberWeights)
    return described | {
        "convention": column.convention,
        "range": sure_range,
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
