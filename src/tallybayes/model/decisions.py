"""From scores to answers: labels, probabilities, and whether to be sure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Label
from tallybayes.linear import argmax_last, sigmoid, softmax

ANY_KNOWN_WORD = 2.0**-12
"""A known fraction that one known word exceeds, and that the punctuation among unknown words does not."""
NEVER_SURE = 1e300
"""A confidence that no row reaches."""


@dataclass(frozen=True)
class DecisionThresholds:
    """When a model gives a label, and when it is sure."""

    min_confidence: float | None = None
    """A row is sure only if its `Decisions.confidence` is at least this."""
    min_known_fraction: float = ANY_KNOWN_WORD
    """A row is sure only if the model knows more than this share of its words and values."""
    default_cutoff: float = 0.0
    """With several labels a row, the log-odds from which a label is given."""
    cutoffs: Mapping[Label, float] = field(default_factory=dict)
    """The same, for the labels that have a cutoff of their own."""
    at_least_one: bool = False
    """Whether a row that reaches no cutoff gets its likeliest label."""


@dataclass(frozen=True, eq=False, slots=True)
class Decisions:
    """The answers for some rows. Each is worked out only when it is asked for."""

    scores: Floats
    """By row and class."""
    known_and_total: Floats
    """For each row, how many of its words and values the model knows, and how many it has."""
    inverse_temperature: float
    thresholds: DecisionThresholds
    cutoffs: Floats | None
    """One for each label if a row may have several, and None if the classes compete."""

    def logits(self) -> Floats:
        """Return the scores on the scale of log-probabilities, in a new array."""
        return self.scores * self.inverse_temperature

    def probabilities(self) -> Floats:
        return (softmax if self.cutoffs is None else sigmoid)(self.logits())

    def log_probabilities(self) -> Floats:
        """Return the logarithms of the probabilities, which stay finite even where those round to 0."""
        logits = self.logits()
        if self.cutoffs is None:
            logits -= logits.max(axis=1, keepdims=True)
            log_totals = np.log(np.exp(logits).sum(axis=1, keepdims=True))
        else:
            logits, log_totals = np.minimum(logits, 0), np.log1p(np.exp(-abs(logits)))
        logs: Floats = logits - log_totals
        return logs

    def best(self) -> Ints:
        """Return each row's likeliest class."""
        return argmax_last(self.scores)

    def given(self) -> Flags:
        """Return which labels each row is given, by row and class."""
        given = np.zeros(self.scores.shape, bool) if self.cutoffs is None else self.logits() >= self.cutoffs
        if self.cutoffs is None or self.thresholds.at_least_one:
            without = np.flatnonzero(~given.any(axis=1))
            given[without, self.best()[without]] = True
        return given

    def confidence(self) -> Floats:
        """Return the log-odds of the best class or, with several labels a row, of the least certain choice.

        Unlike probabilities, log-odds still differ between rows that are all nearly certain.
        """
        logits = self.logits()
        if self.cutoffs is not None:
            least: Floats = np.where(self.given(), logits, -logits).min(axis=1)
            return least
        if logits.shape[1] == 1:
            return np.zeros(len(logits))
        top = np.arange(len(logits)), self.best()
        highest = logits[top]
        logits[top] = -np.inf
        second = logits.max(axis=1)
        confidence: Floats = highest - second - np.log(np.exp(logits - second[:, None]).sum(axis=1))
        return confidence

    def is_familiar(self) -> Flags:
        """Return which rows have enough that the model knows for it to be sure of them at all."""
        return self.known_and_total[:, 0] > self.thresholds.min_known_fraction * self.known_and_total[:, 1]

    def is_sure(self) -> Flags:
        least = self.thresholds.min_confidence
        return self.is_familiar() if least is None else self.is_familiar() & (self.confidence() >= least)
