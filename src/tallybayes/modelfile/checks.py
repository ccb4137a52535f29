"""Reading values from a header that may lie. Each raises ValueError or TypeError, which callers report."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.features.schema import Label

Value = TypeVar("Value")

LARGEST = 1e12  # Of any stored weight or coefficient, so that no sum of them overflows.


def require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(what)


def typed(value: Any, kind: type[Value]) -> Value:
    require(type(value) is kind, f"{value!r:.40} is not of the type {kind.__name__}")
    return value  # type: ignore[no-any-return]


def optional(value: Any, kind: type[Value]) -> Value | None:
    return None if value is None else typed(value, kind)


def whole(value: Any, least: int, most: int) -> int:
    require(least <= typed(value, int) <= most, "a number is out of range")
    return int(value)


def number(value: Any, least: float = -LARGEST, most: float = LARGEST) -> float:
    require(type(value) in (int, float) and least <= value <= most, "a number is out of range")
    return float(value)


def numbers(values: Any, count: int) -> tuple[float, ...]:
    require(len(typed(values, list)) == count, "a list of numbers has the wrong length")
    return tuple(map(number, values))


def bounded(array: Floats, most: float = LARGEST) -> Floats:
    require(not array.size or (-most <= np.min(array) and np.max(array) <= most), "a weight is out of range")
    return array


def per_class(values: Mapping[Label, float], classes: tuple[Label, ...]) -> list[float | None]:
    """Numbers that only some classes have, as the header holds them."""
    return [values.get(label) for label in classes] if values else []


def by_class(values: Any, classes: tuple[Label, ...], least: float = -LARGEST) -> dict[Label, float]:
    pairs = zip(classes, values, strict=True) if typed(values, list) else ()
    return {label: number(value, least) for label, value in pairs if value is not None}
