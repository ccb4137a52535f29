"""A model's crosses in plain words."""

from typing import TypedDict

import numpy as np

from tallybayes.inspection.top_features import rate_features
from tallybayes.kinds.crosses import find_crosses_column
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.interfaces import WORDS
from tallybayes.model.model import Model


class CrossSummary(TypedDict):
    columns: list[str]
    example: str | None
    """The cell that best marks out a class, such as `plan = team and seats ≥ 10`, if any does."""


def list_crosses(model: Model) -> list[CrossSummary]:
    """Describe each of the model's crosses, the strongest first."""
    if (column := find_crosses_column(model.schema.columns)) is None:
        return []
    crosses, examples = column.crosses, {}
    if model.classes:
        index = model.schema.columns.index(column)
        weights = model.scorer.columns[index]
        assert isinstance(weights, CrossWeights)
        vocabulary = weights.words.vocabulary
        for _, (features, _, importances) in rate_features(model, index):
            strongest_first = features[np.argsort(-importances, kind="stable")[: (importances > 0).sum()]]
            words = vocabulary.spellings(WORDS, vocabulary.keys(WORDS)[strongest_first])
            found, firsts = np.unique(crosses.find_crosses(words), return_index=True)
            examples = dict(zip(found.tolist(), crosses.describe(words[firsts]), strict=True))
    return [
        CrossSummary(columns=crosses.list_sources(cross), example=examples.get(cross))
        for cross in range(len(crosses))
    ]
