"""The kind `crosses`: the joint values of columns that act together. `tuning.interactions` finds them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.typing import Codes, Floats, Ints, Keys
from tallybayes._util.validate import check_type, require
from tallybayes.io.batch import Batch
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.classes import ClassTotals, LabelAssignments
from tallybayes.kinds.column import AnyColumn, Column
from tallybayes.kinds.crosses.binning import NumberBinning
from tallybayes.kinds.crosses.cells import PLAIN_WORDS, Crosses
from tallybayes.kinds.crosses.weights import CrossTerms, CrossWeights, make_cross_weights
from tallybayes.kinds.interfaces import (
    WORDS,
    ArrayReader,
    ArrayWriter,
    CellExplanation,
    CountedFeatures,
    WeightedFeatures,
)
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.tokens.counts import TokenCounts, pack_table, unpack_table
from tallybayes.kinds.tokens.weights import Vocabulary
from tallybayes.kinds.values import Values

_ROUNDING = 1e-9  # The sum over all crosses is larger than any class's rows, and so is rounded sooner.


@dataclass(frozen=True)
class CrossesColumn(Column[Codes, TokenCounts, CrossWeights]):
    """All of a model's crosses, each with a term of its own. No flag names this column.

    Its values are made from those of the categories, numbers and dates that are crossed.
    """

    crosses: Crosses

    kind = "crosses"
    flag_help = None
    format_version = 2

    @classmethod
    def beside(cls, columns: Sequence[AnyColumn], crosses: Crosses) -> Self:
        """Make the column, with a name that none of the model's other columns has."""
        name, taken = "(crosses)", {column.name for column in columns}
        while name in taken:
            name = f"({name})"
        return cls(name, crosses)

    @property
    def n_terms(self) -> int:
        return len(self.crosses)

    @property
    def inputs(self) -> tuple[str, ...]:
        return ()

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.crosses.finest)

    def check_sources(self, columns: Sequence[AnyColumn]) -> None:
        by_name = {column.name: column for column in columns}
        for name, binning in self.crosses.finest.items():
            kind = NumberColumn if isinstance(binning, NumberBinning) else CategoryColumn
            require(isinstance(by_name.get(name), kind), "a cross is of a column that the model lacks")

    def read(self, batch: Batch) -> Codes:
        raise NotImplementedError("crosses are derived from other columns")

    def derive(self, values: Mapping[str, Values]) -> Codes:
        return self.crosses.encode(values)

    def fingerprint(self, values: Codes) -> tuple[Keys, int]:
        raise NotImplementedError("rows are told apart by the columns that are crossed")

    def count(self, values: Codes, labels: LabelAssignments) -> TokenCounts:
        def count_part(rows: slice) -> _native.CountTable:
            inside = (rows.start <= labels.rows) & (labels.rows < rows.stop)
            own = labels.rows[inside] - rows.start, labels.classes[inside], labels.weights[rows]
            texts = self.crosses.write_words(values[rows])
            return _native.count(texts, PLAIN_WORDS, *own, labels.n_classes)[WORDS]

        parts = list(self.crosses.split_rows(len(values))) or [slice(0, 0)]
        return TokenCounts((reduce(lambda total, part: total.plus(part, 1), map(count_part, parts)),))

    def excess_rows(self, counts: TokenCounts, totals: ClassTotals) -> float:
        rows = counts.table(WORDS).totals(rows=True) / len(self.crosses)
        return float((rows - totals.rows * (1 + _ROUNDING)).max(initial=0))

    def to_header(self) -> dict[str, Any]:
        return {**super().to_header(), **self.crosses.to_header()}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        return cls(check_type(entry["name"], str), Crosses.from_header(entry))

    def pack(self, counts: TokenCounts, arrays: ArrayWriter) -> dict[str, Any]:
        return {"words": pack_table(counts.table(WORDS), arrays)}

    def unpack(self, entry: Any, arrays: ArrayReader, n_classes: int) -> TokenCounts:
        return TokenCounts((unpack_table(entry["words"], arrays, n_classes),))

    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        return (1 / len(self.crosses),) * len(self.crosses)

    def auto_weights(
        self, counts: TokenCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> CrossWeights:
        return make_cross_weights(self.crosses, counts, totals, coefficients, cache_bytes)

    def auto_terms(self, counts: TokenCounts, totals: ClassTotals) -> CrossTerms:
        return CrossTerms(self, self.crosses, counts, totals)

    def describe(self, values: Codes) -> list[str]:
        texts = self.crosses.write_words(values).to_bytes()
        return ["; ".join(self.crosses.describe(StringColumn.from_bytes(text.split()))) for text in texts]

    def explain(self, weights: CrossWeights, value: Codes, signs: Floats) -> CellExplanation:
        [text] = self.crosses.write_words(value).to_bytes()
        words = StringColumn.from_bytes(text.split())
        margins = (weights.words.score(words).by_class * signs).sum(axis=1)
        return CellExplanation(self.crosses.sum_by_description(text, margins))

    def n_features(self, source: TokenCounts | CrossWeights) -> int:
        return len((source.words.vocabulary if isinstance(source, CrossWeights) else source).keys(WORDS))

    def counted_features(self, counts: TokenCounts, totals: ClassTotals) -> Iterator[CountedFeatures]:
        name = partial(self._name_cells, counts, counts.keys(WORDS))
        yield CountedFeatures(*counts.table(WORDS).entries(), name)

    def weighted_features(self, weights: CrossWeights) -> Iterator[WeightedFeatures]:
        vocabulary = weights.words.vocabulary
        keys = vocabulary.keys(WORDS)
        chunks = weights.words.lookup_chunks(WORDS, keys, vocabulary.spellings(WORDS, keys))
        yield WeightedFeatures(chunks, partial(self._name_cells, vocabulary, keys))

    def _name_cells(self, vocabulary: Vocabulary, keys: Keys, indices: Ints) -> list[tuple[str, ...]]:
        return [(name,) for name in self.crosses.describe(vocabulary.spellings(WORDS, keys[indices]))]


def can_be_crossed(column: AnyColumn) -> bool:
    """Tell whether a column is a number or a category, which each part of a date is."""
    return isinstance(column, NumberColumn | CategoryColumn)


def can_have_crosses(columns: Sequence[AnyColumn]) -> bool:
    """Tell whether a search could add crosses to these columns."""
    return sum(map(can_be_crossed, columns)) >= 2 and find_crosses_column(columns) is None


def find_crosses_column(columns: Sequence[AnyColumn]) -> CrossesColumn | None:
    return next((column for column in columns if isinstance(column, CrossesColumn)), None)


def count_crosses(columns: Sequence[AnyColumn]) -> int:
    """Return how many crosses a model with these columns has."""
    return sum(len(column.crosses) for column in columns if isinstance(column, CrossesColumn))
