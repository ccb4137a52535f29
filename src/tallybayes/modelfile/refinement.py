"""A refined model's extra weights, to and from its file."""

from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes._util.validate import check_bounded, require
from tallybayes.kinds.interfaces import FAMILIES, ArrayReader, ArrayWriter, ColumnWeights
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.model import Model
from tallybayes.model.refinement import REFINABLE_KINDS, ColumnRefinement, Refinement


def pack(refinement: Refinement, arrays: ArrayWriter) -> dict[str, Any]:
    def add_weights(weights: Floats) -> list[int]:
        return arrays.add(weights.astype(np.float32, copy=False))

    def add_column(column: ColumnRefinement) -> Any:
        if isinstance(column, tuple):
            return [[arrays.add(family.keys), add_weights(family.weights)] for family in column]
        return add_weights(column)

    return {
        "columns": [add_column(column) for column in refinement.columns],
        "bias": add_weights(refinement.bias),
    }


def unpack(entry: Any, unrefined: Model, arrays: ArrayReader) -> Refinement:
    """Read the weights that are to be added to those of `unrefined`, whose shapes they must match."""
    unrefined.schema.require_kinds(REFINABLE_KINDS, "refine the model")

    def read_weights(location: Any, *n_rows: int) -> Floats:
        return check_bounded(arrays.read(location, np.float32, *n_rows, len(unrefined.classes)))

    def read_family(keys_location: Any, weights_location: Any) -> DenseWeights:
        keys = arrays.read(keys_location, np.uint64)
        require((keys[1:] > keys[:-1]).all(), "the keys are out of order")
        return DenseWeights(keys, read_weights(weights_location, len(keys)))

    def read_column(locations: Any, base: ColumnWeights[Any]) -> ColumnRefinement:
        if isinstance(base, NumberWeights):
            return read_weights(locations, len(base.steps))
        if not isinstance(base, TokenWeights):
            require(locations == [], "a column of vectors is refined")
            return ()
        require(
            len(locations) == (1 if base.config.whole else len(FAMILIES)), "a family's weights are missing"
        )
        return tuple(read_family(*pair) for pair in locations)

    columns = tuple(
        read_column(*pair) for pair in zip(entry["columns"], unrefined.scorer.columns, strict=True)
    )
    return Refinement(columns, read_weights(entry["bias"]))
