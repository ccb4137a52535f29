"""`Model`: everything that a model file holds. A model never changes; `training.update` makes new ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

from tallybayes._util.chunks import CHUNK_VALUES, PART_BYTES
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import FilePath, Flags, Floats, Label
from tallybayes.errors import TallyError, quote_all
from tallybayes.features.extract import extract_values
from tallybayes.features.label_types import cast_label
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.interfaces import WORDS, Scores
from tallybayes.kinds.number.ranges import Range
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.kinds.values import Values, split_for_scoring, take_rows
from tallybayes.model.decisions import ClassThresholds, Decisions, DecisionThresholds
from tallybayes.model.ranges import are_within, find_near_ranges, find_sure_ranges
from tallybayes.model.refinement import Refinement
from tallybayes.model.scorer import LinearScorer
from tallybayes.model.settings import Settings
from tallybayes.model.targets import TargetOutcome
from tallybayes.model.weights import Recipe, make_auto_scorer, make_classic_scorer
from tallybayes.tally import Tally

Result = TypeVar("Result")

_FEW_ROWS = 8  # So few rows are scored at once, without the cost of measuring and splitting them.
_OF_CLASSES_ALONE = ("class_thresholds", "inverse_temperature")  # These are cached properties.


@dataclass(frozen=True)
class AccuracyEstimate:
    """What held-out rows said of the model when it was tuned. All shares are fractions of 1."""

    model_rows: float
    """How many rows the model held then."""
    n_classes: int
    sample_rows: int
    """How many rows the estimate rests on."""
    accuracy: float
    """With several labels a row, the share of rows whose labels are all right."""
    low: float
    """With `high`, a 95% interval for the accuracy."""
    high: float
    coverage: float
    """The share of rows that are sure."""
    micro_f1: float | None = None
    holdout: bool = False
    """True if the model had never learned the rows, and False if each was left out of its counts."""
    basis: tuple[str, ...] = ()
    """Any of `group`, `time` and `random`: whole groups were left out, or only the latest rows were
    predicted, or only those that had been drawn at random."""
    plain_accuracy: float | None = None
    """If some class has a target, the accuracy that the model would have with none."""
    outcomes: Mapping[Label, TargetOutcome] = field(default_factory=dict)
    """How each class that has a target fared."""


@dataclass(frozen=True, eq=False)
class FrozenWeights:
    """What a shrunk model has in place of a tally."""

    schema: Schema
    classes: tuple[Label, ...]
    rows: Floats
    scorer: LinearScorer

    @property
    def totals(self) -> ClassTotals:
        return ClassTotals(self.rows, self.schema.multilabel)


@dataclass(frozen=True, eq=False)
class Model:
    state: Tally | FrozenWeights
    settings: Settings
    recipe: Recipe | None = None
    """A model has one exactly if its rule is `auto` and it has a tally."""
    thresholds: DecisionThresholds = field(default_factory=DecisionThresholds)
    estimate: AccuracyEstimate | None = None
    refinement: Refinement | None = None
    schema: Schema = field(init=False, repr=False)
    """With `classes`, that of the state."""
    classes: tuple[Label, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update(schema=self.state.schema, classes=self.state.classes)

    @property
    def n_rows(self) -> float:
        """How many rows the model has learned. A row counts as much as its weight."""
        return self.state.totals.all_rows

    @property
    def format_version(self) -> int:
        """The lowest version of the model file that can hold this model."""
        is_new = (self.recipe and self.recipe.as_tuned) or (self.estimate and self.estimate.basis)
        own = 2 if is_new or self.settings.targets else 1
        return max(own, self.schema.format_version, self.thresholds.format_version)

    @property
    def is_shrunk(self) -> bool:
        return isinstance(self.state, FrozenWeights)

    @property
    def tuning_is_due(self) -> bool:
        """Whether the rows have doubled or halved, or the classes changed, since the estimate was made."""
        if (estimate := self.estimate) is None:
            return False
        is_similar = estimate.model_rows / 2 < self.n_rows < estimate.model_rows * 2
        return len(self.classes) != estimate.n_classes or not is_similar

    def require_tally(self, action: str, allow_refined: bool = False) -> Tally:
        """Return the counts, for an action that changes them or relies on them alone."""
        if isinstance(self.state, FrozenWeights):
            raise TallyError(f"cannot {action}: a shrunk model has no counts; use the model it was made from")
        if self.refinement is not None and not allow_refined:
            raise TallyError(
                f"cannot {action}: a refined model's weights are not counts. Train again with --refine on "
                "all the rows, or train without it (refine=False in Python) for a model that can change"
            )
        return self.state

    def with_counts(self, tally: Tally, recipe: Recipe | None) -> "Model":
        """Return the model with other counts. What does not depend on those is not worked out again."""
        model = Model(tally, self.settings, recipe, self.thresholds, self.estimate)
        if tally.classes is self.classes:
            for name in _OF_CLASSES_ALONE:
                if name in vars(self):
                    vars(model)[name] = vars(self)[name]
        return model

    def relocate_encoder(self, name_or_folder: FilePath) -> "Model":
        """Return the model that looks for its encoder in another place."""
        return replace(self, state=replace(self.state, schema=self.schema.relocate_encoder(name_or_folder)))

    def require_classes(self) -> None:
        if not self.classes:
            raise TallyError("the model has forgotten all its rows; learn some before using it")

    def find_class(self, label: object) -> int:
        """Return the index of the class that has this label, or is written as it is."""
        found = cast_label(label, self.classes[0]) if self.classes else label
        if found not in self.classes:
            raise TallyError(f"the model has no class {found!r}; it has {quote_all(self.classes)}")
        return self.classes.index(found)

    @cached_property
    def scorer(self) -> LinearScorer:
        """The linear model. Making it is cheap, because a feature's weights are made only when needed."""
        if isinstance(self.state, FrozenWeights):
            return self.state.scorer
        self.require_classes()
        if self.recipe is None:
            return make_classic_scorer(self.state, self.settings)
        scorer = make_auto_scorer(self.state, self.settings, self.recipe)
        return scorer if self.refinement is None else self.refinement.add_to(scorer)

    @cached_property
    def inverse_temperature(self) -> float:
        """That of the scorer, which tuning needs without the rest of it."""
        if isinstance(self.state, FrozenWeights):
            return self.state.scorer.inverse_temperature
        return (
            self.settings.classic_rule.inverse_temperature(self.state.totals) if self.recipe is None else 1.0
        )

    @cached_property
    def class_thresholds(self) -> ClassThresholds:
        return self.thresholds.to_arrays(self.classes, self.schema.multilabel)

    @property
    def cutoffs(self) -> Floats | None:
        """With several labels a row, the log-odds from which each is given."""
        return self.class_thresholds.cutoffs

    @cached_property
    def near_ranges(self) -> dict[int, Range]:
        """By column, the range outside which a number is far from the training values.

        A shrunk model knows only the ranges outside which a number also matters.
        """
        return find_near_ranges(self.state) if isinstance(self.state, Tally) else self.sure_ranges

    @cached_property
    def sure_ranges(self) -> dict[int, Range]:
        """By column, the range that a number must be in for its row to be sure. It follows the counts."""
        if not self.thresholds.checks_ranges:
            return {}
        if isinstance(self.state, Tally):
            return find_sure_ranges(self.state, self.scorer)
        frozen, columns = self.thresholds.frozen_ranges, enumerate(self.schema.columns)
        return {index: Range(*frozen[column.name]) for index, column in columns if column.name in frozen}

    def freeze(self, scorer: LinearScorer) -> "Model":
        """Return a model with these weights and no counts, which decides by the same thresholds."""
        ranges = {self.schema.columns[index].name: each for index, each in self.sure_ranges.items()}
        frozen = FrozenWeights(self.schema, self.classes, self.state.rows, scorer)
        return Model(frozen, self.settings, None, replace(self.thresholds, frozen_ranges=ranges))

    @property
    def main_column(self) -> str | None:
        """The column that a bare text belongs in: the text column with the most distinct words."""
        schema, texts = self.schema, self.schema.text_indices
        if not texts:
            return None
        main = max(texts, key=self._count_words) if len(texts) > 1 and self.classes else texts[0]
        return schema.columns[main].inputs[0]

    def read(self, batch: Batch, threads: int = 1) -> list[Values]:
        """Return a batch's values for each of the model's columns."""
        return extract_values(batch, self.schema, lambda: self.main_column, threads)

    def decide(self, values: Sequence[Values]) -> Decisions:
        """Score some rows all at once. For many rows, use `map_decisions`."""
        return self.decide_from(self.scorer.score(values), values)

    def decide_from(self, scores: Scores, values: Sequence[Values] | None = None) -> Decisions:
        """Return the decisions that the model would make from these scores.

        Without the rows' `values`, no number is taken to be far out.
        """
        has_check = values is not None and self.thresholds.checks_ranges
        check = partial(self._find_in_range, values or ()) if has_check else None
        return Decisions(*scores, self.inverse_temperature, self.thresholds, self.class_thresholds, check)

    def map_decisions(
        self, function: Callable[[Decisions], Result], values: Sequence[Values], threads: int
    ) -> Iterator[Result]:
        """Score the rows a part at a time, on threads, and yield `function` of each part's decisions."""
        n_classes = len(self.scorer.bias)
        if (n_rows := len(values[0])) <= _FEW_ROWS and n_rows * n_classes <= CHUNK_VALUES:
            return iter([function(self.decide(values))])
        parts = split_for_scoring(values, n_classes, PART_BYTES, threads)
        return ordered_map(lambda rows: function(self.decide(take_rows(values, rows))), parts, threads)

    def _find_in_range(self, values: Sequence[Values]) -> Flags:
        """Far numbers are rare, so whether they matter is worked out only once there is one."""
        is_near = are_within(self.near_ranges, values)
        return is_near if is_near.all() else are_within(self.sure_ranges, values)

    def _count_words(self, index: int) -> int:
        if isinstance(self.state, Tally):
            counts = self.state.counts[index]
            return len(counts.tables[WORDS]) if isinstance(counts, TokenCounts) else 0
        weights = self.scorer.columns[index]
        return len(weights.vocabulary.keys(WORDS)) if isinstance(weights, TokenWeights) else 0
