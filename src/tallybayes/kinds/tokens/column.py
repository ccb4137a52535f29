"""`TokenColumn`, the base of the text and category kinds."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.errors import TallyError
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import LabelAssignments
from tallybayes.kinds.column import Column
from tallybayes.kinds.interfaces import FAMILIES, SUBWORDS, WORDS, ArrayReader, ArrayWriter
from tallybayes.kinds.tokens.counts import TokenCounts, make_empty_table, pack_table, unpack_table
from tallybayes.kinds.tokens.row_features import could_hold
from tallybayes.kinds.tokens.weights import TokenWeights


class TokenColumn(Column[StringColumn, TokenCounts, TokenWeights]):
    """A column of strings, whose tokens are counted in tables."""

    has_classic_rules = True

    @property
    @abstractmethod
    def config(self) -> FeatureConfig:
        """How the native code makes features of a cell."""

    @property
    @abstractmethod
    def families(self) -> tuple[int, ...]:
        """The families of features that have weights."""

    @cached_property
    def stored_families(self) -> list[int]:
        """The families that have counts. Words always do, since the other families are made from them."""
        return sorted({WORDS, *self.families})

    def read(self, batch: Batch) -> StringColumn:
        if (cells := batch.columns.get(self.name)) is None:
            return StringColumn.from_strings([None] * batch.rows)
        strings = convert.to_strings(cells)
        if strings.max_size() > limits.CELL_BYTES:
            raise TallyError(
                f"{batch.where(int(strings.sizes().argmax()))}: the cell in column {self.name!r} is over the "
                f"limit of {limits.CELL_BYTES >> 20} MiB; shorten or split it"
            )
        return strings

    def fingerprint(self, values: StringColumn) -> tuple[Keys, Ints]:
        return values.fingerprints(self.config)

    def are_missing(self, values: StringColumn) -> bool:
        return not values.max_size()

    def count(self, values: StringColumn, labels: LabelAssignments) -> TokenCounts:
        if self.are_missing(values):
            return TokenCounts((make_empty_table(labels.n_classes),) * (1 + self.config.pairs))
        return TokenCounts(tuple(_native.count(values, self.config, *labels)))

    def add_up(self, parts: Sequence[TokenCounts]) -> TokenCounts:
        return TokenCounts.add_up(parts)

    def could_hold(self, counts: TokenCounts, values: StringColumn, removed: Floats) -> Flags:
        return could_hold(counts.tables, values, self.config, removed)

    def pack(self, counts: TokenCounts, arrays: ArrayWriter) -> dict[str, Any]:
        return {FAMILIES[family]: pack_table(counts.table(family), arrays) for family in self.stored_families}

    def unpack(self, entry: Any, arrays: ArrayReader, n_classes: int) -> TokenCounts:
        tables = {
            family: unpack_table(entry[FAMILIES[family]], arrays, n_classes)
            for family in self.stored_families
        }
        subwords = tables.pop(SUBWORDS, None)
        return TokenCounts(tuple(tables.values()), subwords)

    def n_features(self, source: TokenCounts | TokenWeights) -> int:
        vocabulary = source.vocabulary if isinstance(source, TokenWeights) else source
        return sum(len(vocabulary.keys(family)) for family in self.families)
