"""The linear model over a schema's columns. A row's scores are the bias plus what each column adds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np

from tallybayes._native import FeatureConfig, Scorer, StringColumn
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.counts import as_tokens
from tallybayes.features.rows import Values
from tallybayes.features.schema import Schema

CACHE_BYTES = 128 * 2**20  # For the rows of weights of all of a model's columns together.
FARTHEST = 1e100  # A standardised number is held within this, so that its square is finite.

Make: TypeAlias = Callable[[int, Keys], tuple[Flags, Floats]]
"""(family, keys) → which of the features are known, and a weight for each known one and each class."""


class Vocabulary(Protocol):
    def keys(self, family: int) -> Keys:
        """All the known features of a family that the reading has, in ascending order."""

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        """A word's or a value's bytes, or a pair's left key. Empty where none is kept, as for a bucket."""


@dataclass(eq=False)
class TokenWeights:
    """The weights of a text or category column, made on demand behind a bounded cache."""

    reading: FeatureConfig
    make: Make
    vocabulary: Vocabulary
    classes: int
    centred: bool
    """Each row of weights loses its mean, which matters only where labels do not compete."""
    cache_bytes: int
    distinct: bool = False
    """A feature counts once however often it occurs."""
    normalised: bool = False
    """The sum is divided by the square root of the number of distinct words."""
    missing: Floats | None = None
    """What an empty cell adds."""
    _scorer: Scorer = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._scorer = Scorer(
            self.reading,
            self.make,
            self.classes,
            self.distinct,
            self.normalised,
            self.centred,
            self.cache_bytes,
        )

    def score(self, texts: StringColumn) -> Floats:
        """A score for each class, then how much of the cell is known and how much there is."""
        sums = self._scorer.score(texts)[:, : self.classes + 2]
        if self.missing is not None:
            sums[texts.sizes() == 0, :-2] += self.missing
        return sums

    def rows(self, family: int, keys: Keys, spellings: StringColumn | None = None) -> Floats:
        """Exactly what `score` adds for each feature. Words need spellings, and include their subwords."""
        rows = self._scorer.rows(
            family, keys, StringColumn.from_strings([]) if spellings is None else spellings
        )
        return rows[:, : self.classes].astype(np.float64)


@dataclass(frozen=True, eq=False)
class NumberWeights:
    """A number column's weights. A number adds a polynomial, its bin's step and its own value's weight."""

    centre: float
    scale: float
    polynomial: Floats
    """The weights of 1, z and z², where z = (x − centre) / scale."""
    missing: Floats
    edges: Floats
    """Ascending. Bin i is [edges[i − 1], edges[i])."""
    steps: Floats
    """A row for each bin."""
    exact: TokenWeights | None = None
    """The weights of single values, spelled as `counts.as_tokens` spells them."""
    dropped: int = 0

    def score(self, values: Floats) -> Floats:
        present = ~np.isnan(values)
        sums = np.empty((len(values), len(self.missing) + 2))
        sums[:, :-2] = np.where(
            present[:, None], self.own(values) + self.steps[self.bins(values)], self.missing
        )
        sums[:, -2:] = present[:, None]
        return sums

    def own(self, values: Floats) -> Floats:
        """What each number adds, but for its bin."""
        z = ((values - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)[:, None]
        scores: Floats = self.polynomial[0] + z * (self.polynomial[1] + z * self.polynomial[2])
        if self.exact is not None:
            scores += self.exact.score(as_tokens(values, self.dropped))[:, :-2]
        return scores

    def bins(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values, "right")


ColumnWeights: TypeAlias = TokenWeights | NumberWeights


@dataclass(frozen=True, eq=False)
class Scoring:
    columns: tuple[ColumnWeights, ...]
    """One for each column of the schema."""
    bias: Floats
    sharpness: float = 1.0
    """What multiplies the scores before they become probabilities."""

    def score(self, values: list[Values]) -> tuple[Floats, Floats]:
        """Each row's scores; and how much of it the model knows, beside how much there is."""
        sums = self.columns[0].score(values[0])
        for column, cells in zip(self.columns[1:], values[1:], strict=True):
            sums += column.score(cells)
        scores = sums[:, :-2]
        scores += self.bias
        return scores, sums[:, -2:]


def cache_share(schema: Schema) -> int:
    """The cache of one column. Text takes nearly all, where there is any."""
    texts = sum(column.kind == "text" for column in schema.columns)
    return CACHE_BYTES // (texts + (len(schema.columns) - texts + 15) // 16 if texts else len(schema.columns))
