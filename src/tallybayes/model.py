"""A trained model: everything that a model file holds. It never changes; `editing` makes new ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Floats
from tallybayes.decisions import Decisions, Policy
from tallybayes.errors import TallyError, listed
from tallybayes.features import reading
from tallybayes.features.labels import like
from tallybayes.features.rows import Values, even_parts
from tallybayes.features.schema import WORDS, Label, Schema
from tallybayes.io.batch import Batch
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.weights import blend, named
from tallybayes.weights.blend import Recipe
from tallybayes.weights.scoring import Scoring, TokenWeights
from tallybayes.weights.stored import Refinement

Result = TypeVar("Result")

_PART_BYTES = 4 * 2**20
_PART_SCORES = 2**18


@dataclass(frozen=True)
class Estimate:
    """What held-out rows said of the model when it was tuned. All shares are fractions."""

    rows: float
    """How many rows the model held then."""
    classes: int
    sample: int
    accuracy: float
    """With several labels a row, the share of rows whose labels are all right."""
    low: float
    """With `high`, a 95% interval."""
    high: float
    coverage: float
    """The share of rows that are sure."""
    micro_f1: float | None = None
    holdout: bool = False
    """True if the rows were ones that the model had not learned."""


@dataclass(frozen=True, eq=False)
class Shrunk:
    """What is left of a model whose counts were dropped."""

    schema: Schema
    classes: tuple[Label, ...]
    rows: Floats
    scoring: Scoring

    @property
    def total(self) -> float:
        return float(self.rows[-1] if self.schema.multilabel else self.rows.sum())


@dataclass(frozen=True, eq=False)
class Model:
    body: Tally | Shrunk
    settings: Settings
    recipe: Recipe | None = None
    """Present exactly when the rule is `auto` and the counts are."""
    policy: Policy = field(default_factory=Policy)
    estimate: Estimate | None = None
    refinement: Refinement | None = None

    @property
    def schema(self) -> Schema:
        return self.body.schema

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.body.classes

    def tally(self, purpose: str) -> Tally:
        """The counts, for a command that changes them or relies on them alone."""
        if isinstance(self.body, Shrunk):
            raise TallyError(
                f"cannot {purpose}: a shrunk model has no counts; use the model it was made from"
            )
        if self.refinement is not None:
            raise TallyError(
                f"cannot {purpose}: a refined model's weights are not counts. Train again with --refine on "
                "all the rows, or train without it for a model that can change"
            )
        return self.body

    @cached_property
    def scoring(self) -> Scoring:
        if isinstance(self.body, Shrunk):
            return self.body.scoring
        if not self.classes:
            raise TallyError("the model has forgotten all its rows; learn some before using it")
        if self.recipe is None:
            return named.scoring(self.body, self.settings)
        counted = blend.scoring(self.body, self.settings, self.recipe)
        return counted if self.refinement is None else self.refinement.added_to(counted)

    @cached_property
    def cutoffs(self) -> Floats | None:
        return self.policy.cutoffs_of(self.classes) if self.schema.multilabel else None

    @cached_property
    def main_column(self) -> str | None:
        """Where a bare text goes: the text column with the most words."""
        texts = [at for at, column in enumerate(self.schema.columns) if column.kind == "text"]
        if len(texts) > 1 and self.classes:
            columns = self.scoring.columns
            sizes = [len(c.vocabulary.keys(WORDS)) if isinstance(c, TokenWeights) else 0 for c in columns]
            texts.sort(key=lambda at: -sizes[at])
        return self.schema.names[texts[0]] if texts else None

    @property
    def tuning_is_due(self) -> bool:
        """Whether the rows have doubled or halved, or the classes changed, since the estimate was made."""
        made = self.estimate
        if made is None:
            return False
        return len(self.classes) != made.classes or not made.rows / 2 < self.body.total < made.rows * 2

    def index_of(self, label: object) -> int:
        """Where the class with this label, or this spelling, is among the classes."""
        found = like(label, self.classes[0]) if self.classes else label
        if found not in self.classes:
            raise TallyError(f"the model has no class {found!r}; it has {listed(self.classes)}")
        return self.classes.index(found)

    def values(self, batch: Batch) -> list[Values]:
        bare = not batch.named and len(self.schema.columns) > 1
        return reading.values(batch, self.schema, self.main_column if bare else None)

    def decide(self, values: list[Values]) -> Decisions:
        scoring = self.scoring
        scores, measures = scoring.score(values)
        return Decisions(scores, measures, scoring.sharpness, self.policy, self.cutoffs)

    def each_part(
        self, values: list[Values], work: Callable[[Decisions], Result], threads: int
    ) -> Iterator[Result]:
        """`work` on the decisions of a few rows at a time, in order, so that rows × classes never exists."""
        step = max(_PART_SCORES // len(self.scoring.bias), 1)
        if len(values[0]) <= min(step, 8):
            return iter([work(self.decide(values))])
        parts = [
            slice(at, min(at + step, stop))
            for start, stop in even_parts(values, _PART_BYTES, threads)
            for at in range(start, stop, step)
        ]
        return ordered_map(lambda rows: work(self.decide([cells[rows] for cells in values])), parts, threads)
