"""The features that shrinking chooses among, and how often each may be expected in new rows."""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native, limits
from tallybayes._native import Table, Texts
from tallybayes.arrays import Floats, Ints, Keys
from tallybayes.counts import TokenCounts
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.modelfile.kept import located
from tallybayes.weights.scoring import TokenWeights

_PIECE_SIZES = (3, 4, 5)
_WORDS_AT_ONCE = 2**15
_TOGETHER = 8.0  # The pieces of a word mostly err the same way, so their errors add up faster than noise.
_LUCK = 1.5


@dataclass(frozen=True, eq=False)
class Family:
    """Features in the order in which a file lists them."""

    keys: Keys
    spellings: Texts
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

        def family(keys: Keys, spellings: Texts, rows: Floats, gain: float = 1.0) -> Family:
            seen = rows * rows / (rows + 2 * once)  # Much as Good and Turing have it: the rare get rarer.
            # Without some luck, features that are alike would all go at once, and the size would jump.
            luck = _LUCK ** ((keys >> np.uint64(40)) / 2**23 - 1)
            return Family(keys, spellings, seen, seen * luck * (gain / length))

        words = family(keys, spellings, rows)
        pairs = subwords = family(keys[:0], Texts.of([]), rows[:0])
        neighbours, inheriting = None, rows[:0]
        if weights.reading.pairs:
            found, held = counts.keys(PAIRS), _rows(counts.table(PAIRS), multilabel)
            if not weights.reading.buckets:
                order, neighbours = _neighbours(counts.spellings(PAIRS, found), found, keys)
                found, held = found[order], held[order]
            pairs = family(found, Texts.of([]), held)
        if weights.reading.subwords:
            rarity = once * np.minimum(once / rows, 1) ** 2  # Unknown words are most like the rare ones.
            shares = np.array([rarity, words.seen])
            found, (held, inheriting), pieces = _pieces(spellings, shares, counts.keys(SUBWORDS))
            subwords = family(found, pieces, held, _TOGETHER)
        return Candidates((words, pairs, subwords), neighbours, inheriting)


def _rows(table: Table, multilabel: bool) -> Floats:
    features, slots, rows = table.cells()
    counted = rows * (slots == table.classes - 1) if multilabel else rows
    return np.bincount(features, counted, len(table)).astype(np.float64).clip(limits.WEIGHT_STEP)


def _in_order(spellings: Texts) -> Ints:
    listed = spellings.encoded()
    return np.array(sorted(range(len(listed)), key=listed.__getitem__), np.int64)


def _neighbours(lefts: Texts, pairs: Keys, words: Keys) -> tuple[Ints, Ints]:
    """Which pairs are of known tokens, in the order of those tokens; and the tokens."""
    spelled = np.flatnonzero(lefts.sizes() == 8)
    left = np.frombuffer(b"".join(lefts[spelled].encoded()), np.uint64)
    tokens = np.append(np.uint64(_native.EDGE), words)
    by_key = np.argsort(tokens)
    both = np.column_stack([left, _native.right_of_pairs(pairs[spelled], left)])
    known, at = located(tokens[by_key], both.ravel())
    whole = known.reshape(-1, 2).all(axis=1)
    neighbours = by_key[at].reshape(-1, 2)[whole]
    order = np.argsort(neighbours[:, 0] * len(tokens) + neighbours[:, 1])
    return spelled[whole][order], neighbours[order]


def _pieces(words: Texts, shares: Floats, keys: Keys) -> tuple[Keys, Floats, Texts]:
    """The subwords that these words hold: their keys, the sums of their holders' shares, their spellings."""
    marked = np.frombuffer(b"".join(b"<%b>" % word for word in words.encoded()), np.uint8)
    bounds = np.append(0, np.cumsum(words.sizes() + 2))
    sums, (starts, ends) = np.zeros((len(shares), len(keys))), np.zeros((2, len(keys)), np.int64)
    for first in range(0, len(words), _WORDS_AT_ONCE):
        low, high = bounds[first], bounds[min(first + _WORDS_AT_ONCE, len(words))]
        characters = np.append(low + np.flatnonzero(marked[low:high] & 0xC0 != 0x80), high)
        holders = np.searchsorted(bounds, characters[:-1], "right") - 1
        for size in _PIECE_SIZES:
            at = np.flatnonzero(holders[: 1 - size] == holders[size - 1 :])
            known, places = located(keys, Texts.between(characters[at], characters[at + size], marked).keys())
            at, places = at[known], places[known]
            for total, share in zip(sums, shares, strict=True):
                np.add.at(total, places, share[holders[at]])
            starts[places], ends[places] = characters[at], characters[at + size]
    held = np.flatnonzero(sums[0])
    spellings = Texts.between(starts[held], ends[held], marked)
    order = _in_order(spellings)
    return keys[held[order]], sums[:, held[order]], spellings[order]
