"""`Refinement`: the weights that `--refine` adds to those that are made from counts."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.kinds.interfaces import ColumnWeights
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.scorer import LinearScorer

REFINABLE_KINDS = ("text", "category", "number", "date", "vector", "embedding")

ColumnRefinement: TypeAlias = tuple[DenseWeights, ...] | Floats
"""For text, the weights of its three families; for a category, of its values; for a number, of its bins.

A column of vectors has none, and so an empty tuple.
"""


@dataclass(frozen=True, eq=False)
class Refinement:
    columns: tuple[ColumnRefinement, ...]
    bias: Floats

    def add_to(self, scorer: LinearScorer) -> LinearScorer:
        columns = tuple(_add(*pair) for pair in zip(scorer.columns, self.columns, strict=True))
        return replace(scorer, columns=columns, bias=scorer.bias + self.bias)


def _add(weights: ColumnWeights[Any], extra: ColumnRefinement) -> ColumnWeights[Any]:
    if not isinstance(extra, tuple):
        assert isinstance(weights, NumberWeights)
        return replace(weights, steps=weights.steps + extra)
    if not extra:
        return weights
    assert isinstance(weights, TokenWeights)
    from_counts = weights.weight_fn

    def weigh(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = from_counts(family, keys)
        is_refined, more = extra[family].lookup(keys[known])
        found[is_refined] += more
        return known, found

    return replace(weights, weight_fn=weigh)
