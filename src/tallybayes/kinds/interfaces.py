"""The values that a `Column` is given and gives back. They are the same for every kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats, Ints
from tallybayes.kinds.classes import ClassTotals

FAMILIES = ("words", "pairs", "subwords")
"""The families of features that a text has."""
WORDS, PAIRS, SUBWORDS = range(3)

V_contra = TypeVar("V_contra", contravariant=True)


@dataclass(frozen=True)
class TextOptions:
    """Which features are made of a text. All the text columns of a model have the same options."""

    families: tuple[str, ...] = FAMILIES
    buckets: int = 0
    """How many buckets pairs are hashed into. With 0, each pair is kept apart."""


@dataclass(frozen=True)
class ClassicRule:
    """One of the textbook rules, such as `multinomial`, with its settings."""

    name: str
    alpha: float
    variance: str

    def inverse_temperature(self, totals: ClassTotals) -> float:
        """Return what multiplies the scores before they become probabilities."""
        return rules.inverse_temperature(self.name, 2 if totals.multilabel else totals.n_classes) or 1.0

    def likelihood_gain(self, totals: ClassTotals) -> float:
        """Return the factor for weights that are log-likelihoods already, and must reach the softmax so."""
        return 1 / self.inverse_temperature(totals)


class Scores(NamedTuple):
    """What one column, or a whole model, makes of some rows."""

    by_class: Floats
    """By row and class."""
    known_and_total: Floats
    """Two numbers a row: how many of its words and values the model knows, and how many it has."""


class ColumnCounts(Protocol):
    """A column's statistics for each class. They never change: arithmetic makes new ones."""

    def plus(self, other: Self, sign: int) -> Self:
        """Add `other` (sign 1) or subtract it (sign −1). Raise NegativeCount if a count would go below 0."""

    def relabel(self, new_indices: Ints, n_classes: int) -> Self:
        """Move the counts of class i to class `new_indices[i]`. Classes may be joined, and −1 drops one."""

    def digest_parts(self) -> Iterable[bytes | memoryview]:
        """Yield bytes that are equal for counts of the same rows, however those counts were arrived at."""

    @property
    def nbytes(self) -> int:
        """About how much memory the counts take."""


class ColumnWeights(Protocol[V_contra]):
    """A column's part of the linear model."""

    def score(self, values: V_contra) -> Scores:
        """Return what the column adds to each row, in new arrays that the caller may change."""


class ArrayWriter(Protocol):
    """Collects the arrays of a model file."""

    def add(self, array: np.ndarray[Any, Any]) -> list[int]:
        """Keep an array, and return its location, which goes into the file's header."""


class ArrayReader(Protocol):
    """Gives back the arrays of a model file, in the order in which they were added."""

    def read(self, location: Any, dtype: type[np.generic], *shape: int) -> np.ndarray[Any, Any]:
        """Return the next array. Raise ValueError if it cannot be at that location."""


Contributions: TypeAlias = list[tuple[str, float]]
"""Features of one row, by name, each with what it adds to the row's margin."""


@dataclass(frozen=True, eq=False)
class CellExplanation:
    """What one cell adds to a margin."""

    contributions: Contributions
    text: bytes = b""
    token_shares: Floats | None = None
    """If the cell is a text, what each token of `text` adds."""


FeatureNamer: TypeAlias = Callable[[Ints], list[tuple[str, ...]]]
"""Names some features, given their indices.

A feature gets its name and, if it is a pair, the names of its two words after that. It gets an empty tuple if
the model has not kept its spelling.
"""


@dataclass(frozen=True, eq=False)
class CountedFeatures:
    """Features that a person can read, with their counts: `rows[i]` of `classes[i]` have `features[i]`."""

    features: Ints
    classes: Ints
    rows: Floats
    name: FeatureNamer
    are_pairs: bool = False


@dataclass(frozen=True, eq=False)
class WeightedFeatures:
    """Features that a person can read, with their weights. It serves a model that has no counts."""

    weights: Iterable[Floats]
    """By feature and class, a chunk of features at a time."""
    name: FeatureNamer
    are_pairs: bool = False
    frequency_proxy: Floats | float = 1.0
    """A guess at the square root of how common each feature is, up to a constant factor."""
