"""From the keys of words, pairs and subwords back to how they are written."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.typing import Ints, Keys
from tallybayes.features import display
from tallybayes.features.schema import PAIRS, WORDS

_PIECE_SIZES = (3, 4, 5)
_WORDS_AT_ONCE = 2**14

Spell: TypeAlias = Callable[[int, Keys], StringColumn]
"""A vocabulary's `spellings`."""


def words(spell: Spell, keys: Keys, edge: str = "") -> list[str]:
    """Each word as people write it, or nothing where its spelling was not kept."""
    spelled = zip(keys.tolist(), spell(WORDS, keys).to_bytes(), strict=True)
    return [edge if key == _native.EDGE else display.readable(spelling) for key, spelling in spelled]


def values(spell: Spell, keys: Keys) -> list[str]:
    """The same for a category's values, which are held as they were written."""
    return [spelling.decode(errors="replace") for spelling in spell(WORDS, keys).to_bytes()]


def pairs(spell: Spell, keys: Keys) -> list[tuple[str, str]]:
    """Each pair's two `words`."""
    lefts, rights = halves(spell, keys)
    return list(zip(words(spell, lefts, display.START), words(spell, rights, display.END), strict=True))


def halves(spell: Spell, keys: Keys) -> tuple[Keys, Keys]:
    """The keys of each pair's two words. Those of a bucket or a stranger are no word's."""
    lefts = np.array([int.from_bytes(left, "little") for left in spell(PAIRS, keys).to_bytes()], np.uint64)
    return lefts, _native.right_of_pairs(keys, lefts)


def pieces(spellings: StringColumn) -> Iterator[tuple[StringColumn, Ints]]:
    """The subwords of these words, some at a time, and the index of the word that holds each."""
    marked = np.frombuffer(b"".join(b"<%b>" % word for word in spellings.to_bytes()), np.uint8)
    bounds = np.append(0, np.cumsum(spellings.sizes() + 2))
    for first in range(0, len(spellings), _WORDS_AT_ONCE):
        low, high = bounds[first], bounds[min(first + _WORDS_AT_ONCE, len(spellings))]
        characters = np.append(low + np.flatnonzero(marked[low:high] & 0xC0 != 0x80), high)
        holders = np.searchsorted(bounds, characters[:-1], "right") - 1
        for size in _PIECE_SIZES:
            at = np.flatnonzero(holders[: 1 - size] == holders[size - 1 :])
            yield StringColumn.from_spans(characters[at], characters[at + size], marked), holders[at]
