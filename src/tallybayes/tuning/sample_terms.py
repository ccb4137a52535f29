"""`SampleTerms`: the left-out terms of as many rows of the sample as there is time for."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tallybayes._util.chunks import chunk_size
from tallybayes._util.typing import Floats, Ints
from tallybayes.tuning.choice_sets import NEGATIVES
from tallybayes.tuning.loo.auto import Candidates, DesignMatrix, RowMeasures, apply_coefficients
from tallybayes.tuning.loo.rows import HoldoutRows

MAX_ENTRIES_READ = 80_000_000
"""Long texts are slow to leave out, so no more rows are taken once this many counts have been read,"""
MIN_ROWS = 1000
"""unless fewer than this many rows have been."""

# Rows are taken in whole batches, so these two sizes affect the recipe.
_BATCH_TERMS = 2**20
_BATCH_TEXTS = 250
_TRIAL_ROWS = 60  # So many rows show how much work each is.
_MAX_KEPT_BYTES = 128 * 2**20


class SampleTerms:
    """With few classes, all the terms are made once and kept. With many, each request reads the counts."""

    def __init__(self, design: DesignMatrix, rows: HoldoutRows, default: Floats) -> None:
        """`default` holds the coefficients of the default recipe."""
        self._design, n_classes = design, design.tally.totals.n_classes
        self._batch_rows = chunk_size(n_classes * design.width, _BATCH_TERMS)
        if design.tally.schema.has_text:
            self._batch_rows = min(self._batch_rows, _BATCH_TEXTS)
        if rows.parts is not None:
            rows = _limit_parts(design, rows, default)

        shape = len(rows), n_classes, design.width
        has_rivals = n_classes > NEGATIVES + 1
        is_kept = not has_rivals or np.prod(shape) * 4 <= _MAX_KEPT_BYTES
        made = np.zeros(shape if is_kept else shape[:2], np.float32)
        add = design.add_all_terms if is_kept else partial(design.add_scores, coefficients=default)
        self.known_and_total = self._limit_work(partial(add, made, rows), rows)
        self.rows, made = rows.head(len(self.known_and_total)), made[: len(self.known_and_total)]
        self.kept = made if is_kept else None
        """The terms by row, class and term, if they are few enough."""
        self.default_scores = (self.score(default) if is_kept else made) if has_rivals else None
        """The scores under the default recipe, if there are too many classes for all to be candidates."""

    def score(self, coefficients: Floats) -> Floats:
        """Return float32 scores by row and class, given one vector of coefficients or one for each row."""
        if self.kept is not None:
            return apply_coefficients(self.kept, coefficients, np.float32)
        scores = np.zeros((len(self.rows), self._design.tally.totals.n_classes), np.float32)
        self._design.add_scores(scores, self.rows, slice(0, len(self.rows)), coefficients)
        return scores

    def take(self, candidates: Candidates) -> Floats:
        """Return the terms by candidate and term."""
        if self.kept is None:
            return self._design.make_terms(self.rows, candidates)
        _, n_classes, width = self.kept.shape
        positions = candidates.rows * n_classes + candidates.classes
        terms: Floats = self.kept.reshape(-1, width).take(positions, axis=0)
        return terms

    def list_turns(self) -> Ints:
        """Return each row's position in its batch."""
        parts = self.rows.list_parts(self._design.tally)
        return np.concatenate([np.arange(part.stop - part.start) % self._batch_rows for part, _ in parts])

    def _limit_work(self, add: Callable[[slice], RowMeasures], rows: HoldoutRows) -> Floats:
        """Add spans of rows until enough work has been done. Return the `known_and_total` of those to use."""
        if rows.parts is not None or not self._design.tally.schema.has_text:
            return add(slice(0, len(rows))).known_and_total
        step, stop, wanted = self._batch_rows, 0, MIN_ROWS
        stops = np.arange(step, len(rows), step)
        stops = stops[(stops >= MIN_ROWS) & (rows.groups[stops - 1] != rows.groups[stops])]
        known_and_total, entries_read = np.zeros((len(rows), 2)), np.zeros(len(rows), np.int64)
        while stop < len(rows):
            span = slice(stop, int(stops[stops >= wanted].min(initial=len(rows))))
            known_and_total[span], entries_read[span] = add(span)
            stop, work = span.stop, entries_read.cumsum()
            if len(enough := stops[(stops <= stop) & (work[stops - 1] > MAX_ENTRIES_READ)]):
                return known_and_total[: enough[0]]
            # One long span costs less than several short ones, so aim for where the work will be enough.
            wanted = max(stop * MAX_ENTRIES_READ // max(int(work[-1]), 1), stop + 1)
        return known_and_total


def _limit_parts(design: DesignMatrix, rows: HoldoutRows, coefficients: Floats) -> HoldoutRows:
    """Return as many rows as there is time for. To stop part of the way would lose whole parts."""
    if not design.tally.schema.has_text or len(rows) <= MIN_ROWS:
        return rows
    trial = rows.limit_rows(_TRIAL_ROWS)
    scores = np.zeros((len(trial), design.tally.totals.n_classes), np.float32)
    per_row = design.add_scores(scores, trial, slice(0, len(trial)), coefficients).entries_read.mean()
    return rows.limit_rows(max(int(MAX_ENTRIES_READ / max(per_row, 1)), MIN_ROWS))
