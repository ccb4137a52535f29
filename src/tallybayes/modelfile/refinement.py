"""Refined weights in a model file."""

from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.features.schema import FAMILIES
from tallybayes.modelfile.checks import bounded, require
from tallybayes.modelfile.container import Packer, Unpacker
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring
from tallybayes.weights.stored import Refinement, Stored


def pack(refinement: Refinement, packer: Packer) -> dict[str, Any]:
    def weights(array: Floats) -> list[int]:
        return packer.add(array.astype(np.float32, copy=False))

    columns = [
        [[packer.add(family.keys), weights(family.weights)] for family in column]
        if isinstance(column, tuple)
        else weights(column)
        for column in refinement.columns
    ]
    return {"columns": columns, "bias": weights(refinement.bias)}


def unpack(entry: Any, counted: Scoring, file: Unpacker) -> Refinement:
    """`counted` is the blend that the weights add to."""

    def weights(place: Any, *rows: int) -> Floats:
        return bounded(file.array(place, np.float32, *rows, len(counted.bias)))

    def stored(keys_place: Any, weights_place: Any) -> Stored:
        keys = file.array(keys_place, np.uint64)
        require((keys[1:] > keys[:-1]).all(), "the keys are out of order")
        return Stored(keys, weights(weights_place, len(keys)))

    def column(places: Any, base: ColumnWeights) -> tuple[Stored, ...] | Floats:
        if isinstance(base, NumberWeights):
            return weights(places, len(base.steps))
        require(len(places) == (1 if base.reading.whole else len(FAMILIES)), "a family's weights are missing")
        return tuple(stored(*pair) for pair in places)

    columns = tuple(column(*pair) for pair in zip(entry["columns"], counted.columns, strict=True))
    return Refinement(columns, weights(entry["bias"]))
