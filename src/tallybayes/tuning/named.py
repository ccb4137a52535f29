"""Exact leave-one-out scores under a named rule.

They are those of counting again without the row, but for the prior, which keeps its full value: with balanced
classes, the one that is a row short would give the label away.
"""

from collections.abc import Iterator

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats
from tallybayes.counts import NumberCounts
from tallybayes.features.rows import Values, even_parts
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning.fitting import HeldOut
from tallybayes.tuning.named_numbers import Numbers
from tallybayes.tuning.named_tokens import Tokens, TokensWithout
from tallybayes.tuning.trial import Trial
from tallybayes.weights.sides import shares, sides, verdict

_PART_BYTES = 2**18
_PART_SCORES = 2**18
_MOST_SCORES = 2**22
_ENOUGH_ROWS = 250  # The cap on scores does not cut a trial below this.
_HOPELESS = 2000.0  # So far behind that the probability is 0.


def held_out(tally: Tally, settings: Settings, trial: Trial) -> HeldOut:
    """The scores of as much of the trial as memory allows."""
    trial = trial.head(min(len(trial), max(_MOST_SCORES // len(tally.classes), _ENOUGH_ROWS)))
    return by_alpha(tally, settings, trial, [settings.alpha])[0]


def by_alpha(tally: Tally, settings: Settings, trial: Trial, alphas: list[float]) -> list[HeldOut]:
    """The scores under each α in place of that of the settings. The counts are looked up once for all."""
    named = Named(tally, settings)
    scores, measures = np.empty((len(alphas), len(trial), len(tally.classes))), np.empty((len(trial), 2))
    for start, stop in stretches(trial.values, tally):
        values, own = trial.part(start, stop, tally)
        scores[:, start:stop], measures[start:stop] = named.scores(values, own, alphas)
    return [HeldOut(trial, each, measures) for each in scores]


def stretches(values: list[Values], tally: Tally) -> Iterator[tuple[int, int]]:
    """Ranges of rows that are few enough to be scored together."""
    step = max(_PART_SCORES // len(tally.rows), 1)
    for start, stop in even_parts(values, _PART_BYTES * len(values)):
        yield from ((at, min(at + step, stop)) for at in range(start, stop, step))


class Named:
    """Scores rows as `weights.named.scoring` would if the tally had never counted them."""

    def __init__(self, tally: Tally, settings: Settings) -> None:
        multilabel = tally.schema.multilabel
        rows = sides(tally.rows, multilabel)
        prior = settings.shares(tally.classes, shares(rows))
        self.tally = tally
        self.bias = verdict(rules.prior_bias(settings.rule, prior), multilabel)
        gain = 1 / (rules.sharpness(settings.rule, len(rows)) or 1.0)
        self.gains = [1.0 if column.kind == "text" else gain for column in tally.schema.columns]
        self.columns = [
            Numbers(counts, multilabel, settings.variance)
            if isinstance(counts, NumberCounts)
            else Tokens(tally, column, counts, settings.rule)
            for column, counts in zip(tally.schema.columns, tally.columns, strict=True)
        ]

    def scores(self, values: list[Values], own: Floats, alphas: list[float]) -> tuple[Floats, Floats]:
        """Scores by α, row and class; and for each row, how much of it is known and how much there is."""
        classes = len(self.bias)
        sums, measures = np.zeros((len(alphas), classes, len(own))), np.zeros((len(own), 2))
        for column, gain, cells in zip(self.columns, self.gains, values, strict=True):
            if isinstance(column, Numbers):
                sums += gain * column.scores(cells, own)
                measures += ~np.isnan(cells)[:, None]
            else:
                without = TokensWithout(column, cells, own)
                sums += gain * without.scores(alphas)
                measures += without.measures()
        scores = sums.transpose(0, 2, 1) + self.bias
        # A class that leaves with the row is one that the model would not have.
        gone = (self.tally.rows <= own)[:, :classes]
        return np.where(
            gone, 2 * scores.min(axis=2, keepdims=True).clip(None, 0) - _HOPELESS, scores
        ), measures
