"""Matching a category's cells to the values that a model knows, when their container spells them otherwise.

A model keeps each value as it was spelled in training. Only a cell that it does not know is matched by value,
so a known spelling never changes its meaning.
"""

from functools import cached_property

import numpy as np

from tallybayes._native import StringColumn
from tallybayes.io import convert, spelling
from tallybayes.io.batch import Cells
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.identity_index import IdentityIndex
from tallybayes.kinds.tokens.weights import Vocabulary

_PROBED_VALUES = 16


class KnownValues:
    """The values of one column of a trained model."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def respell(self, values: StringColumn, cells: Cells) -> StringColumn:
        """Return `values`, which were read from `cells`, in the model's spelling where it has another."""
        if not (
            self._has_spellings or _starts_with_spellings(values) or spelling.is_stored_indirectly(cells)
        ):
            return values
        keys = values.keys()
        unknown = np.flatnonzero(~self.vocabulary.contains(WORDS, keys) & (values.sizes() > 0))
        if not len(unknown):
            return values
        _, firsts, codes = np.unique(keys[unknown], return_index=True, return_inverse=True)
        rows = unknown[firsts]
        found = [
            self._find(text, cells[row : row + 1]) or own
            for row, text, own in zip(
                rows.tolist(), convert.decode(values[rows]), values[rows].to_bytes(), strict=True
            )
        ]
        places = np.arange(len(values))
        places[unknown] = len(values) + codes
        return StringColumn.concat([values, StringColumn.from_bytes(found)])[places]

    def _find(self, text: str, cell: Cells) -> bytes | None:
        from tallybayes.io.identities import are_different_codes, list_identities

        matches = (self._index.find(each, self.vocabulary) for each in list_identities(text, cell))
        found = next(filter(None, matches), None)
        return None if found is None or are_different_codes(text, cell, found) else found

    @cached_property
    def _has_spellings(self) -> bool:
        vocabulary = self.vocabulary
        if isinstance(vocabulary, TokenCounts):
            keys = vocabulary.tables[WORDS].first_keys(_PROBED_VALUES)
        else:
            keys = vocabulary.keys(WORDS)[:_PROBED_VALUES]
        return any(map(spelling.HAS_SPELLINGS.match, vocabulary.spellings(WORDS, keys).to_bytes()))

    @cached_property
    def _index(self) -> IdentityIndex:
        vocabulary = self.vocabulary
        if not isinstance(vocabulary, TokenCounts):
            return IdentityIndex(vocabulary)
        if vocabulary.identities is None:
            vocabulary.identities = IdentityIndex(vocabulary)
        return vocabulary.identities


def _starts_with_spellings(values: StringColumn) -> bool:
    """Look at the first value that is not missing. One container spells all of a column in one way."""
    if len(values) > 1:
        first = int((values.sizes() > 0).argmax())
        values = values[first : first + 1]
    return bool(spelling.HAS_SPELLINGS.match(b"".join(values.to_bytes())))
