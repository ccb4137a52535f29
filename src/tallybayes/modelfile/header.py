"""A model's schema, settings and tuning, to and from the JSON header of its file.

The keys are part of the format, and so are written out here. They do not follow the names in the code.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from tallybayes._util import limits
from tallybayes._util.typing import Label
from tallybayes._util.validate import (
    check_integer,
    check_number,
    check_numbers,
    check_optional,
    check_type,
    require,
)
from tallybayes.features.label_types import fits_int64
from tallybayes.features.schema import Schema
from tallybayes.kinds import KINDS
from tallybayes.kinds.interfaces import FAMILIES, TextOptions
from tallybayes.model.model import AccuracyEstimate, Model
from tallybayes.model.settings import PRIORS, Settings
from tallybayes.model.weights import BIAS_TERMS, Recipe
from tallybayes.modelfile import policy
from tallybayes.modelfile.policy import read_by_class, write_by_class

MAX_ROWS = 1e30


def write_header(model: Model) -> dict[str, Any]:
    """Return all of the header but the entries that locate arrays."""
    classes = model.classes
    return {
        "schema": _write_schema(model.schema),
        "classes": classes,
        "rows": model.state.rows.tolist(),
        "settings": _write_settings(model.settings, classes),
        "recipe": model.recipe and _write_recipe(model.recipe, classes),
        "policy": policy.write_thresholds(model.thresholds, model.schema, classes),
        "estimate": model.estimate and _write_estimate(model.estimate, classes),
    }


def _write_schema(schema: Schema) -> dict[str, Any]:
    return {
        "columns": [column.to_header() for column in schema.columns],
        "families": schema.text_options.families,
        "buckets": schema.text_options.buckets,
        "multilabel": schema.multilabel,
        "label": schema.label,
        "label_separator": schema.label_separator,
        "weight": schema.weight,
        "width": schema.width,
        **({"file_columns": schema.file_columns} if schema.file_columns else {}),
        **({"derived": schema.derived} if schema.derived else {}),
        **({"group": schema.group} if schema.group else {}),
        **({"time": schema.time} if schema.time else {}),
    }


def read_schema(entry: Any) -> Schema:
    kinds = [KINDS.get(column["kind"]) for column in entry["columns"]]
    require(0 < len(kinds) <= limits.COLUMNS and all(kinds), "a column is unknown")
    columns = tuple(
        kind.from_header(column) for kind, column in zip(kinds, entry["columns"], strict=True) if kind
    )
    require(all(a.name < b.name for a, b in pairwise(columns)), "the columns are out of order")
    for column in columns:
        column.check_sources(columns)
    families = tuple(family for family in FAMILIES if family in entry["families"])
    require(families and list(families) == entry["families"], "a family is unknown")
    schema = Schema(
        columns,
        multilabel=check_type(entry["multilabel"], bool),
        label=check_type(entry["label"], str),
        label_separator=check_optional(entry["label_separator"], str) or None,
        weight=check_optional(entry["weight"], str),
        width=check_optional(entry["width"], int),
        file_columns=_read_names(entry.get("file_columns", [])),
        derived=_read_names(entry.get("derived", [])),
        group=check_optional(entry.get("group"), str),
        time=check_optional(entry.get("time"), str),
    )
    return schema.with_text_options(TextOptions(families, check_integer(entry["buckets"], 0, limits.BUCKETS)))


def _read_names(entry: Any) -> tuple[str, ...]:
    return tuple(check_type(name, str) for name in check_type(entry, list))


def read_classes(entry: Any) -> tuple[Label, ...]:
    types = set(map(type, check_type(entry, list)))
    require(
        len(entry) <= limits.CLASSES and len(types) <= 1 and types <= {str, int, bool}, "a label is unsound"
    )
    require(int not in types or all(map(fits_int64, entry)), "a label is too large")
    require(all(a < b for a, b in pairwise(entry)), "the classes are out of order")
    return tuple(entry)


def _write_settings(settings: Settings, classes: tuple[Label, ...]) -> dict[str, Any]:
    prior = settings.prior
    return {
        "rule": settings.rule,
        "alpha": settings.alpha,
        "prior": prior if isinstance(prior, str) else write_by_class(prior, classes),
        "variance": settings.variance,
        "precision": settings.precision,
        **({"targets": policy.write_targets(settings.targets, classes)} if settings.targets else {}),
    }


def read_settings(entry: Any, classes: tuple[Label, ...], multilabel: bool) -> Settings:
    settings = Settings.from_arguments(
        entry["rule"], entry["alpha"], None, entry["variance"], entry["precision"]
    )
    require(not settings.targets, "the precision is not a number")
    if "targets" in entry:
        settings = replace(settings, targets=policy.read_targets(entry["targets"], classes, multilabel))
    prior = entry["prior"]
    require(prior in PRIORS or not multilabel, "the prior does not fit the labels")
    return replace(settings, prior=prior if prior in PRIORS else read_by_class(prior, classes, lowest=0))


def _write_recipe(recipe: Recipe, classes: tuple[Label, ...]) -> dict[str, Any]:
    return {
        "columns": recipe.columns,
        "bias": recipe.bias,
        "offsets": write_by_class(recipe.offsets, classes),
        **({"as_tuned": _write_recipe(recipe.as_tuned, classes)} if recipe.as_tuned else {}),
        **({"refitted": True} if recipe.is_refitted else {}),
    }


def read_recipe(entry: Any, schema: Schema, classes: tuple[Label, ...]) -> Recipe:
    columns = zip(entry["columns"], schema.columns, strict=True)
    as_tuned = check_optional(entry.get("as_tuned"), dict)
    require(as_tuned is None or "as_tuned" not in as_tuned, "a recipe is nested too deeply")
    return Recipe(
        tuple(check_numbers(coefficients, column.n_terms) for coefficients, column in columns),
        check_numbers(entry["bias"], BIAS_TERMS),
        read_by_class(entry["offsets"], classes),
        None if as_tuned is None else read_recipe(as_tuned, schema, classes),
        as_tuned is not None and check_type(entry.get("refitted", False), bool),
    )


def _write_estimate(estimate: AccuracyEstimate, classes: tuple[Label, ...]) -> dict[str, Any]:
    return {
        "rows": estimate.model_rows,
        "classes": estimate.n_classes,
        "sample": estimate.sample_rows,
        "accuracy": estimate.accuracy,
        "low": estimate.low,
        "high": estimate.high,
        "coverage": estimate.coverage,
        "micro_f1": estimate.micro_f1,
        "holdout": estimate.holdout,
        **({"basis": estimate.basis} if estimate.basis else {}),
        **({} if estimate.plain_accuracy is None else {"plain_accuracy": estimate.plain_accuracy}),
        **({"outcomes": write_by_class(estimate.outcomes, classes)} if estimate.outcomes else {}),
    }


def read_estimate(entry: Any, classes: tuple[Label, ...]) -> AccuracyEstimate:
    return AccuracyEstimate(
        model_rows=check_number(entry["rows"], 0, MAX_ROWS),
        n_classes=check_integer(entry["classes"], 0, limits.CLASSES),
        sample_rows=check_integer(entry["sample"], 0, 2**63),
        accuracy=check_number(entry["accuracy"], 0, 1),
        low=check_number(entry["low"], 0, 1),
        high=check_number(entry["high"], 0, 1),
        coverage=check_number(entry["coverage"], 0, 1),
        micro_f1=None if entry["micro_f1"] is None else check_number(entry["micro_f1"], 0, 1),
        holdout=check_type(entry["holdout"], bool),
        basis=_read_names(entry.get("basis", [])),
        plain_accuracy=check_number(entry["plain_accuracy"], 0, 1) if "plain_accuracy" in entry else None,
        outcomes=policy.read_outcomes(entry.get("outcomes", []), classes),
    )
