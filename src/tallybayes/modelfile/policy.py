"""A model's targets and thresholds, and what the targets did, to and from the JSON header of its file.

An entry that version 1 of the format lacks is written only where it is in use.
"""

from collections.abc import Mapping
from typing import Any

from tallybayes._util import limits
from tallybayes._util.typing import Label
from tallybayes._util.validate import (
    MAX_WEIGHT,
    check_integer,
    check_number,
    check_numbers,
    check_type,
    require,
)
from tallybayes.features.schema import Schema
from tallybayes.kinds.number import NumberColumn
from tallybayes.model.decisions import NEVER_SURE, DecisionThresholds
from tallybayes.model.label_calibration import LabelCalibration
from tallybayes.model.leads import PROFILE_SIZE, Profile
from tallybayes.model.targets import TargetOutcome, Targets


def write_thresholds(thresholds: DecisionThresholds, schema: Schema, classes: tuple[Label, ...]) -> Any:
    ranges = thresholds.frozen_ranges
    optional = {
        "calibration": thresholds.calibration,
        "shifts": write_by_class(thresholds.shifts, classes),
        "thresholds": write_by_class(thresholds.min_confidences, classes),
        "leads": write_by_class(thresholds.min_leads, classes),
        "profiles": _write_profiles(thresholds.profiles, classes),
        "checks_ranges": thresholds.checks_ranges,
        "ranges": ranges and [ranges.get(column.name) for column in schema.columns],
    }
    return {
        "threshold": thresholds.min_confidence,
        "familiarity": thresholds.min_known_fraction,
        "cutoff": thresholds.default_cutoff,
        "cutoffs": write_by_class(thresholds.cutoffs, classes),
        "at_least_one": thresholds.at_least_one,
        **({} if thresholds.default_min_lead is None else {"lead": thresholds.default_min_lead}),
        **{key: value for key, value in optional.items() if value},
    }


def read_thresholds(entry: Any, schema: Schema, classes: tuple[Label, ...]) -> DecisionThresholds:
    threshold = entry["threshold"]
    misfits = ("shifts", "lead") if schema.multilabel else ("calibration",)
    require(not any(key in entry for key in misfits), "the policy does not fit the labels")
    require("lead" in entry or not {"leads", "profiles"} & set(entry), "the least lead is missing")
    return DecisionThresholds(
        min_confidence=None if threshold is None else check_number(threshold, -NEVER_SURE, NEVER_SURE),
        min_known_fraction=check_number(entry["familiarity"], 0, 1),
        default_cutoff=check_number(entry["cutoff"]),
        cutoffs=read_by_class(entry["cutoffs"], classes),
        at_least_one=check_type(entry["at_least_one"], bool),
        calibration=_read_calibration(entry["calibration"]) if "calibration" in entry else None,
        shifts=read_by_class(entry.get("shifts", []), classes),
        min_confidences=read_by_class(entry.get("thresholds", []), classes, -NEVER_SURE, NEVER_SURE),
        default_min_lead=check_number(entry["lead"], 0) if "lead" in entry else None,
        min_leads=read_by_class(entry.get("leads", []), classes, lowest=0),
        profiles=_read_profiles(entry.get("profiles", []), classes),
        checks_ranges=check_type(entry.get("checks_ranges", False), bool),
        frozen_ranges=_read_ranges(entry["ranges"], schema) if "ranges" in entry else {},
    )


def _write_profiles(profiles: Mapping[Label, Profile], classes: tuple[Label, ...]) -> list[Any]:
    index = {label: at for at, label in enumerate(classes)} if profiles else {}
    listed = {label: [[index[c] for c in each], list(each.values())] for label, each in profiles.items()}
    return write_by_class(listed, classes)


def _read_profiles(entry: Any, classes: tuple[Label, ...]) -> dict[Label, Profile]:
    profiles: dict[Label, Profile] = {}
    for label, (indices, weights) in _pair_with_classes(entry, classes):
        listed = [classes[check_integer(at, 0, len(classes) - 1)] for at in check_type(indices, list)]
        require(len(set(listed)) == len(listed) <= PROFILE_SIZE, "a profile is unsound")
        profiles[label] = dict(zip(listed, check_numbers(weights, len(listed)), strict=True))
    return profiles


def _read_calibration(entry: Any) -> LabelCalibration:
    calibration = LabelCalibration(*check_numbers(entry, 4))
    require(min(calibration[:3]) >= 0, "the calibration would change the order of labels")
    return calibration


def _read_ranges(entry: Any, schema: Schema) -> dict[str, tuple[float, float]]:
    ranges = {}
    for column, ends in zip(schema.columns, check_type(entry, list), strict=True):
        if ends is not None:
            low, high = (check_number(end, -limits.NUMBER, limits.NUMBER) for end in check_type(ends, list))
            require(isinstance(column, NumberColumn) and low <= high, "a range is unsound")
            ranges[column.name] = low, high
    return ranges


def write_targets(targets: Targets, classes: tuple[Label, ...]) -> dict[str, Any]:
    return {
        "precision": write_by_class(targets.precision, classes),
        "recall": write_by_class(targets.recall, classes),
        "cost": write_by_class(targets.cost, classes),
        "reject": targets.reject,
    }


def read_targets(entry: Any, classes: tuple[Label, ...], multilabel: bool) -> Targets:
    precision, recall, cost = (read_by_class(entry[key], classes) for key in ("precision", "recall", "cost"))
    require(entry["reject"] is None or not multilabel, "the targets do not fit the labels")
    reject = None if entry["reject"] is None else check_number(entry["reject"])
    return Targets.from_arguments(precision, recall, cost, reject)


def read_outcomes(entry: Any, classes: tuple[Label, ...]) -> dict[Label, TargetOutcome]:
    return {
        label: TargetOutcome(*(x if x is None else check_number(x, 0, 1) for x in check_type(shares, list)))
        for label, shares in _pair_with_classes(entry, classes)
    }


def write_by_class(values: Mapping[Label, Any], classes: tuple[Label, ...]) -> list[Any]:
    """Write values that only some classes have: one or null for each class, or none at all."""
    return [values.get(label) for label in classes] if values else []


def read_by_class(
    entry: Any, classes: tuple[Label, ...], lowest: float = -MAX_WEIGHT, highest: float = MAX_WEIGHT
) -> dict[Label, float]:
    return {label: check_number(x, lowest, highest) for label, x in _pair_with_classes(entry, classes)}


def _pair_with_classes(entry: Any, classes: tuple[Label, ...]) -> list[tuple[Label, Any]]:
    pairs = zip(classes, entry, strict=True) if check_type(entry, list) else ()
    return [(label, value) for label, value in pairs if value is not None]
