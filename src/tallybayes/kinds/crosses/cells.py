"""`Crosses`: some crosses of binnings, and the word that stands for each of their cells.

A *cell* of a cross is one bin from each of its binnings. Its word is the cross's index, in two characters,
and then a character for each bin: `0c201` is bins 2, 0 and 1 of cross 12. A row is then a short text with
a word for each cross, and is counted and scored by the code that handles texts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util.chunks import PART_BYTES, chunk_slices
from tallybayes._util.typing import Codes, Floats, Ints
from tallybayes._util.validate import check_integer, check_type, require
from tallybayes.kinds.crosses.binning import MOST_CODES, Binning, make_table, overlay, read_binning
from tallybayes.kinds.values import Values

DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
"""The character for each bin, and the digits of a cross's index."""
MOST_COLUMNS = 7
"""The most columns in one cross."""
PLAIN_WORDS = FeatureConfig()

_CHARACTERS = np.frombuffer(f"{DIGITS} ".encode(), np.uint8)
_DIGIT_OF = np.zeros(256, np.int64)
_DIGIT_OF[_CHARACTERS[:-1]] = np.arange(len(DIGITS))


@dataclass(frozen=True)
class Crosses:
    binnings: tuple[Binning, ...]
    members: tuple[tuple[int, ...], ...]
    """For each cross, the indices of its binnings."""

    @classmethod
    def from_binnings(cls, crosses: Sequence[Sequence[Binning]]) -> Self:
        index = {each: i for i, each in enumerate(dict.fromkeys(b for cross in crosses for b in cross))}
        return cls(tuple(index), tuple(tuple(index[binning] for binning in cross) for cross in crosses))

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def finest(self) -> dict[str, Binning]:
        """For each column that is crossed, all of its binnings laid over each other."""
        by_source: dict[str, list[Binning]] = {}
        for binning in self.binnings:
            by_source.setdefault(binning.source, []).append(binning)
        return {source: overlay(binnings) for source, binnings in by_source.items()}

    def encode(self, values: Mapping[str, Values]) -> Codes:
        """Return each row's bin in each of `finest`. That takes far less memory than the row's words."""
        return np.column_stack([binning.find_bins(values[name]) for name, binning in self.finest.items()])

    def write_words(self, codes: Codes) -> StringColumn:
        """Return a text for each row, with the word of its cell in each cross."""
        sources, offsets, tables, layout = self._writing_plan
        text = tables.take(codes[:, sources] + offsets).take(layout, axis=1)
        starts = np.arange(len(codes)) * len(layout)
        return StringColumn.from_spans(starts, starts + len(layout), text.ravel())

    def split_rows(self, n_rows: int) -> Iterator[slice]:
        """Cut rows into parts whose words can be written at once."""
        return chunk_slices(n_rows, len(self._writing_plan[-1]), PART_BYTES)

    def find_crosses(self, words: StringColumn) -> Ints:
        """Return the index of the cross that each word belongs to."""
        digits = _DIGIT_OF[np.array(words.to_bytes(), "S2").view(np.uint8).reshape(-1, 2)]
        indices: Ints = (digits[:, 0] * len(DIGITS) + digits[:, 1]).clip(max=len(self) - 1)
        return indices

    def describe(self, words: StringColumn) -> list[str]:
        """Put each word's cell in plain words, such as `plan = team and seats ≥ 10`."""
        return list(map(self._describe_cell, self.find_crosses(words).tolist(), words.to_bytes()))

    def sum_by_description(self, text: bytes, amounts: Floats) -> list[tuple[str, float]]:
        """Describe the cells in one row's text, each with its cross's amount.

        Crosses of the same columns may put the row in cells that read alike, and those make one entry.
        """
        sums: dict[str, float] = {}
        for cross, (word, amount) in enumerate(zip(text.split(), amounts.tolist(), strict=True)):
            description = self._describe_cell(cross, word)
            sums[description] = sums.get(description, 0.0) + amount
        return list(sums.items())

    def list_sources(self, cross: int) -> list[str]:
        """Return the names of the columns in one cross."""
        return [self.binnings[binning].source for binning in self.members[cross]]

    def to_header(self) -> dict[str, Any]:
        return {"binnings": [binning.to_header() for binning in self.binnings], "crosses": self.members}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        """Read what `to_header` wrote. Raise ValueError or TypeError if it is not that."""
        binnings = tuple(map(read_binning, check_type(entry["binnings"], list)))
        members = tuple(
            tuple(check_integer(index, 0, len(binnings) - 1) for index in check_type(cross, list))
            for cross in check_type(entry["crosses"], list)
        )
        require(0 < len(members) <= len(DIGITS) ** 2, "there are too many crosses, or none")
        require(all(0 < len(cross) <= MOST_COLUMNS for cross in members), "a cross has too many columns")
        require(len({i for cross in members for i in cross}) == len(binnings), "a binning is in no cross")
        crosses = cls(binnings, members)
        for binning in binnings:
            finest = crosses.finest[binning.source]
            require(type(binning) is type(finest), "a column is binned as both a number and a category")
            require(binning.n_bins <= len(DIGITS) and finest.n_bins <= MOST_CODES, "there are too many bins")
        return crosses

    def _describe_cell(self, cross: int, word: bytes) -> str:
        names = self._bin_names
        return " and ".join([names[i][code] for i, code in zip(self.members[cross], word[2:], strict=False)])

    @cached_property
    def _bin_names(self) -> list[list[str]]:
        """For each binning, the words for the bin that each byte stands for."""
        by_digit = ([each.describe(digit) for digit in range(len(DIGITS))] for each in self.binnings)
        digits = _DIGIT_OF.tolist()
        return [[names[digit] for digit in digits] for names in by_digit]

    @cached_property
    def _writing_plan(self) -> tuple[Ints, Ints, Codes, Ints]:
        """There is a table from a column's code to a character for each binning, and each fixed character.

        Return each table's column and offset, all the tables, and the table of each place in a row's text.
        """
        positions, first_fixed = {name: i for i, name in enumerate(self.finest)}, len(self.binnings)
        sources = [positions[binning.source] for binning in self.binnings] + [0] * len(_CHARACTERS)
        tables = [_CHARACTERS[make_table(binning, self.finest[binning.source])] for binning in self.binnings]
        layout: list[int] = []
        for index, cross in enumerate(self.members):
            digits = [first_fixed + digit for digit in divmod(index, len(DIGITS))]
            layout += [*digits, *cross, first_fixed + len(DIGITS)]
        return (
            np.array(sources),
            np.arange(len(sources)) * MOST_CODES,
            np.concatenate([*tables, _CHARACTERS.repeat(MOST_CODES)]),
            np.array(layout),
        )
