"""`Targets`: what a user asks of single classes, and how many rows may be given up to catch unknown ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, quote, quote_all
from tallybayes.features.label_types import cast_label

Value = TypeVar("Value")

_MAX_COST = 1e9
_EXAMPLES = {"precision": 0.95, "recall": 0.9, "cost": 5}


@dataclass(frozen=True)
class Targets:
    precision: Mapping[Label, float] = field(default_factory=dict)
    """For some classes, the share of the sure answers of that class that should be right."""
    recall: Mapping[Label, float] = field(default_factory=dict)
    """For some classes, the share of their rows that should be given their label."""
    cost: Mapping[Label, float] = field(default_factory=dict)
    """For some classes, what missing one of their rows costs, where any other mistake costs 1."""
    reject: float | None = None
    """The share of familiar rows that may be called unsure, to catch rows of no known class."""

    @staticmethod
    def from_arguments(precision: Any, recall: Any, cost: Any, reject: Any) -> "Targets":
        """Check a user's values. The first three are None or mappings by label."""
        return Targets(
            _check_by_class(precision, "precision"),
            _check_by_class(recall, "recall"),
            _check_by_class(cost, "cost"),
            None if reject is None else check_share(reject, "reject", 0.05),
        )

    def __bool__(self) -> bool:
        return bool(self.labels) or self.reject is not None

    @property
    def labels(self) -> set[Label]:
        return {*self.precision, *self.recall, *self.cost}

    def match(self, classes: tuple[Label, ...], multilabel: bool) -> "Targets":
        """Return the targets with each label matched to the class that is written as it is."""
        if multilabel and self.reject is not None:
            raise TallyError(
                "--reject is for one label a row, as is reject= in Python; to let a model with several give "
                "a row no label, train it on some rows that have none"
            )
        matched = {name: _match_labels(getattr(self, name), name, classes) for name in _EXAMPLES}
        return Targets(**matched, reject=self.reject)

    def update(self, newer: "Targets") -> "Targets":
        """Return these targets with the newer ones, which win where both are for the same thing."""
        joined = {name: {**getattr(self, name), **getattr(newer, name)} for name in _EXAMPLES}
        return Targets(**joined, reject=newer.reject or self.reject)

    def relabel(self, new_names: Mapping[Label, Label]) -> "Targets":
        moved: dict[str, Any] = {name: move_labels(getattr(self, name), new_names) for name in _EXAMPLES}
        return replace(self, **moved)


class TargetOutcome(NamedTuple):
    """How a class that has a target fared on the held-out rows. A share of no rows is None."""

    recall: float | None
    precision: float | None
    plain_recall: float | None
    """With `plain_precision`, the same figures if no class had a recall or a cost."""
    plain_precision: float | None
    coverage: float | None
    """The share of the rows that are given the class that are sure."""
    sure_precision: float | None


def move_labels(values: Mapping[Label, Value], new_names: Mapping[Label, Label]) -> dict[Label, Value]:
    """Rename the keys, and drop those with no new name. Where several get one name, the last is kept."""
    return {new: values[old] for old, new in new_names.items() if old in values}


def split_precision(precision: Any) -> tuple[float | None, Mapping[Any, Any] | None]:
    """Return the plain precision and those by class. In a mapping, the plain one has the key None."""
    by_class = None
    if isinstance(precision, Mapping):
        by_class = {label: share for label, share in precision.items() if label is not None}
        precision = precision.get(None)
    return None if precision is None else check_share(precision, "precision", 0.95), by_class


def check_share(share: Any, name: str, example: float) -> float:
    if not (is_number(share) and 0 < share < 1):
        raise TallyError(f"{name} must be above 0 and below 1, such as {example}, not {share!r}")
    return float(share)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _check_by_class(values: Any, name: str) -> dict[Label, float]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or None in values:
        raise TallyError(
            f"{name} is for single classes: write --{name} LABEL={_EXAMPLES[name]}, or "
            f"{name}={{LABEL: {_EXAMPLES[name]}}} in Python"
        )
    check = _check_cost if name == "cost" else check_share
    return {label: check(x, f"the {name} of {quote(label)}", _EXAMPLES[name]) for label, x in values.items()}


def _check_cost(cost: Any, name: str, example: float) -> float:
    if not (is_number(cost) and 1 / _MAX_COST <= cost <= _MAX_COST):
        raise TallyError(f"{name} must be a number from 1e-9 to 1e9, such as {example}, not {cost!r}")
    return float(cost)


def _match_labels(values: Mapping[Label, float], name: str, classes: tuple[Label, ...]) -> dict[Label, float]:
    matched: dict[Label, float] = {}
    for written, value in values.items():
        try:
            label = cast_label(written, classes[0]) if classes else None
        except TallyError:
            label = None
        if label is None or label not in classes:
            raise TallyError(f"the {name} names {quote(written)}, but the classes are {quote_all(classes)}")
        if label in matched:
            raise TallyError(f"the {name} names {quote(label)} twice")
        matched[label] = value
    return dict(sorted(matched.items()))
