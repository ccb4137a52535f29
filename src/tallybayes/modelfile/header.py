"""A model's schema, settings and tuning, to and from the header of its file."""

from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from tallybayes._util import limits
from tallybayes.decisions import NEVER, Policy
from tallybayes.features.schema import FAMILIES, Column, Label, Schema
from tallybayes.model import Estimate, Model
from tallybayes.modelfile.checks import by_class, number, numbers, optional, per_class, require, typed, whole
from tallybayes.settings import PRIORS, Settings
from tallybayes.weights.blend import TERMS, Recipe

MOST_ROWS = 1e30


def described(model: Model) -> dict[str, Any]:
    classes, settings, recipe, policy = model.classes, model.settings, model.recipe, model.policy
    prior = settings.prior if isinstance(settings.prior, str) else per_class(settings.prior, classes)
    return {
        "schema": asdict(model.schema),
        "classes": classes,
        "rows": model.body.rows.tolist(),
        "settings": {**asdict(settings), "prior": prior},
        "recipe": recipe and {**asdict(recipe), "offsets": per_class(recipe.offsets, classes)},
        "policy": {**asdict(policy), "cutoffs": per_class(policy.cutoffs, classes)},
        "estimate": model.estimate and asdict(model.estimate),
    }


def schema(entry: Any) -> Schema:
    columns = tuple(Column(typed(column["name"], str), column["kind"]) for column in entry["columns"])
    require(
        0 < len(columns) <= limits.COLUMNS and all(c.kind in TERMS for c in columns), "a column is unknown"
    )
    require(all(a.name < b.name for a, b in pairwise(columns)), "the columns are out of order")
    families = tuple(family for family in FAMILIES if family in entry["families"])
    require(families and list(families) == entry["families"], "a family is unknown")
    return Schema(
        columns,
        families,
        whole(entry["buckets"], 0, 2**32),
        typed(entry["multilabel"], bool),
        typed(entry["label"], str),
        optional(entry["label_separator"], str) or None,
        optional(entry["weight"], str),
        optional(entry["width"], int),
    )


def classes(entry: Any) -> tuple[Label, ...]:
    kinds = set(map(type, typed(entry, list)))
    require(
        len(entry) <= limits.CLASSES and len(kinds) <= 1 and kinds <= {str, int, bool}, "a label is unsound"
    )
    require(int not in kinds or all(-(2**63) <= label < 2**63 for label in entry), "a label is too large")
    require(all(a < b for a, b in pairwise(entry)), "the classes are out of order")
    return tuple(entry)


def settings(entry: Any, labels: tuple[Label, ...], multilabel: bool) -> Settings:
    found = Settings.checked(entry["rule"], entry["alpha"], None, entry["variance"], entry["precision"])
    prior = entry["prior"]
    require(prior in PRIORS or not multilabel, "the prior does not fit the labels")
    return replace(found, prior=prior if prior in PRIORS else by_class(prior, labels, 0))


def recipe(entry: Any, layout: Schema, labels: tuple[Label, ...]) -> Recipe:
    pairs = zip(entry["columns"], layout.columns, strict=True)
    columns = tuple(numbers(values, TERMS[column.kind]) for values, column in pairs)
    return Recipe(columns, numbers(entry["bias"], 2), by_class(entry["offsets"], labels))


def policy(entry: Any, labels: tuple[Label, ...]) -> Policy:
    return Policy(
        None if entry["threshold"] is None else number(entry["threshold"], -NEVER, NEVER),
        number(entry["familiarity"], 0, 1),
        number(entry["cutoff"]),
        by_class(entry["cutoffs"], labels),
        typed(entry["at_least_one"], bool),
    )


def estimate(entry: Any) -> Estimate:
    return Estimate(
        number(entry["rows"], 0, MOST_ROWS),
        whole(entry["classes"], 0, limits.CLASSES),
        whole(entry["sample"], 0, 2**63),
        number(entry["accuracy"], 0, 1),
        number(entry["low"], 0, 1),
        number(entry["high"], 0, 1),
        number(entry["coverage"], 0, 1),
        None if entry["micro_f1"] is None else number(entry["micro_f1"], 0, 1),
        typed(entry["holdout"], bool),
    )
