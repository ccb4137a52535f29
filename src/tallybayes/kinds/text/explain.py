"""A text column's features in a user's terms: those of some texts, and those of the whole vocabulary."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import (
    FAMILIES,
    PAIRS,
    WORDS,
    CellExplanation,
    Contributions,
    CountedFeatures,
    WeightedFeatures,
)
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.spellings import END, START, decode_token, spell_pairs, spell_words, split_pairs
from tallybayes.kinds.tokens.weights import TokenWeights, Vocabulary

_TYPICAL_WORD_BYTES = 6


def explain_text(weights: TokenWeights, text: bytes, signs: Floats) -> CellExplanation:
    """Say what each word and pair of a text adds to a margin. A word's part includes its subwords'."""
    tokens = _native.tokenise(text)
    words, spellings = [decode_token(token) for token in tokens], StringColumn.from_bytes(tokens)
    scale = 1 / np.sqrt(max(len(set(tokens)), 1)) if weights.normalised else 1.0
    families = [(WORDS, spellings.keys(), words)] if tokens else []
    if weights.config.pairs and tokens:
        pairs = [" ".join(pair) for pair in pairwise([START, *words, END])]
        families.append((PAIRS, _native.pair_keys(spellings.keys(), weights.config.buckets), pairs))
    contributions: dict[str, float] = defaultdict(float)
    margins_by_family: list[Floats] = [np.zeros(0)] * len(FAMILIES)
    for family, keys, names in families:
        distinct, firsts, inverse, occurrences = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        chunks = weights.lookup_chunks(family, distinct, spellings[firsts] if family == WORDS else spellings)
        margins = np.concatenate([(chunk * signs).sum(axis=1) * scale for chunk in chunks])
        per_occurrence = margins / occurrences if weights.distinct else margins
        for name, margin in zip(names, per_occurrence[inverse].tolist(), strict=True):
            contributions[name] += margin
        margins_by_family[family] = margins[np.argsort(firsts)]  # In the order of their first appearance.
    shares = _native.token_shares(text, weights.config, weights.distinct, margins_by_family)
    return CellExplanation(list(contributions.items()), text, shares)


def find_strongest_words(
    weights: TokenWeights, texts: StringColumn, pairs: ClassPairs, most: int
) -> list[Contributions]:
    """Return the words that add most to each row's margin, each with its subwords and its share of pairs."""
    margins: list[Floats] = [np.zeros(0)] * len(FAMILIES)
    scales = np.ones(len(texts))
    for family in (WORDS, PAIRS) if weights.config.pairs else (WORDS,):
        bounds, keys, _, _ = _native.row_features(texts, weights.config, family)
        sizes = np.diff(bounds)
        if family == WORDS and weights.normalised:
            scales = 1 / np.sqrt(sizes.clip(1))
        spellings = _list_words(texts) if family == WORDS and weights.config.subwords else None
        own_pairs = ClassPairs(*(classes.repeat(sizes) for classes in pairs))
        margins[family] = find_margins(weights, family, keys, own_pairs, spellings) * scales.repeat(sizes)
    rows = _native.top_words(texts, weights.config, weights.distinct, margins, most)
    return [[(decode_token(word), margin) for word, margin in words] for words in rows]


def find_margins(
    weights: TokenWeights, family: int, keys: Keys, pairs: ClassPairs, spellings: StringColumn | None = None
) -> Floats:
    """Return what each feature adds to the margin of its own pair of classes. Features may repeat.

    Words that have subwords need `spellings`: one for each distinct key, in ascending order of the keys.
    """
    order = np.argsort(keys)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = np.diff(keys[order]) != 0
    distinct, places = keys[order[is_first]], np.cumsum(is_first) - 1
    if spellings is None:
        spellings = StringColumn.from_bytes([b""])[np.zeros(len(distinct), np.int64)]
    margins = np.empty(len(keys))
    for chunk in chunk_slices(len(distinct), weights.n_classes):
        found = np.pad(weights.lookup(family, distinct[chunk], spellings[chunk]), ((0, 0), (0, 1)))
        inside = slice(*np.searchsorted(places, [chunk.start, chunk.stop]))
        own, rows = order[inside], places[inside] - chunk.start
        margins[own] = found[rows, pairs.favoured[own]] - found[rows, pairs.against[own]]
    return margins


def _list_words(texts: StringColumn) -> StringColumn:
    """Return the distinct words of some texts, in ascending order of their keys."""
    words = StringColumn.from_bytes(list(set(chain.from_iterable(map(_native.tokenise, texts.to_bytes())))))
    return words[np.unique(words.keys(), return_index=True)[1]]


def list_counted_features(column: TokenColumn, counts: TokenCounts) -> Iterator[CountedFeatures]:
    for family in _readable_families(column):
        name = partial(_name_features, counts, family, counts.keys(family))
        yield CountedFeatures(*counts.table(family).entries(), name, are_pairs=family == PAIRS)


def list_weighted_features(column: TokenColumn, weights: TokenWeights) -> Iterator[WeightedFeatures]:
    vocabulary = weights.vocabulary
    for family in _readable_families(column):
        keys = vocabulary.keys(family)
        yield WeightedFeatures(
            weights.lookup_chunks(family, keys, vocabulary.spellings(family, keys)),
            partial(_name_features, vocabulary, family, keys),
            are_pairs=family == PAIRS,
            frequency_proxy=_guess_frequencies(weights, keys) if family == WORDS else 1.0,
        )


def _readable_families(column: TokenColumn) -> Iterator[int]:
    """Subwords are shown through the words that hold them. A bucket of pairs has no name to show."""
    if column.families != (PAIRS,):
        yield WORDS
    if column.config.pairs and not column.config.buckets:
        yield PAIRS


def _name_features(vocabulary: Vocabulary, family: int, keys: Keys, indices: Ints) -> list[tuple[str, ...]]:
    if family == WORDS:
        return [(word,) if word else () for word in spell_words(vocabulary, keys[indices])]
    return [(" ".join(pair), *pair) if all(pair) else () for pair in spell_pairs(vocabulary, keys[indices])]


def _guess_frequencies(weights: TokenWeights, words: Keys) -> Floats:
    """Guess the square root of how common each word is, in a shrunk model.

    Shrinking keeps the pairs that are common, so a common word is in many of them. A long word is marked
    down, because its weight is the sum of many subwords' and so is large however rare the word is.
    """
    vocabulary, guesses = weights.vocabulary, np.ones(len(words))
    if weights.config.pairs:
        paired = np.sort(np.concatenate(split_pairs(vocabulary, vocabulary.keys(PAIRS))))
        guesses = np.sqrt(1 + np.searchsorted(paired, words, "right") - np.searchsorted(paired, words))
    if weights.config.subwords:
        guesses /= (vocabulary.spellings(WORDS, words).sizes() / _TYPICAL_WORD_BYTES).clip(1)
    return guesses
