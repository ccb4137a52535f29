"""Leave-one-out under a classic rule.

The scores are exactly those of counting again without the row, except that the prior keeps its full value.
With balanced classes, the one that is a row short would otherwise give the label away.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import Contributions, Scores
from tallybayes.kinds.values import Values, take_rows
from tallybayes.model.settings import Settings
from tallybayes.model.weights import classic_prior_bias
from tallybayes.tally import Tally
from tallybayes.tuning.loo.rows import HoldoutRows, split_for_leave_one_out

_HOPELESS = 2000.0  # A class that is this far behind has a probability of 0.


class ClassicLOO:
    """`LeaveOneOut` for the rule of the settings."""

    def __init__(self, tally: Tally, settings: Settings) -> None:
        self._tally, self._settings, self._totals = tally, settings, tally.totals
        self._bias = classic_prior_bias(tally, settings)
        self._columns = [
            column.classic_scores(counts, self._totals, settings.classic_rule)
            for column, counts in tally.columns
        ]

    def score(self, rows: HoldoutRows) -> Scores:
        return self.score_by_alpha(rows, [self._settings.alpha])[0]

    def score_by_alpha(self, rows: HoldoutRows, alphas: Sequence[float]) -> list[Scores]:
        """Score the rows under each α in place of that of the settings. The counts are looked up once."""
        scores, known_and_total = (
            np.empty((len(alphas), len(rows), len(self._bias))),
            np.empty((len(rows), 2)),
        )
        for run, tally in rows.list_parts(self._tally):
            own = (
                self
                if tally is self._tally
                else ClassicLOO(replace(tally, schema=self._tally.schema), self._settings)
            )
            for some in split_for_leave_one_out(take_rows(rows.values, run), self._totals):
                part = slice(run.start + some.start, run.start + some.stop)
                scores[:, part], known_and_total[part] = own._score_part(
                    *rows.take(part, self._totals), alphas
                )
        return [Scores(by_class, known_and_total) for by_class in scores]

    def find_reasons(self, rows: HoldoutRows, pairs: ClassPairs, most: int) -> list[list[Contributions]]:
        values, removed = rows.take(slice(None), self._totals)
        return [
            column.find_reasons(column_values, removed, pairs, most)
            for column, column_values in zip(self._columns, values, strict=True)
        ]

    def _score_part(
        self, values: list[Values], removed: Floats, alphas: Sequence[float]
    ) -> tuple[Floats, Floats]:
        n_classes, n_rows = len(self._bias), len(removed)
        sums, known_and_total = np.zeros((len(alphas), n_classes, n_rows)), np.zeros((n_rows, 2))
        for column, column_values in zip(self._columns, values, strict=True):
            added, known = column.score(column_values, removed, alphas)
            sums += added
            known_and_total += known
        scores = sums.transpose(0, 2, 1) + self._bias
        # A class that leaves with the row is one that the model would not have, so it must come last.
        has_gone = (self._totals.rows <= removed)[:, :n_classes]
        last = 2 * scores.min(axis=2, keepdims=True).clip(None, 0) - _HOPELESS
        return np.where(has_gone, last, scores), known_and_total
