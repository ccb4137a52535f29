"""`Column`: all that the rest of tallybayes needs to know about a kind of column.

Its methods follow the life of a cell. The cell is read from a batch and counted; the counts are saved; they
are turned into weights; and a row is left out of them, to see what the model would say without it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from tallybayes._native import TermSink
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes._util.validate import check_type
from tallybayes.errors import TallyError
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import ClassPairs, ClassTotals, LabelAssignments
from tallybayes.kinds.interfaces import (
    ArrayReader,
    ArrayWriter,
    CellExplanation,
    ClassicRule,
    ColumnCounts,
    ColumnWeights,
    Contributions,
    CountedFeatures,
    TextOptions,
    WeightedFeatures,
)
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.values import Values

V = TypeVar("V", bound=Values)
C = TypeVar("C", bound=ColumnCounts)
W = TypeVar("W", bound=ColumnWeights[Any])


class Guess(NamedTuple):
    """A kind's claim to a column whose kind the user has not named."""

    column: "AnyColumn"
    is_identifier: bool = False
    """True if the column seems only to tell its rows apart, as an id does, so that it is set aside."""


@dataclass(frozen=True)
class Column(ABC, Generic[V, C, W]):
    """One column of evidence in a model. A subclass is a kind, and names its values, counts and weights.

    A kind must have the abstract methods. The others have defaults that suit a cell with one value.
    """

    name: str

    kind: ClassVar[str]
    """The kind's name, in model files and as the flag that asks for it."""
    flag_help: ClassVar[str | None]
    """The help of that flag, or None if the kind has no flag."""
    is_text: ClassVar[bool] = False
    """True for free text."""
    has_classic_rules: ClassVar[bool] = False
    """True if the kind has `classic_weights` and `classic_scores`. Otherwise it works only under `auto`."""
    format_version: ClassVar[int] = 1
    """The first version of the model file that can hold this kind."""

    # Setting up

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        """Claim a column whose first rows look like this kind. By default a kind must be asked for."""
        return None

    @property
    def needs_preview(self) -> bool:
        """Whether a column that the user has named is of no use until `complete` has seen its first rows."""
        return False

    def complete(self, preview: ColumnPreview) -> Self:
        """Return the column with whatever it had to learn from its first rows."""
        return self

    def split(self) -> "list[AnyColumn]":
        """Return the columns that a model has for this one. A kind may make several of one input."""
        return [self]

    @property
    def argument(self) -> str:
        """What a user gives to the kind's flag to get this column."""
        return self.inputs[0]

    def merge(self, others: Sequence[Self]) -> Self:
        """Return the column of a merged model. Equal columns may each know more of how cells are written."""
        return self

    def with_text_options(self, options: TextOptions) -> Self:
        """Return the column as it is in a model with these options, which matter only to text."""
        return self

    # Reading

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns of the data that this one is made from. A derived column names others than itself."""
        return (self.name,)

    @abstractmethod
    def read(self, batch: Batch) -> V:
        """Make the values of a batch's rows. An input that the batch lacks is missing in every row."""

    def read_on_threads(self, batch: Batch, threads: int) -> V:
        """Do what `read` does. A kind whose values are slow to make shares the work among threads."""
        return self.read(batch)

    @property
    def sources(self) -> tuple[str, ...]:
        """The model's other columns whose values this one is made from. If it has any, it is not read."""
        return ()

    def check_sources(self, columns: "Sequence[AnyColumn]") -> None:
        """Raise ValueError unless the `sources` are among these columns of a model file, and are suitable."""

    def derive(self, values: Mapping[str, Values]) -> V:
        """Make the column's values from those of its `sources`, which are given by name."""
        raise NotImplementedError

    @abstractmethod
    def fingerprint(self, values: V) -> tuple[Keys, Ints | int]:
        """Return a hash of each value, equal where no model could tell them apart, and its size in bytes."""

    def find_distinctive(self, values: V) -> Flags:
        """Return which values hardly ever recur by chance, so that equal rows with one are copies."""
        return np.full(len(values), self.is_text)

    def are_missing(self, values: V) -> bool:
        """Tell whether every cell is missing, so that the rows can be scored without the column's weights.

        Each row then gets `auto_missing_weights`, or under a classic rule nothing. By default it is never so.
        """
        return False

    # Counting

    @abstractmethod
    def count(self, values: V, labels: LabelAssignments) -> C:
        """Count some rows."""

    def add_up(self, parts: Sequence[C]) -> C:
        """Return the sum of several counts. A kind may know a quicker way than to add them one at a time."""
        return reduce(lambda total, part: total.plus(part, 1), parts)

    @abstractmethod
    def excess_rows(self, counts: C, totals: ClassTotals) -> float:
        """Return how many more rows some class would need to have these counts: 0 if the counts are possible.

        This is how `forget` notices rows that were never learned, and `load` a forged file.
        """

    def could_hold(self, counts: C, values: V, removed: Floats) -> Flags:
        """Return which rows could each be taken out of the counts. `removed` is as in `AutoTerms`."""
        return np.ones(len(values), bool)

    def find_unseen(self, counts: C, values: V) -> Ints:
        """Return the rows whose value was never counted, where a user would want to hear of that."""
        return np.zeros(0, np.int64)

    # Saving

    def to_header(self) -> dict[str, Any]:
        """Describe the column for a model file. A kind with settings of its own adds them here."""
        return {"name": self.name, "kind": self.kind}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        """Read what `to_header` wrote. Raise ValueError or TypeError if it is not that."""
        return cls(check_type(entry["name"], str))

    @abstractmethod
    def pack(self, counts: C, arrays: ArrayWriter) -> dict[str, Any]:
        """Add the counts' arrays to a model file, and return the entry for its header."""

    @abstractmethod
    def unpack(self, entry: Any, arrays: ArrayReader, n_classes: int) -> C:
        """Read what `pack` wrote. Raise ValueError or TypeError if it is not that."""

    # The rule `auto`

    @property
    @abstractmethod
    def n_terms(self) -> int:
        """How many terms of evidence the column has. The recipe has a coefficient for each."""

    @abstractmethod
    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        """Return the `n_terms` coefficients that tuning starts from, and is drawn toward."""

    @abstractmethod
    def auto_weights(
        self, counts: C, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> W:
        """Make the weights: the sum of the column's terms, each times its coefficient."""

    def auto_missing_weights(
        self, counts: C, totals: ClassTotals, coefficients: Sequence[float]
    ) -> Floats | float:
        """Return what those weights add to each class for a missing cell, or 0 if they add nothing."""
        return 0.0

    @abstractmethod
    def auto_terms(self, counts: C, totals: ClassTotals) -> "AutoTerms[V]":
        """Prepare to work out the same terms for rows that are left out of the counts."""

    # The classic rules

    def classic_weights(self, counts: C, totals: ClassTotals, rule: ClassicRule, cache_bytes: int) -> W:
        """Make the weights under a classic rule."""
        raise self._no_classic_rule(rule)

    def classic_bias(self, counts: C, totals: ClassTotals, rule: ClassicRule) -> Iterator[Floats]:
        """Yield anything that the column adds to each class whatever the row holds."""
        return iter(())

    def classic_scores(self, counts: C, totals: ClassTotals, rule: ClassicRule) -> "ClassicScores[V]":
        """Prepare to score rows that are left out of the counts, under a classic rule."""
        raise self._no_classic_rule(rule)

    def _no_classic_rule(self, rule: ClassicRule) -> TallyError:
        return TallyError(
            f"the rule {rule.name!r} cannot weigh column {self.name!r}, which is of the kind {self.kind!r}; "
            "use the default rule, or leave the column out"
        )

    # Explaining

    @abstractmethod
    def describe(self, values: V) -> list[str]:
        """Put each value in a user's terms, such as `plan = team`."""

    def qualify(self, feature: str) -> str:
        """Add the column's name to a feature's name, unless `describe` includes it already."""
        return feature

    def explain(self, weights: W, value: V, signs: Floats) -> CellExplanation:
        """Say what one row's value adds to the margin: the sum of its scores times `signs`."""
        [name] = self.describe(value)
        return CellExplanation([(name, float((weights.score(value).by_class[0] * signs).sum()))])

    def n_features(self, source: C | W) -> int:
        """Return how many features the column has, from its counts or a shrunk model's weights."""
        return 1

    def counted_features(self, counts: C, totals: ClassTotals) -> Iterator[CountedFeatures]:
        """List the features that `info --top` may show."""
        return iter(())

    def weighted_features(self, weights: W) -> Iterator[WeightedFeatures]:
        """List the same for a shrunk model."""
        return iter(())


AnyColumn: TypeAlias = Column[Any, Any, Any]


def read_columns(columns: Sequence[AnyColumn], batch: Batch, threads: int) -> list[Values]:
    """Return a batch's values for each of a model's columns."""
    read = {column.name: column.read_on_threads(batch, threads) for column in columns if not column.sources}
    return list(read.values()) if len(read) == len(columns) else derive_columns(columns, read)


def derive_columns(columns: Sequence[AnyColumn], known: Mapping[str, Values]) -> list[Values]:
    """Return the values of each column. Those that are not `known` are made from those that are."""
    return [known[column.name] if column.name in known else column.derive(known) for column in columns]


def list_arguments(columns: Sequence[AnyColumn], kind: str) -> list[str]:
    """Return the argument of one kind that would make these columns again."""
    return list(dict.fromkeys(column.argument for column in columns if column.kind == kind))


def list_inputs(columns: Sequence[AnyColumn], kind: str) -> list[str]:
    """Return the columns of the data that are read as this kind."""
    return list(dict.fromkeys(column.inputs[0] for column in columns if column.kind == kind))


class AutoTerms(ABC, Generic[V]):
    """A column's terms under `auto`, for rows that are left out of its counts.

    `removed[row, class]` is the weight that leaves that class's counts with the row: its own, and that of its
    copies. It is 0 for a row that was never counted.
    """

    def __init__(self, column: Column[V, Any, Any], totals: ClassTotals) -> None:
        self.column, self.totals = column, totals

    @abstractmethod
    def add_to(self, sink: TermSink, first: int, values: V, removed: Floats) -> tuple[Floats, Ints | int]:
        """Give the sink the column's terms, as those from `first` to `first + n_terms`.

        Return the rows' `known_and_total`, as in `Scores`, and how many entries of text counts were read for
        each. Tuning takes fewer rows when that work mounts up.
        """

    def without_quotes(self, min_evidence: float) -> "AutoTerms[V]":
        """Return terms for which the passages that other rows quote leave those rows too. It is for text."""
        return self

    def find_reasons(
        self, values: V, removed: Floats, coefficients: Sequence[float], pairs: ClassPairs, most: int
    ) -> list[Contributions]:
        """Return, for each row, up to `most` features that add most to its margin."""
        scores = np.zeros((len(values), self.totals.n_classes), np.float32)
        self.add_to(TermSink.for_scores(scores, np.tile(coefficients, (len(values), 1))), 0, values, removed)
        return _name_reasons(self.column, values, scores, pairs)


class ClassicScores(ABC, Generic[V]):
    """A column's scores under a classic rule, for rows that are left out of its counts.

    They are the scores that counting again without the row would give. `removed` is as in `AutoTerms`.
    """

    def __init__(self, column: Column[V, Any, Any], totals: ClassTotals, rule: ClassicRule) -> None:
        self.column, self.totals, self.rule = column, totals, rule

    @abstractmethod
    def score(self, values: V, removed: Floats, alphas: Sequence[float]) -> tuple[Floats, Floats]:
        """Return the scores by α, class and row; and the rows' `known_and_total`, as in `Scores`.

        Each α stands in for that of the rule, so that several can be compared from one look at the counts.
        """

    def find_reasons(self, values: V, removed: Floats, pairs: ClassPairs, most: int) -> list[Contributions]:
        """Return, for each row, up to `most` features that add most to its margin."""
        scores, _ = self.score(values, removed, [self.rule.alpha])
        return _name_reasons(self.column, values, scores[0].T, pairs)


def _name_reasons(
    column: Column[V, Any, Any], values: V, scores: Floats, pairs: ClassPairs
) -> list[Contributions]:
    """Give each row its cell as its one reason, unless the cell does not add to its margin."""
    margins = (scores * pairs.signs(scores.shape[1])).sum(axis=1)
    named = zip(column.describe(values), margins.tolist(), strict=True)
    return [[(name, margin)] if margin > 0 else [] for name, margin in named]
