"""From the keys of words, pairs and subwords back to text that a person can read."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Ints, Keys
from tallybayes.kinds.interfaces import PAIRS, WORDS
from tallybayes.kinds.tokens.weights import Vocabulary

START, END = "<start>", "<end>"
"""The names of a text's two edges, which pair with its first word and its last."""

_SUBWORD_LENGTHS = (3, 4, 5)
_SUBWORDS_PER_WORD = 16  # About as many as a word has. It only sets the size of a chunk.


def decode_token(token: bytes) -> str:
    """Return a token as people write it. The tokeniser keeps accents apart from their letters."""
    return unicodedata.normalize("NFC", token.decode(errors="replace"))


def tokenise(text: str) -> list[str]:
    return [decode_token(token) for token in _native.tokenise(text.encode(errors="surrogatepass"))]


def spell_words(vocabulary: Vocabulary, keys: Keys, edge: str = "") -> list[str]:
    """Return each word, or an empty string where its spelling was not kept."""
    spellings = zip(keys.tolist(), vocabulary.spellings(WORDS, keys).to_bytes(), strict=True)
    return [edge if key == _native.EDGE else decode_token(spelling) for key, spelling in spellings]


def spell_values(vocabulary: Vocabulary, keys: Keys) -> list[str]:
    """Return each of a category's values. Unlike words, they are kept just as they were written."""
    return [spelling.decode(errors="replace") for spelling in vocabulary.spellings(WORDS, keys).to_bytes()]


def spell_pairs(vocabulary: Vocabulary, keys: Keys) -> list[tuple[str, str]]:
    """Return the two words of each pair."""
    lefts, rights = split_pairs(vocabulary, keys)
    return list(zip(spell_words(vocabulary, lefts, START), spell_words(vocabulary, rights, END), strict=True))


def split_pairs(vocabulary: Vocabulary, keys: Keys) -> tuple[Keys, Keys]:
    """Return the keys of each pair's two words. For a bucket or an unknown pair, they match no word."""
    spellings = vocabulary.spellings(PAIRS, keys).to_bytes()
    lefts = np.array([int.from_bytes(left, "little") for left in spellings], np.uint64)
    return lefts, _native.right_of_pairs(keys, lefts)


def split_subwords(words: StringColumn) -> Iterator[tuple[StringColumn, Ints]]:
    """Yield the subwords of these words, some at a time, with the index of the word that each comes from."""
    marked = np.frombuffer(b"".join(b"<%b>" % word for word in words.to_bytes()), np.uint8)
    word_starts = np.append(0, np.cumsum(words.sizes() + 2))
    for chunk in chunk_slices(len(words), _SUBWORDS_PER_WORD):
        low, high = word_starts[chunk.start], word_starts[chunk.stop]
        starts = np.append(low + np.flatnonzero(marked[low:high] & 0xC0 != 0x80), high)  # Of characters.
        owners = np.searchsorted(word_starts, starts[:-1], "right") - 1
        for length in _SUBWORD_LENGTHS:
            firsts = np.flatnonzero(owners[: 1 - length] == owners[length - 1 :])
            yield StringColumn.from_spans(starts[firsts], starts[firsts + length], marked), owners[firsts]
