"""Rows judged by a model that has not seen them, with the words and values behind each verdict."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats, Ints
from tallybayes.counts import TokenCounts
from tallybayes.features import display
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning.named import Named
from tallybayes.tuning.named_numbers import Numbers
from tallybayes.tuning.named_tokens import TokensWithout
from tallybayes.tuning.terms import Terms, tables, weighed
from tallybayes.tuning.trial import Trial
from tallybayes.weights.blend import Recipe, class_bias

MOST_REASONS = 5

Words: TypeAlias = list[list[tuple[bytes, float]]]
"""For each row, some of its words and what each adds to the margin."""


class Judge(ABC):
    """A row's margin is between its `favoured` class and one `against`, where past the last is none."""

    tally: Tally

    @abstractmethod
    def scores(self, trial: Trial) -> tuple[Floats, Floats]:
        """The scores and measures of rows that are few enough to be scored together."""

    @abstractmethod
    def words(self, at: int, trial: Trial, favoured: Ints, against: Ints) -> Words:
        """For text column `at`, at least the words that add most to each margin."""

    @abstractmethod
    def added(self, at: int, trial: Trial) -> Floats:
        """What a category or number column adds, by row and class."""

    def reasons(self, trial: Trial, favoured: Ints, against: Ints) -> list[str]:
        """The words and values that add most to each row's margin, the strongest first."""
        schema = self.tally.schema
        found: list[list[tuple[str, float]]] = [[] for _ in range(len(trial))]
        contrast = self._contrast(favoured, against)
        for at, (column, cells) in enumerate(zip(schema.columns, trial.values, strict=True)):
            if column.kind == "text":
                for reasons, words in zip(found, self.words(at, trial, favoured, against), strict=True):
                    reasons += [(display.in_text(schema, column, display.readable(w)), m) for w, m in words]
                continue
            margins = (self.added(at, trial) * contrast).sum(axis=1)
            [rows] = np.nonzero(margins > 0)
            for row, name in zip(rows.tolist(), display.values(column, cells[rows]), strict=True):
                found[row].append((name, margins[row]))
        return [
            ", ".join(name for name, _ in sorted(reasons, key=lambda pair: -pair[1])[:MOST_REASONS])
            for reasons in found
        ]

    def _contrast(self, favoured: Ints, against: Ints) -> Floats:
        classes = np.arange(len(self.tally.classes))
        contrast: Floats = 1.0 * (classes == favoured[:, None]) - (classes == against[:, None])
        return contrast


class BlendJudge(Judge):
    def __init__(self, tally: Tally, settings: Settings, recipe: Recipe) -> None:
        self.tally, self.recipe = tally, recipe
        self._whole = _Weighing(tally, recipe)
        self._bias = class_bias(tally, settings, recipe)
        # A column at a time, since a wide table's terms are summed over its columns.
        self._alone = {
            at: _Weighing(
                replace(tally, schema=replace(tally.schema, columns=(column,)), columns=(tally.columns[at],)),
                replace(recipe, columns=(recipe.columns[at],), bias=(0.0,) * len(recipe.bias)),
            )
            for at, column in enumerate(tally.schema.columns)
            if column.kind != "text"
        }

    def scores(self, trial: Trial) -> tuple[Floats, Floats]:
        scores, measures = self._whole.scores(trial)
        return scores + self._bias, measures

    def words(self, at: int, trial: Trial, favoured: Ints, against: Ints) -> Words:
        tally, schema = self.tally, self.tally.schema
        column, counts = schema.columns[at], tally.columns[at]
        assert isinstance(counts, TokenCounts)
        values, own = trial.part(0, len(trial), tally)
        margins = _native.loo_margins(
            tables(tally, column, counts),
            schema.reading(column),
            schema.multilabel,
            values[at],
            own,
            np.array(self.recipe.columns[at]),
            favoured,
            against,
        )
        return _native.top_words(values[at], schema.reading(column), True, margins, MOST_REASONS)

    def added(self, at: int, trial: Trial) -> Floats:
        return self._alone[at].scores(replace(trial, values=[trial.values[at]]))[0]


class _Weighing:
    def __init__(self, tally: Tally, recipe: Recipe) -> None:
        self.terms = Terms(tally)
        self.vector = self.terms.vector(recipe)

    def scores(self, trial: Trial) -> tuple[Floats, Floats]:
        scores, measures = np.empty((len(trial), len(self.terms.tally.classes))), np.empty((len(trial), 2))
        for part in self.terms.parts(trial):
            vectors = np.broadcast_to(self.vector, (len(part.terms), len(self.vector)))
            scores[part.rows], measures[part.rows] = weighed(part.terms, vectors), part.measures
        return scores, measures


class NamedJudge(Judge):
    def __init__(self, tally: Tally, settings: Settings) -> None:
        self.tally, self.alpha, self._named = tally, settings.alpha, Named(tally, settings)

    def scores(self, trial: Trial) -> tuple[Floats, Floats]:
        [scores], measures = self._named.scores(*trial.part(0, len(trial), self.tally), [self.alpha])
        return scores, measures

    def words(self, at: int, trial: Trial, favoured: Ints, against: Ints) -> Words:
        column, (values, own) = self._named.columns[at], trial.part(0, len(trial), self.tally)
        assert not isinstance(column, Numbers)
        without, contrast = TokensWithout(column, values[at], own), self._contrast(favoured, against)
        margins = [
            without.margins(family, self.alpha, contrast) / without.bags[family].amounts
            if family in column.used
            else np.zeros(0)
            for family in (WORDS, PAIRS, SUBWORDS)
        ]
        return _native.top_words(
            values[at], column.reading, column.rule == "bernoulli", margins, MOST_REASONS
        )

    def added(self, at: int, trial: Trial) -> Floats:
        column, (values, own) = self._named.columns[at], trial.part(0, len(trial), self.tally)
        if isinstance(column, Numbers):
            return self._named.gains[at] * column.scores(values[at], own).T
        added: Floats = TokensWithout(column, values[at], own).scores([self.alpha])[0]
        return self._named.gains[at] * added.T
