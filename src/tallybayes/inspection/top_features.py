"""The words, pairs, values and ranges that best tell each class from the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from tallybayes._util.typing import Floats, Ints, Label
from tallybayes.errors import notice
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.interfaces import CountedFeatures, WeightedFeatures
from tallybayes.model.model import Model
from tallybayes.tally import Tally

_MIN_RATIO = 1.1  # A feature must be this much commoner in a class than elsewhere.
_PAIR_DISCOUNT = 0.75  # A pair is harder to read than a word, so it must say clearly more.
_PAIRS_TRIED = 4  # For each one that is wanted, since most pairs only repeat one of their words.


class _Importances(NamedTuple):
    """Feature `features[i]` marks out class `classes[i]` as strongly as `values[i]`."""

    features: Ints
    classes: Ints
    values: Floats


@dataclass(frozen=True)
class _Candidate:
    importance: float
    name: str
    words: tuple[str, ...]
    """The names of its two words, if it is a pair."""


def find_top_features(model: Model, most: int) -> dict[Label, list[str]]:
    """Return up to `most` features for each class, the strongest first."""
    if model.is_shrunk:
        notice("a shrunk model has no counts, so these are judged by their weights, and some may be rare")
    by_class: list[list[_Candidate]] = [[] for _ in model.classes]
    columns = enumerate(model.schema.columns)
    rated = ((column, *each) for index, column in columns for each in rate_features(model, index))
    for column, group, importances in rated:
        features, classes, values = _keep_strongest(
            importances, most * (_PAIRS_TRIED if group.are_pairs else 1)
        )
        values = values * (_PAIR_DISCOUNT if group.are_pairs else 1)
        for index, value, names in zip(classes.tolist(), values.tolist(), group.name(features), strict=True):
            if names:
                name, *words = (model.schema.name_feature(column, each) for each in names)
                by_class[index].append(_Candidate(value, name, tuple(words)))
    return {label: list(islice(_rank(own), most)) for label, own in zip(model.classes, by_class, strict=True)}


def rate_features(
    model: Model, index: int
) -> Iterator[tuple[CountedFeatures | WeightedFeatures, _Importances]]:
    """Yield the features of one of the model's columns, with how strongly they mark out classes."""
    totals, column = model.state.totals, model.schema.columns[index]
    if totals.n_classes <= (0 if totals.multilabel else 1):  # There is no rest to tell a class from.
        return
    if isinstance(model.state, Tally):
        for counted in column.counted_features(model.state.counts[index], totals):
            yield counted, _rate_by_counts(counted, totals)
    else:
        for weighted in column.weighted_features(model.scorer.columns[index]):
            yield weighted, _rate_by_weights(weighted, totals.multilabel)


def _rate_by_counts(counted: CountedFeatures, totals: ClassTotals) -> _Importances:
    """Rate by √p · log (p / q), where p is the share of a class's rows that have a feature, and q the rest's.

    The ratio alone would favour rarities, and p alone the commonest words. Both sides of the ratio are
    smoothed a little. A feature of a single row is left out, unless its class is tiny.
    """
    features, classes, rows = counted.features, counted.classes, counted.rows
    is_real_class = classes < totals.n_classes
    once_each = ~is_real_class if totals.multilabel else is_real_class
    overall = np.bincount(features[once_each], rows[once_each], features.max(initial=0) + 1)
    one_row = rows.min(initial=1.0)  # Rows may have small weights.
    kept = is_real_class & ((rows > one_row) | (3 * rows >= totals.rows[classes]))
    features, classes, rows = features[kept], classes[kept], rows[kept]
    class_size, elsewhere = totals.rows[classes], (overall[features] - rows).clip(0)
    rest_size = totals.all_rows - class_size
    ratio = rows / (class_size + one_row / 2) / ((elsewhere + one_row) / (rest_size + 2 * one_row))
    favours_class = rows * rest_size > _MIN_RATIO * elsewhere * class_size
    return _Importances(features, classes, np.sqrt(rows / class_size) * np.log(ratio) * favours_class)


def _rate_by_weights(weighted: WeightedFeatures, multilabel: bool) -> _Importances:
    """Rate each feature by its lead for the class that it favours most, and by how common it seems to be."""
    classes, leads = [np.zeros(0, np.int64)], [np.zeros(0)]
    for weights in weighted.weights:
        runner_up = 0.0 if multilabel else np.partition(weights, -2, axis=1)[:, -2]
        classes.append(weights.argmax(axis=1))
        leads.append(weights.max(axis=1) - runner_up)
    values = np.concatenate(leads) * weighted.frequency_proxy
    return _Importances(np.arange(len(values)), np.concatenate(classes), values)


def _keep_strongest(importances: _Importances, most: int) -> _Importances:
    """Keep each class's `most` strongest features, among those that favour it."""
    features, classes, values = importances
    order = np.flatnonzero(values > 0)
    order = order[np.lexsort((-values[order], classes[order]))]
    order = order[np.arange(len(order)) - np.searchsorted(classes[order], classes[order]) < most]
    return _Importances(features[order], classes[order], values[order])


def _rank(candidates: list[_Candidate]) -> Iterator[str]:
    """Yield the names, the strongest first. A pair is listed only if it is stronger than its words."""
    shown: set[str] = set()
    for candidate in sorted(candidates, key=lambda c: (-c.importance, len(c.words), c.name)):
        if shown.isdisjoint(candidate.words):
            shown.add(candidate.name)
            yield candidate.name
