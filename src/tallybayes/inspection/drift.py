"""Noticing, without labels, that rows are unlike those that a model was trained on.

Each reference comes from what every model holds: its counts and its estimate. A move is reported only if it
is large, after allowing for chance. docs/reference/drift.md lists the thresholds.
"""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.typing import Floats
from tallybayes.errors import notice, quote
from tallybayes.inspection.row_sample import FEWEST_ROWS, RowSample
from tallybayes.io import convert
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.number import format_number
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.number.distribution import quantile_bins
from tallybayes.kinds.tokens.counts import TokenCounts, count_rows_with
from tallybayes.kinds.tokens.stored import lookup_sorted
from tallybayes.kinds.values import Values, take_rows
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model
from tallybayes.tally import Tally

_Z = 3.0  # How many standard errors are put down to chance.
_CONFIDENCE_FALL = 0.05
_UNKNOWN_FACTOR, _UNKNOWN_RISE = 1.5, 0.03
_VALUE_SHIFT = 0.2
_CLASS_SHIFT, _ALL_CLASSES_SHIFT = 0.12, 0.3
_NUMBER_BINS = 20
_MOST_COLUMNS = 3
_MOST_SCORES = 2**21  # With many classes, fewer rows are scored.


class _Move(NamedTuple):
    excess: float
    """How far the move is beyond its threshold. It is reported if this is above 0."""
    description: str


def report_drift(model: Model, sample: RowSample) -> None:
    """Give notice if the sampled rows are clearly unlike the training rows."""
    if len(sample) < FEWEST_ROWS or len((values := sample.to_values())[0]) < FEWEST_ROWS:
        return
    columns = sorted(_compare_columns(model, values), reverse=True)[:_MOST_COLUMNS]
    if found := [
        move.description for move in (*_compare_answers(model, values), *columns) if move.excess > 0
    ]:
        notice(
            f"these rows are unlike the training rows: {'; '.join(found)}. The estimate and `sure` may not "
            "hold for them. To check, label the rows that `tallybayes pick DATA --random --count 300` draws, "
            "and give them to `tallybayes tune MODEL LABELLED --holdout`"
        )


def _compare_answers(model: Model, values: Sequence[Values]) -> Iterator[_Move]:
    """Calibrated probabilities average to the accuracy and to the classes' shares, on rows like the old."""
    estimate, settings = model.estimate, model.settings
    if settings.rule != "auto" or estimate is None or model.tuning_is_due:
        return
    n_rows = min(len(values[0]), max(_MOST_SCORES // len(model.classes), FEWEST_ROWS))
    parts = model.map_decisions(_summarise, take_rows(values, slice(n_rows)), threads=1)
    confidences, sums = [], np.zeros(len(model.classes))
    for of_predicted, by_class in parts:
        confidences.append(of_predicted)
        sums += by_class
    if not model.schema.multilabel:
        confidence = np.concatenate(confidences)
        yield _Move(
            estimate.low - confidence.mean() - _Z * confidence.std() / sqrt(n_rows) - _CONFIDENCE_FALL,
            f"the mean probability of the predicted class is {confidence.mean():.0%}, where the estimated "
            f"accuracy is {estimate.accuracy:.0%}",
        )
    if settings.prior == "counted" and model.schema.weight is None:
        yield _compare_classes(model, sums / n_rows, n_rows)


def _summarise(decisions: Decisions) -> tuple[Floats, Floats]:
    probabilities = decisions.probabilities()
    return probabilities[np.arange(len(probabilities)), decisions.predicted()], probabilities.sum(axis=0)


def _compare_classes(model: Model, shares: Floats, n_rows: int) -> _Move:
    """One class may move far, or many may each move a little."""
    trained = model.state.rows[: len(shares)] / model.n_rows
    shifts, errors = abs(shares - trained), _find_errors(shares, n_rows, trained, model.n_rows)
    index = int((shifts - _Z * errors).argmax())
    of_one, of_all = shifts[index] - _Z * errors[index], (shifts - errors).sum() / 2
    return _Move(
        max(of_one - _CLASS_SHIFT, of_all - _ALL_CLASSES_SHIFT),
        f"the class shares have moved, and {quote(model.classes[index])} seems to be {shares[index]:.0%} of "
        f"the rows, against {trained[index]:.0%} in training",
    )


def _compare_columns(model: Model, values: Sequence[Values]) -> Iterator[_Move]:
    """Weighted counts are not counts of rows. Dates are passed over, since a batch is often one day's."""
    if not isinstance(tally := model.state, Tally) or model.schema.weight is not None:
        return
    for (column, counts), own in zip(tally.columns, values, strict=True):
        if isinstance(counts, NumberCounts) and isinstance(own, np.ndarray):
            yield _compare_numbers(model, column.name, counts, own)
        elif isinstance(counts, TokenCounts) and isinstance(own, StringColumn):
            if column.is_text:
                yield from _compare_words(model, column.name, counts, own)
            elif isinstance(column, CategoryColumn) and not isinstance(column, DateColumn):
                yield _compare_categories(model, column.name, counts, own)


def _compare_words(model: Model, name: str, counts: TokenCounts, texts: StringColumn) -> Iterator[_Move]:
    """By Good and Turing's rule, new rows have as many unknown words as training had words seen once."""
    bounds, keys, _, _ = _native.row_features(texts, _native.FeatureConfig(), WORDS)
    if not len(keys):
        return
    distinct, places = np.unique(keys, return_inverse=True)
    is_unknown = ~lookup_sorted(counts.keys(WORDS), distinct)[0][places]
    if (share := float(is_unknown.mean())) <= _UNKNOWN_RISE:
        return
    rows = count_rows_with(counts.table(WORDS), model.schema.multilabel)
    if not len(rows):
        return
    # Where training rows were repeated, the words of one row were seen twice or more.
    expected = max(rows[rows == count].sum() for count in (rows.min(), 1, 2, 3)) / rows.sum()
    residuals = np.diff(np.append(0, np.cumsum(is_unknown - share))[bounds])
    error = sqrt((residuals**2).sum()) / len(keys)
    yield _Move(
        share - _Z * error - (_UNKNOWN_FACTOR * expected + _UNKNOWN_RISE),
        f"{share:.0%} of the words in {quote(name)} are unknown, where {expected:.0%} would be usual",
    )


def _compare_categories(model: Model, name: str, counts: TokenCounts, cells: StringColumn) -> _Move:
    """Compare the share of each value that training or the sample has, of new values, and of empty cells."""
    keys, rows = counts.keys(WORDS), count_rows_with(counts.table(WORDS), model.schema.multilabel)
    filled = cells.keys()[cells.sizes() > 0]
    is_known = lookup_sorted(keys, filled)[0]
    found = np.bincount(np.searchsorted(keys, filled[is_known]), minlength=len(keys))

    def describe(index: int) -> str:
        if index >= len(keys):
            return ("has a new value", "is missing")[index - len(keys)]
        return f"is {quote(convert.decode(counts.spellings(WORDS, keys[index : index + 1]))[0])}"

    sampled = np.append(found, [np.count_nonzero(~is_known), len(cells) - len(filled)]).astype(np.float64)
    trained = np.append(rows, [rows[rows <= 1].sum(), model.n_rows - rows.sum()])
    if len(keys) > model.n_rows / 10:  # Among so many values, copies of rows hide how often one is new.
        trained[-2] = sampled[-2] / len(cells) * model.n_rows
    return _find_largest_shift(name, sampled, len(cells), trained, model.n_rows, describe)


def _compare_numbers(model: Model, name: str, counts: NumberCounts, numbers: Floats) -> _Move:
    """Compare the shares of empty cells, and of numbers on either side of each of training's quantiles."""
    edges, binned = quantile_bins(counts, model.schema.multilabel, _NUMBER_BINS)
    by_bin = binned[-1] if model.schema.multilabel else binned.sum(axis=0)
    present = np.sort(numbers[~np.isnan(numbers)])
    below, trained_below = np.searchsorted(present, edges), np.cumsum(by_bin)[:-1]
    ends = [format_number(float(f"{edge:.6g}")) for edge in edges.tolist()]
    names = ["is missing", *(f"is below {end}" for end in ends), *(f"is at least {end}" for end in ends)]
    sampled = np.r_[len(numbers) - len(present), below, len(present) - below]
    trained = np.r_[model.n_rows - by_bin.sum(), trained_below, by_bin.sum() - trained_below]
    return _find_largest_shift(name, sampled, len(numbers), trained, model.n_rows, names.__getitem__)


def _find_largest_shift(
    name: str,
    sampled: Floats,
    n_sampled: int,
    trained: Floats,
    n_trained: float,
    describe: Callable[[int], str],
) -> _Move:
    """Given how many rows meet each of some conditions, find the one whose share has moved most."""
    now, then = sampled / n_sampled, (trained / n_trained).clip(0, 1)
    excesses = abs(now - then) - _Z * _find_errors(now, n_sampled, then, n_trained) - _VALUE_SHIFT
    index = int((excesses + 1e-9 * (now > then)).argmax())  # Of a rise and an equal fall, name the rise.
    return _Move(
        excesses[index],
        f"column {quote(name)} {describe(index)} in {now[index]:.0%} of the rows, "
        f"against {then[index]:.0%} in training",
    )


def _find_errors(now: Floats, n_now: float, then: Floats, n_then: float) -> Floats:
    """Return the standard error of the difference between each two shares."""
    pooled = ((now * n_now + then * n_then) / (n_now + n_then)).clip(0, 1)
    errors: Floats = np.sqrt(pooled * (1 - pooled) * (1 / n_now + 1 / n_then))
    return errors
