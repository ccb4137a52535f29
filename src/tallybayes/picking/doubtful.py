"""Choosing the rows of smallest margin: those whose best class leads the next by least."""

from collections.abc import Sequence

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.kinds.values import Values, take_rows
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model
from tallybayes.picking.copies import fill_up, find_distinct, skip_near_copies
from tallybayes.picking.sketch import sketch_rows
from tallybayes.tally import Tally
from tallybayes.tuning.loo.rows import split_for_leave_one_out

# The classes take turns among this many times the rows asked for, but at most a tenth of all.
_SHORTLIST = 10
_SPARE_ROWS = 2000  # So many more are looked at, to take the place of near copies.


def choose_doubtful(model: Model, values: Sequence[Values], count: int, threads: int) -> Ints:
    """Return `count` rows. Copies, and texts that the model seems to have learned, come last."""
    if len(model.classes) == 1 and not model.schema.multilabel:
        raise TallyError("a model of one class doubts nothing; pick without a model until you have a second")
    if not (n_rows := len(values[0])):
        return np.zeros(0, np.int64)
    margins, best = measure_margins(model, values, threads)
    distinct = find_distinct(model.schema, values)
    order = distinct[np.argsort(margins[distinct], kind="stable")]
    rows = order[: _SHORTLIST * count + _SPARE_ROWS]
    rows = rows[~_seem_learned(model, take_rows(values, rows))]
    shortlist, spare = np.split(rows, [max(count, min(_SHORTLIST * count, len(distinct) // _SHORTLIST))])
    rows = np.concatenate([shortlist[np.argsort(_count_earlier(best[shortlist]), kind="stable")], spare])
    kept = skip_near_copies(sketch_rows(model.schema, take_rows(values, rows)), count)
    return fill_up([rows[kept], rows, order, np.arange(n_rows)], count)


def measure_margins(model: Model, values: Sequence[Values], threads: int) -> tuple[Floats, Ints]:
    """Return each row's margin, and the class that is in doubt.

    With several labels a row, the margin is the least distance of any label from its cutoff.
    """

    def measure(decisions: Decisions) -> tuple[Floats, Ints]:
        if decisions.cutoffs is not None:
            distances = abs(decisions.logits() - decisions.cutoffs)
            return distances.min(axis=1), distances.argmin(axis=1)
        second, first = np.partition(decisions.scores, -2, axis=1)[:, -2:].T
        return first - second, decisions.best()

    margins, classes = zip(*model.map_decisions(measure, values, threads), strict=True)
    return np.concatenate(margins), np.concatenate(classes)


def _count_earlier(classes: Ints) -> Ints:
    """Return, for each row, how many rows before it have the same class."""
    order, counts = np.argsort(classes, kind="stable"), np.zeros(len(classes), np.int64)
    counts[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return counts


def _seem_learned(model: Model, values: Sequence[Values]) -> Flags:
    """Return which rows have every word and pair counted in their best class or in the next.

    Single words and the values of a table recur by chance, so without pairs no row seems learned.
    """
    tally, schema, learned = model.state, model.schema, np.zeros(len(values[0]), bool)
    if not (isinstance(tally, Tally) and schema.has_text and "pairs" in schema.text_options.families):
        return learned
    for part in split_for_leave_one_out(values, tally.totals):
        rows = take_rows(values, part)
        for classes in np.argsort(-model.decide(rows).scores, axis=1)[:, :2].T:
            removed = (np.arange(len(tally.rows)) == classes[:, None]).astype(np.float64)
            columns = zip(tally.columns, rows, strict=True)
            learned[part] |= np.logical_and.reduce(
                [column.could_hold(counts, own, removed) for (column, counts), own in columns]
            )
    return learned
