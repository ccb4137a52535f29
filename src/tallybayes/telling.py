"""The words, pairs, values and ranges that tell each class apart from the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np

from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.counts import NumberCounts
from tallybayes.errors import notice
from tallybayes.features import display, spellings
from tallybayes.features.schema import PAIRS, WORDS, Column, Label, Schema
from tallybayes.model import Model
from tallybayes.summary import vocabularies
from tallybayes.tally import Tally
from tallybayes.weights.distribution import quantile_bins
from tallybayes.weights.scoring import NumberWeights, TokenWeights, Vocabulary

_BINS = 5
_LEAST_RATIO = 1.1
_PAIR_DISCOUNT = 0.75  # A pair is harder to read than a word, so it must tell clearly more.
_USUAL_BYTES = 6  # Of a word.
_PART_WEIGHTS = 2**20
_PAIRS_TRIED = 4  # For each one wanted, since most only repeat a word.

Strengths: TypeAlias = tuple[Ints, Ints, Floats]
"""(features, classes, strengths): how well feature `features[i]` marks out class `classes[i]`."""


@dataclass(frozen=True)
class _Candidate:
    strength: float
    name: str
    words: tuple[str, ...] = ()
    """The names of a pair's two words."""


def telling(model: Model, most: int) -> dict[Label, list[str]]:
    """Up to `most` features for each class, the most telling first."""
    if not isinstance(model.body, Tally):
        notice("a shrunk model has no counts, so these are judged by their weights, and some may be rare")
    found: list[list[_Candidate]] = [[] for _ in model.classes]
    if len(model.classes) > (not model.schema.multilabel):
        for at, vocabulary in enumerate(vocabularies(model)):
            candidates = (
                _ranges(model, at, most) if vocabulary is None else _tokens(model, at, vocabulary, most)
            )
            for label, candidate in candidates:
                found[label].append(candidate)
    return {label: list(islice(_ranked(own), most)) for label, own in zip(model.classes, found, strict=True)}


def _ranked(candidates: list[_Candidate]) -> Iterator[str]:
    """A pair is listed only if it tells more than either of its words."""
    listed: set[str] = set()
    for candidate in sorted(candidates, key=lambda c: (-c.strength, len(c.words), c.name)):
        if listed.isdisjoint(candidate.words):
            listed.add(candidate.name)
            yield candidate.name


def _tokens(model: Model, at: int, vocabulary: Vocabulary, most: int) -> Iterator[tuple[int, _Candidate]]:
    schema, column = model.schema, model.schema.columns[at]
    used = schema.used(column)
    families = [WORDS] * (used != (PAIRS,)) + [PAIRS] * (PAIRS in used and not schema.buckets)
    for family in families:
        keys = vocabulary.keys(family)
        if isinstance(model.body, Tally):
            counts = model.body.columns[at]
            assert not isinstance(counts, NumberCounts)
            strengths = _of_counts(*counts.table(family).entries(), model.body)
        else:
            weights = model.scoring.columns[at]
            assert isinstance(weights, TokenWeights)
            strengths = _of_tokens(weights, family, keys, schema.multilabel)
        features, labels, strength = _strongest(strengths, most * (_PAIRS_TRIED if family == PAIRS else 1))
        names = _names(schema, column, vocabulary, family, keys[features])
        for label, value, name in zip(labels.tolist(), strength.tolist(), names, strict=True):
            if name:
                yield label, _Candidate(value * (_PAIR_DISCOUNT if family == PAIRS else 1), name[0], name[1:])


def _ranges(model: Model, at: int, most: int) -> Iterator[tuple[int, _Candidate]]:
    if isinstance(model.body, Tally):
        counts = model.body.columns[at]
        assert isinstance(counts, NumberCounts)
        edges, binned = quantile_bins(counts, model.schema.multilabel, _BINS)
        slots, bins = np.nonzero(binned)
        strengths = _of_counts(bins, slots, binned[slots, bins], model.body)
    else:
        weights = model.scoring.columns[at]
        assert isinstance(weights, NumberWeights)
        edges = weights.edges if len(weights.edges) else np.array([weights.centre])
        ends = np.r_[edges[0] - weights.scale, edges, edges[-1] + weights.scale]
        strengths = _of_weights(weights.score((ends[:-1] + ends[1:]) / 2)[:, :-2], model.schema.multilabel)
    ends = np.r_[-np.inf, edges, np.inf]
    for place, label, strength in zip(*_strongest(strengths, most), strict=True):
        yield (
            label,
            _Candidate(strength, display.interval(model.schema.columns[at], *ends[place : place + 2])),
        )


def _of_counts(features: Ints, slots: Ints, rows: Floats, tally: Tally) -> Strengths:
    """√p · log (p / q), where p is the share of a class's rows that have a feature, and q that of the rest.

    The ratio alone would favour rarities, and p alone the commonest words. In the ratio, each side starts
    with a little doubt. A feature of a single row is left out unless its class is tiny.
    """
    own = slots < len(tally.classes)
    everywhere = ~own if tally.schema.multilabel else own
    overall = np.bincount(features[everywhere], rows[everywhere], features.max(initial=0) + 1)
    one = rows.min(initial=1.0)  # Rows may have small weights.
    kept = own & ((rows > one) | (3 * rows >= tally.rows[slots]))
    features, slots, rows = features[kept], slots[kept], rows[kept]
    size, elsewhere = tally.rows[slots], (overall[features] - rows).clip(0)
    rest = tally.total - size
    ratio = rows / (size + one / 2) / ((elsewhere + one) / (rest + 2 * one))
    favours = rows * rest > _LEAST_RATIO * elsewhere * size
    return features, slots, np.sqrt(rows / size) * np.log(ratio) * favours


def _of_tokens(weights: TokenWeights, family: int, keys: Keys, multilabel: bool) -> Strengths:
    step = max(_PART_WEIGHTS // weights.classes, 1)
    labels, leads = np.zeros(len(keys), np.int64), np.zeros(len(keys))
    for start in range(0, len(keys), step):
        some = slice(start, start + step)
        spelled = weights.vocabulary.spellings(family, keys[some]) if family == WORDS else None
        _, labels[some], leads[some] = _of_weights(weights.rows(family, keys[some], spelled), multilabel)
    return np.arange(len(keys)), labels, leads * _commonness(weights, keys) if family == WORDS else leads


def _commonness(weights: TokenWeights, words: Keys) -> Floats:
    """What stands in for √p where there are no counts.

    Shrinking keeps the pairs that are common, so a common word is in many. A long word's weight is the sum of
    many subwords, which makes it large however rare the word is.
    """
    vocabulary, found = weights.vocabulary, np.ones(len(words))
    if weights.reading.pairs:
        paired = np.sort(np.concatenate(spellings.halves(vocabulary.spellings, vocabulary.keys(PAIRS))))
        found = np.sqrt(1 + np.searchsorted(paired, words, "right") - np.searchsorted(paired, words))
    if weights.reading.subwords:
        found /= (vocabulary.spellings(WORDS, words).sizes() / _USUAL_BYTES).clip(1)
    return found


def _of_weights(weights: Floats, multilabel: bool) -> Strengths:
    """Where there are no counts: each feature's lead for the class that it favours most."""
    rival = 0.0 if multilabel else np.partition(weights, -2, axis=1)[:, -2]
    return np.arange(len(weights)), weights.argmax(axis=1), weights.max(axis=1) - rival


def _strongest(strengths: Strengths, most: int) -> Strengths:
    """Each class's `most` strongest features, among those that favour it."""
    features, labels, strength = strengths
    order = np.flatnonzero(strength > 0)
    order = order[np.lexsort((-strength[order], labels[order]))]
    order = order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < most]
    return features[order], labels[order], strength[order]


def _names(
    schema: Schema, column: Column, vocabulary: Vocabulary, family: int, keys: Keys
) -> list[tuple[str, ...]]:
    """Each feature's name and, after a pair's, those of its words. Nothing where a spelling was not kept."""
    spell = vocabulary.spellings
    if column.kind == "category":
        return [(display.value(column, value),) if value else () for value in spellings.values(spell, keys)]
    if family == WORDS:
        words = spellings.words(spell, keys)
        return [(display.in_text(schema, column, word),) if word else () for word in words]
    return [
        tuple(display.in_text(schema, column, name) for name in (" ".join(pair), *pair)) if all(pair) else ()
        for pair in spellings.pairs(spell, keys)
    ]
