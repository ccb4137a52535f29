"""`IdentityIndex`: a category's values, by what they stand for however they are spelled."""

from itertools import compress

from tallybayes._native import StringColumn
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.tokens.weights import Vocabulary


class IdentityIndex:
    """The counts before and after an edit share one index, so that the edit need not copy it.

    It therefore only grows, and may list values that some of those counts lack.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._spellings: dict[str, set[bytes]] = {}
        self.add(vocabulary)

    def __len__(self) -> int:
        return len(self._spellings)

    def add(self, vocabulary: Vocabulary) -> None:
        from tallybayes.io.identities import identify

        for value in vocabulary.spellings(WORDS, vocabulary.keys(WORDS)).to_bytes():
            self._spellings.setdefault(identify(value.decode(errors="backslashreplace")), set()).add(value)

    def find(self, identity: str, vocabulary: Vocabulary) -> bytes | None:
        """Return the first in order of the vocabulary's values that have this identity."""
        if not (values := sorted(self._spellings.get(identity, ()))):
            return None
        return next(
            compress(values, vocabulary.contains(WORDS, StringColumn.from_bytes(values).keys())), None
        )
