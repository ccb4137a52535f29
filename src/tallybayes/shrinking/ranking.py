"""The features that shrinking chooses among, and how often each may be expected in new rows."""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.counts import TokenCounts, rows_holding
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.features.spellings import halves, pieces
from tallybayes.weights.scoring import TokenWeights
from tallybayes.weights.stored import located

_TOGETHER = 8.0  # The pieces of a word mostly err the same way, so their errors add up faster than noise.
_LUCK = 1.5


@dataclass(frozen=True, eq=False)
class Family:
    """Features in the order in which a file lists them."""

    keys: Keys
    spellings: StringColumn
    seen: Floats
    """How often each may be expected in new rows, as many as were learned. A subword: in unknown words."""
    masses: Floats
    """What a squared error in a feature's weights may be expected to add to those of all the rows' scores."""


@dataclass(frozen=True, eq=False)
class Candidates:
    families: tuple[Family, Family, Family]
    neighbours: Ints | None
    """Each pair's left and right token: 0 for the text's edge, i + 1 for word i. None with buckets."""
    inheriting: Floats
    """For each subword, `seen` summed over the words that hold it."""

    @staticmethod
    def of(weights: TokenWeights, counts: TokenCounts, multilabel: bool, total: float) -> "Candidates":
        keys, rows = counts.keys(WORDS), _rows(counts.table(WORDS), multilabel)
        spellings = counts.spellings(WORDS, keys)
        order = _in_order(spellings)
        order = order[((spellings.keys() == keys) & (spellings.sizes() > 0))[order]]
        keys, rows, spellings = keys[order], rows[order], spellings[order]
        once = float(np.quantile(rows, 0.25)) if len(rows) else 1.0  # One row, whatever the rows' weights.
        length = max(rows.sum() / total, 1.0) if weights.normalised else 1.0

        def family(keys: Keys, spellings: StringColumn, rows: Floats, gain: float = 1.0) -> Family:
            seen = rows * rows / (rows + 2 * once)  # Much as Good and Turing have it: the rare get rarer.
            # Without some luck, features that are alike would all go at once, and the size would jump.
            luck = _LUCK ** ((keys >> np.uint64(40)) / 2**23 - 1)
            return Family(keys, spellings, seen, seen * luck * (gain / length))

        words = family(keys, spellings, rows)
        pairs = subwords = family(keys[:0], StringColumn.from_strings([]), rows[:0])
        neighbours, inheriting = None, rows[:0]
        if weights.reading.pairs:
            found, held = counts.keys(PAIRS), _rows(counts.table(PAIRS), multilabel)
            if not weights.reading.buckets:
                order, neighbours = _neighbours(*halves(counts.spellings, found), keys)
                found, held = found[order], held[order]
            pairs = family(found, StringColumn.from_strings([]), held)
        if weights.reading.subwords:
            rarity = once * np.minimum(once / rows, 1) ** 2  # Unknown words are most like the rare ones.
            shares = np.array([rarity, words.seen])
            found, (held, inheriting), spelled = _pieces(spellings, shares, counts.keys(SUBWORDS))
            subwords = family(found, spelled, held, _TOGETHER)
        return Candidates((words, pairs, subwords), neighbours, inheriting)


def _rows(table: CountTable, multilabel: bool) -> Floats:
    return rows_holding(table, multilabel).clip(limits.WEIGHT_STEP)


def _in_order(spellings: StringColumn) -> Ints:
    listed = spellings.to_bytes()
    return np.array(sorted(range(len(listed)), key=listed.__getitem__), np.int64)


def _neighbours(lefts: Keys, rights: Keys, words: Keys) -> tuple[Ints, Ints]:
    """Which pairs are of known tokens, in the order of those tokens; and the tokens."""
    tokens = np.append(np.uint64(_native.EDGE), words)
    by_key = np.argsort(tokens)
    known, at = located(tokens[by_key], np.column_stack([lefts, rights]).ravel())
    whole = known.reshape(-1, 2).all(axis=1)
    neighbours = by_key[at].reshape(-1, 2)[whole]
    order = np.argsort(neighbours[:, 0] * len(tokens) + neighbours[:, 1])
    return np.flatnonzero(whole)[order], neighbours[order]


def _pieces(words: StringColumn, shares: Floats, keys: Keys) -> tuple[Keys, Floats, StringColumn]:
    """The subwords that these words hold: their keys, the sums of their holders' shares, their spellings."""
    sums, spelled = np.zeros((len(shares), len(keys))), np.full(len(keys), b"", object)
    for some, holders in pieces(words):
        known, places = located(keys, some.keys())
        at, places = np.flatnonzero(known), places[known]
        distinct, firsts = np.unique(places, return_index=True)
        spelled[distinct] = np.array(some[at[firsts]].to_bytes(), object)
        for total, share in zip(sums, shares, strict=True):
            np.add.at(total, places, share[holders[at]])
    held = np.flatnonzero(sums[0])
    spellings = StringColumn.from_bytes(spelled[held].tolist())
    order = _in_order(spellings)
    return keys[held[order]], sums[:, held[order]], spellings[order]
