"""The weights of a column's tokens. They are made when a row first needs them, and then cached."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from tallybayes._native import FeatureConfig, Scorer, StringColumn
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.kinds.interfaces import WORDS, Scores

WeightFn: TypeAlias = Callable[[int, Keys], tuple[Flags, Floats]]
"""Given a family and some keys, returns which features are known, and the weights of those by class."""


class Vocabulary(Protocol):
    """The features that a column knows."""

    def keys(self, family: int) -> Keys:
        """Return the keys of a family's features, in ascending order."""

    def contains(self, family: int, keys: Keys) -> Flags:
        """Return which of these features are known."""

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        """Return the text of each word or value. A pair's spelling is the key of its left word, as bytes.

        A spelling is empty where none is kept, as for a bucket.
        """


@dataclass(eq=False)
class TokenWeights:
    """A cell's score for a class is the sum of the weights of its features."""

    config: FeatureConfig
    weight_fn: WeightFn
    vocabulary: Vocabulary
    n_classes: int
    centred: bool
    """Whether each feature's weights lose their mean. Where classes compete, that changes no answer."""
    cache_bytes: int
    distinct: bool = False
    """Whether a feature counts once however often it occurs."""
    normalised: bool = False
    """Whether the sum is divided by the square root of the number of distinct words."""
    missing: Floats | None = None
    """What an empty cell adds to each class."""
    _scorer: Scorer = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._scorer = Scorer(
            self.config,
            self.weight_fn,
            self.n_classes,
            self.distinct,
            self.normalised,
            self.centred,
            self.cache_bytes,
        )

    def score(self, values: StringColumn) -> Scores:
        # The native scorer sums a row's known and total tokens along with its scores, in two more columns.
        sums, n_classes = self._scorer.score(values), self.n_classes
        if self.missing is not None:
            sums[values.sizes() == 0, :n_classes] += self.missing
        return Scores(sums[:, :n_classes], sums[:, n_classes : n_classes + 2])

    def lookup(self, family: int, keys: Keys, spellings: StringColumn | None = None) -> Floats:
        """Return exactly what `score` adds for each feature, by class.

        A word's weights include those of its subwords, so words need their spellings.
        """
        if spellings is None or family != WORDS:
            spellings = StringColumn.from_strings([])
        return self._scorer.rows(family, keys, spellings)[:, : self.n_classes]

    def lookup_chunks(self, family: int, keys: Keys, spellings: StringColumn) -> Iterator[Floats]:
        """Yield what `lookup` returns, a chunk of features at a time."""
        for chunk in chunk_slices(len(keys), self.n_classes):
            yield self.lookup(family, keys[chunk], spellings[chunk] if family == WORDS else None)
