"""Rows in the form in which they are counted and scored."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from tallybayes.arrays import Floats, Ints
from tallybayes.features.schema import Label

Values: TypeAlias = Any
"""One column. Text and categories: a `_native.Texts`, where missing is empty. Numbers: float64, or NaN."""


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels of some rows: row `rows[i]` has the label `classes[codes[i]]`.

    `rows` ascends. With one label a row it holds each row once, but for those skipped for having none.
    """

    classes: tuple[Label, ...]
    """Sorted, distinct, and all of one type."""
    rows: Ints
    codes: Ints


@dataclass(frozen=True, slots=True)
class Examples:
    """Labelled rows."""

    values: list[Values]
    """One for each column of the schema."""
    labels: Labels
    weights: Floats
    """One for each row, a multiple of `limits.WEIGHT_STEP`; 0 for a row that is skipped."""
