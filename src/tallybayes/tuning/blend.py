"""Fitting the recipe of `auto`: the blend of terms that best predicts the labels of left-out rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.kinds.interfaces import Scores
from tallybayes.linear import softmax
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe, class_offsets
from tallybayes.tally import Tally
from tallybayes.tuning.calibration import calibrate
from tallybayes.tuning.choice_sets import NEGATIVES, ChoiceSets, make_choice_sets, weigh_for_fit
from tallybayes.tuning.loo.auto import Chunk, DesignMatrix, apply_coefficients
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores, put_last
from tallybayes.tuning.near_copies import mark_near_copies
from tallybayes.tuning.prior import make_default_recipe, make_prior
from tallybayes.tuning.regression import fit_regression

MAX_ENTRIES_READ = 80_000_000
"""Long texts are slow to leave out, so no more rows are taken once this many counts have been read,"""
MIN_ROWS = 1000
"""unless fewer than this many rows have been."""

_OUT_OF_REACH = 20.0  # A class that is this far behind plays no part in the calibration.
_TRIAL_ROWS = 60  # So many rows show how much work each is.
_MAX_KEPT_BYTES = 128 * 2**20  # A larger design matrix is made again when it is needed, and not kept.
_MAX_OVERLOOKED = 0.02  # If the classes that were left out of the fit get more probability, it is repeated.


def fit_recipe(tally: Tally, settings: Settings, rows: HoldoutRows) -> tuple[Recipe, HoldoutScores]:
    """Return the recipe, and honest scores for the rows that were used.

    Each row's scores leave it out of the counts and, by cross-validation, out of the recipe's fit too.
    """
    fit = _Fit(tally, mark_near_copies(tally, rows.limit_scores(len(tally.classes))))
    coefficients, scores = fit.solve(fit.first_sets)
    if fit.measure_overlooked(scores.by_class) >= _MAX_OVERLOOKED:
        coefficients, scores = fit.solve(fit.choose_negatives_again(scores.by_class))
    multilabel = tally.schema.multilabel
    without_scarce = put_last(scores.by_class, fit.rows.find_scarce(tally.totals), multilabel, _OUT_OF_REACH)
    scale, offsets, calibrated = calibrate(
        without_scarce, fit.truth, fit.weights * fit.rows.is_judged, fit.rows.folds, multilabel
    )
    calibrated += scale * (scores.by_class - without_scarce)
    recipe = fit.design.to_recipe(_round(scale * coefficients))
    recipe = replace(recipe, offsets=dict(zip(tally.classes, _round(offsets).tolist(), strict=True)))
    # The calibrated scores hold cross-validated offsets already, and lack only the chosen prior's shift.
    by_class = calibrated + class_offsets(tally, settings, {})
    return recipe, HoldoutScores(fit.rows, Scores(by_class, scores.known_and_total))


class _Fit:
    """The rows that there is time for, with their terms and their first choice sets."""

    def __init__(self, tally: Tally, rows: HoldoutRows) -> None:
        n_classes = len(tally.classes)
        self.design, self._multilabel = DesignMatrix(tally), tally.schema.multilabel
        has_parts = rows.parts is not None
        self.rows = rows = _limit_parts(self.design, rows) if has_parts else rows
        self.truth = rows.truth(n_classes) & ~rows.find_scarce(tally.totals)
        self.weights = weigh_for_fit(rows, tally.totals)
        self._kept: list[Chunk] = []
        can_keep = len(rows) * n_classes * self.design.width * 4 <= _MAX_KEPT_BYTES
        default = self.design.to_vector(make_default_recipe(tally.schema))

        sets, rough_scores, n_rows = [], [], 0
        chunks = self.design.make_chunks(rows)
        for chunk in chunks if has_parts else _limit_work(chunks, rows):
            if n_classes > NEGATIVES + 1:
                rough_scores.append(apply_coefficients(chunk.terms, default))
            sets.append(self._make_sets(chunk, rough_scores[-1] if rough_scores else None))
            if can_keep:
                self._kept.append(chunk)
            n_rows = chunk.rows.stop
        self.first_sets = ChoiceSets.concat(sets)
        self.rough_scores = np.concatenate(rough_scores) if rough_scores else None
        """With many classes, the scores under the default recipe, which chose each row's negatives."""
        self.rows, self.truth, self.weights = rows.head(n_rows), self.truth[:n_rows], self.weights[:n_rows]

    def solve(self, sets: ChoiceSets) -> tuple[Floats, Scores]:
        """Return the coefficients, and each row's scores under those that were fitted without its fold."""
        coefficients, by_fold = fit_regression(sets, make_prior(self.design, sets, self.rows))
        by_row = by_fold[self.rows.folds]
        parts = [
            (apply_coefficients(chunk.terms, by_row[chunk.rows]), chunk.known_and_total)
            for chunk in self._chunks()
        ]
        return coefficients, Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def measure_overlooked(self, scores: Floats) -> float:
        """Return the mean probability that these scores give to classes that the first sets left out."""
        if self.rough_scores is None or self._multilabel:  # Sets of labels stand for those that they lack.
            return 0.0
        last_negative = np.partition(self.rough_scores, -NEGATIVES, axis=1)[:, -NEGATIVES, None]
        return float((softmax(scores) * (self.rough_scores < last_negative)).sum(axis=1).mean())

    def choose_negatives_again(self, scores: Floats) -> ChoiceSets:
        """Make sets of the classes that are likely under either these scores or the rough ones."""
        assert self.rough_scores is not None
        either = np.maximum(*(each - each.max(axis=1, keepdims=True) for each in (scores, self.rough_scores)))
        return ChoiceSets.concat([self._make_sets(chunk, either[chunk.rows]) for chunk in self._chunks()])

    def _chunks(self) -> Iterable[Chunk]:
        return self._kept or self.design.make_chunks(self.rows)

    def _make_sets(self, chunk: Chunk, rough_scores: Floats | None) -> ChoiceSets:
        truth, weights, folds = self.truth[chunk.rows], self.weights[chunk.rows], self.rows.folds[chunk.rows]
        if "time" in self.rows.basis and not self.rows.is_judged.all():
            # A recipe that had seen the latest rows would do better on them than on those still to come.
            weights = weights * ~self.rows.is_judged[chunk.rows]
        return make_choice_sets(chunk.terms, truth, weights, folds, self._multilabel, rough_scores)


def _limit_work(chunks: Iterable[Chunk], rows: HoldoutRows) -> Iterator[Chunk]:
    """Stop once enough work has been done, but never within a group."""
    entries_read = 0
    for chunk in chunks:
        yield chunk
        entries_read += chunk.entries_read
        stop = chunk.rows.stop
        may_stop = MIN_ROWS <= stop < len(rows) and rows.groups[stop - 1] != rows.groups[stop]
        if entries_read > MAX_ENTRIES_READ and may_stop:
            return


def _limit_parts(design: DesignMatrix, rows: HoldoutRows) -> HoldoutRows:
    """Return as many rows as there is time for. To stop part of the way would lose whole parts."""
    if not design.tally.schema.has_text or len(rows) <= MIN_ROWS:
        return rows
    trial = rows.limit_rows(_TRIAL_ROWS)
    per_row = sum(chunk.entries_read for chunk in design.make_chunks(trial)) / len(trial)
    return rows.limit_rows(max(int(MAX_ENTRIES_READ / max(per_row, 1)), MIN_ROWS))


def _round(values: Floats) -> Floats:
    """Round to six figures, which is more than the sample can tell."""
    return np.array([float(f"{value:.6g}") + 0.0 for value in values.tolist()])
