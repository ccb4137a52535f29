"""From scores to answers: labels, probabilities, and whether to be sure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.features.schema import Label
from tallybayes.linear import best, sigmoid, softmax

ANY_WORD = 2.0**-12  # Above what punctuation alone can make of a text that has words.
NEVER = 1e300


@dataclass(frozen=True)
class Policy:
    """When a model answers what."""

    threshold: float | None = None
    """A row is sure only at this `Decisions.confidence` or above."""
    familiarity: float = ANY_WORD
    """A row is sure only if more than this share of its words and values are known."""
    cutoff: float = 0.0
    """With several labels a row, the log-odds from which a label is given."""
    cutoffs: Mapping[Label, float] = field(default_factory=dict)
    """The same, for the labels that have their own."""
    at_least_one: bool = False
    """A row that reaches no cutoff gets its likeliest label."""

    def cutoffs_of(self, classes: tuple[Label, ...]) -> Floats:
        return np.array([self.cutoffs.get(label, self.cutoff) for label in classes])


@dataclass(frozen=True, eq=False, slots=True)
class Decisions:
    """The answers for some rows, each worked out when it is asked for."""

    scores: Floats
    measures: Floats
    """For each row, how much of it is known and how much there is."""
    sharpness: float
    policy: Policy
    cutoffs: Floats | None
    """One for each label if a row may have several; None if the classes compete."""

    def probabilities(self) -> Floats:
        return (softmax if self.cutoffs is None else sigmoid)(self.scores * self.sharpness)

    def log_probabilities(self) -> Floats:
        """Finite even where a probability rounds to 0."""
        odds = self.scores * self.sharpness
        if self.cutoffs is None:
            odds -= odds.max(axis=1, keepdims=True)
            totals = np.log(np.exp(odds).sum(axis=1, keepdims=True))
        else:
            odds, totals = np.minimum(odds, 0), np.log1p(np.exp(-abs(odds)))
        logs: Floats = odds - totals
        return logs

    def best(self) -> Ints:
        return best(self.scores)

    def chosen(self) -> Flags:
        """Which labels each row is given."""
        chosen = np.zeros(self.scores.shape, bool)
        if self.cutoffs is not None:
            chosen = self.scores * self.sharpness >= self.cutoffs
        if self.cutoffs is None or self.policy.at_least_one:
            bare = np.flatnonzero(~chosen.any(axis=1))
            chosen[bare, self.best()[bare]] = True
        return chosen

    def confidence(self) -> Floats:
        """The log-odds of the best class or, with several labels a row, of the least certain choice.

        Unlike probabilities, log-odds still differ between rows that are all nearly certain.
        """
        odds = self.scores * self.sharpness
        if self.cutoffs is not None:
            least: Floats = np.where(self.chosen(), odds, -odds).min(axis=1)
            return least
        if odds.shape[1] == 1:
            return np.zeros(len(odds))
        top = np.arange(len(odds)), self.best()
        winning = odds[top]
        odds[top] = -np.inf
        second = odds.max(axis=1)
        confidence: Floats = winning - second - np.log(np.exp(odds - second[:, None]).sum(axis=1))
        return confidence

    def familiar(self) -> Flags:
        return self.measures[:, 0] > self.policy.familiarity * self.measures[:, 1]

    def sure(self) -> Flags:
        threshold = self.policy.threshold
        return self.familiar() if threshold is None else self.familiar() & (self.confidence() >= threshold)
