"""Checks for values that come from a model file, which may be damaged or forged.

Each raises ValueError or TypeError. `modelfile` reports those as damage to the file.
"""

from typing import Any, TypeVar

import numpy as np

from tallybayes._util.typing import Floats

Value = TypeVar("Value")

MAX_WEIGHT = 1e12  # The limit on any stored weight or coefficient, so that no sum of them overflows.


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def check_type(value: Any, expected: type[Value]) -> Value:
    require(type(value) is expected, f"{value!r:.40} is not of the type {expected.__name__}")
    return value  # type: ignore[no-any-return]


def check_optional(value: Any, expected: type[Value]) -> Value | None:
    return None if value is None else check_type(value, expected)


def check_integer(value: Any, lowest: int, highest: int) -> int:
    require(lowest <= check_type(value, int) <= highest, "a number is out of range")
    return int(value)


def check_number(value: Any, lowest: float = -MAX_WEIGHT, highest: float = MAX_WEIGHT) -> float:
    require(type(value) in (int, float) and lowest <= value <= highest, "a number is out of range")
    return float(value)


def check_numbers(values: Any, length: int) -> tuple[float, ...]:
    require(len(check_type(values, list)) == length, "a list of numbers has the wrong length")
    return tuple(map(check_number, values))


def check_bounded(array: Floats, limit: float = MAX_WEIGHT) -> Floats:
    """Return the array if all its numbers are within ±`limit`, which NaN is not."""
    require(
        not array.size or (-limit <= np.min(array) and np.max(array) <= limit), "a weight is out of range"
    )
    return array
