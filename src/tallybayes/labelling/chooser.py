"""`Chooser`: which row to show next, decided in a time that does not depend on how many are waiting.

A fifth of the rows are set aside at the start, and are shown only in a random order. So they stay a fair
sample, however many hard rows are taken from the others.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallybayes._util.typing import Flags, Ints
from tallybayes.features.schema import Schema
from tallybayes.kinds.values import Values, measure_rows, take_rows
from tallybayes.model.model import Model
from tallybayes.picking.copies import NEAR_COPY
from tallybayes.picking.doubtful import measure_margins
from tallybayes.picking.sketch import sketch_rows
from tallybayes.picking.varied import choose_varied, draw_sample
from tallybayes.tuning.sample import fingerprint_rows

RANDOM_EVERY = 5

_VARIED_ROWS = 150
_FIRST_VARIED = 20  # Varied rows come first, until there are this many labels,
_LABELS_PER_CLASS = 3  # and this many for each class.
_SCORED_BYTES = 40_000  # So much is scored again for each choice, or less with over _MANY_CLASSES.
_MANY_CLASSES = 100
_MIN_SCORED_ROWS = 8
_FINALISTS = 10
_RECENT_ROWS = 20


class Choice(NamedTuple):
    row: int
    is_random: bool


class Chooser:
    def __init__(self, schema: Schema, values: Sequence[Values]) -> None:
        self._schema, self._values, n_rows = schema, values, len(values[0])
        # Copies of a text are labelled once. In a table, equal rows are the evidence, and each is shown.
        _, firsts, copies = np.unique(
            fingerprint_rows(values, schema)[0], return_index=True, return_inverse=True
        )
        columns = zip(schema.columns, values, strict=True)
        is_distinctive = np.logical_or.reduce([column.find_distinctive(own) for column, own in columns])
        self._first_copy = np.where(is_distinctive, firsts[copies], np.arange(n_rows))
        self._is_waiting: Flags = self._first_copy == np.arange(n_rows)
        order = np.random.default_rng(0).permutation(np.flatnonzero(self._is_waiting))
        self._random_rows, self._other_rows = np.split(order, [len(order) // RANDOM_EVERY])
        self._mean_bytes = float(measure_rows(values).mean())
        self._margins = np.full(n_rows, np.inf)  # Each is as it was when the row was last scored.
        self._cursor = 0

    @property
    def n_waiting(self) -> int:
        return int(np.count_nonzero(self._is_waiting))

    def set_waiting(self, row: int, is_waiting: bool) -> None:
        self._is_waiting[self._first_copy[row]] = is_waiting

    def choose(self, model: Model, n_labels: int, n_classes: int, recent: Sequence[int]) -> Choice | None:
        """Return the next row, if any is waiting. `recent` is the rows shown so far, in order.

        `model` must not have learned the random rows. Otherwise it would pass over their neighbours, each
        would then be harder than a new row once it was left out, and the estimate would be too low.
        """
        random_rows, other_rows = self._keep_waiting(self._random_rows), self._keep_waiting(self._other_rows)
        # The varied rows are slow to find. Asking for them first finds them before the page opens, or never.
        may_vary = n_labels < _VARIED_ROWS or len(model.classes) < 2
        varied = self._keep_waiting(self._varied_rows if may_vary else other_rows[:0])
        if len(random_rows) and ((n_labels + 1) % RANDOM_EVERY == 0 or not len(other_rows)):
            return Choice(int(random_rows[0]), True)
        if not len(other_rows):
            return None
        if len(varied) and (
            n_labels < max(_FIRST_VARIED, _LABELS_PER_CLASS * n_classes) or len(model.classes) < 2
        ):
            return Choice(int(varied[0]), False)
        if len(model.classes) < 2:
            return Choice(int(other_rows[0]), False)
        return Choice(self._choose_doubtful(model, other_rows, recent[-_RECENT_ROWS:]), False)

    @cached_property
    def _varied_rows(self) -> Ints:
        rows: Ints = self._other_rows[draw_sample(len(self._other_rows), _VARIED_ROWS)]
        return rows[choose_varied(self._schema, take_rows(self._values, rows), _VARIED_ROWS)]

    def _keep_waiting(self, rows: Ints) -> Ints:
        return rows[self._is_waiting[rows]]

    def _choose_doubtful(self, model: Model, waiting: Ints, recent: Sequence[int]) -> int:
        """Score the rows that had the smallest margins, and the next few of all the rest in turn."""
        budget = _SCORED_BYTES / self._mean_bytes * min(_MANY_CLASSES / len(model.classes), 1)
        size, rows = max(int(budget), _MIN_SCORED_ROWS) // 2, waiting
        if len(waiting) > 2 * size:
            in_turn = waiting.take(self._cursor + np.arange(size), mode="wrap")
            rows = np.union1d(in_turn, waiting[np.argpartition(self._margins[waiting], size)[:size]])
            self._cursor = (self._cursor + size) % len(waiting)
        self._margins[rows], _ = measure_margins(model, take_rows(self._values, rows), 1)
        finalists = rows[np.argsort(self._margins[rows], kind="stable")[:_FINALISTS]]
        both = np.concatenate([finalists, np.array(recent, np.int64)])
        ours, theirs = np.split(sketch_rows(self._schema, take_rows(self._values, both)), [len(finalists)])
        is_near_copy = (ours @ theirs.T > NEAR_COPY).any(axis=1)
        return int(finalists[is_near_copy.argmin()])
