"""Weights that are held as numbers, and not made from counts."""

from dataclasses import dataclass, replace

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring, TokenWeights


def located(ascending: Keys, keys: Keys) -> tuple[Flags, Ints]:
    """Which of the keys are among the ascending ones, and where."""
    at = np.searchsorted(ascending, keys).clip(max=len(ascending) - 1)
    return ascending[at] == keys if len(ascending) else np.zeros(len(keys), bool), at


@dataclass(frozen=True, eq=False)
class Stored:
    """One family's features, in ascending order of their keys, with a weight for each class."""

    keys: Keys
    weights: Floats

    def __call__(self, keys: Keys) -> tuple[Flags, Floats]:
        """Which of the features are here, and the weights of those."""
        known, at = located(self.keys, keys)
        return known, self.weights[at[known]].astype(np.float64)


@dataclass(frozen=True, eq=False)
class Refinement:
    """Discriminative weights, to be added to those of the blend."""

    columns: tuple[tuple[Stored, ...] | Floats, ...]
    """For text, the three families; for a category, its values; for a number, a row for each bin."""
    bias: Floats

    def added_to(self, scoring: Scoring) -> Scoring:
        columns = tuple(_added(*pair) for pair in zip(scoring.columns, self.columns, strict=True))
        return replace(scoring, columns=columns, bias=scoring.bias + self.bias)


def _added(column: ColumnWeights, extra: tuple[Stored, ...] | Floats) -> ColumnWeights:
    if isinstance(column, NumberWeights):
        assert not isinstance(extra, tuple)
        return replace(column, steps=column.steps + extra)
    assert isinstance(column, TokenWeights) and isinstance(extra, tuple)
    counted = column.make

    def make(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, weights = counted(family, keys)
        refined, more = extra[family](keys[known])
        weights[refined] += more
        return known, weights

    return replace(column, make=make)
