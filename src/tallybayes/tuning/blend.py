"""Fitting the recipe of `auto`: the blend of terms that best predicts the labels of left-out rows."""

from dataclasses import replace

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.kinds.interfaces import Scores
from tallybayes.linear import softmax
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe, class_offsets
from tallybayes.tally import Tally
from tallybayes.tuning.calibration import calibrate
from tallybayes.tuning.choice_sets import (
    NEGATIVES,
    ChoiceSets,
    choose_labels,
    choose_rivals,
    make_choice_sets,
    weigh_for_fit,
)
from tallybayes.tuning.loo.auto import DesignMatrix
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores, put_last
from tallybayes.tuning.near_copies import mark_near_copies
from tallybayes.tuning.prior import make_default_recipe, make_prior
from tallybayes.tuning.regression import fit_regression
from tallybayes.tuning.sample_terms import SampleTerms

_OUT_OF_REACH = 20.0  # A class that is this far behind plays no part in the calibration.
_MAX_OVERLOOKED = 0.02  # If the classes that were left out of the fit get more probability, it is repeated.


def fit_recipe(
    tally: Tally, settings: Settings, rows: HoldoutRows, threads: int = 1
) -> tuple[Recipe, HoldoutScores]:
    """Return the recipe, and honest scores for the rows that were used.

    Each row's scores leave it out of the counts and, by cross-validation, out of the recipe's fit too.
    """
    fit = _Fit(tally, mark_near_copies(tally, rows.limit_scores(len(tally.classes)), threads), threads)
    multilabel, rough_scores = tally.schema.multilabel, fit.terms.default_scores
    coefficients, scores = fit.solve(rough_scores)
    # With several labels a row, the sets stand for the labels that they lack.
    if (
        rough_scores is not None
        and not multilabel
        and _measure_overlooked(scores, rough_scores) >= _MAX_OVERLOOKED
    ):
        either = np.maximum(*(each - each.max(axis=1, keepdims=True) for each in (scores, rough_scores)))
        coefficients, scores = fit.solve(either)
    without_scarce = put_last(scores, fit.rows.find_scarce(tally.totals), multilabel, _OUT_OF_REACH)
    scale, offsets, calibrated = calibrate(
        without_scarce, fit.truth, fit.weights * fit.rows.is_judged, fit.rows.folds, multilabel
    )
    if without_scarce is not scores:
        calibrated += scale * (scores - without_scarce)
    recipe = fit.design.to_recipe(_round(scale * coefficients))
    recipe = replace(recipe, offsets=dict(zip(tally.classes, _round(offsets).tolist(), strict=True)))
    # The calibrated scores hold cross-validated offsets already, and lack only the chosen prior's shift.
    calibrated += class_offsets(tally, settings, {})
    return recipe, HoldoutScores(fit.rows, Scores(calibrated, fit.terms.known_and_total))


class _Fit:
    """The rows that there is time for, with their terms."""

    def __init__(self, tally: Tally, rows: HoldoutRows, threads: int) -> None:
        self.design, self._multilabel = DesignMatrix(tally, threads), tally.schema.multilabel
        self.terms = SampleTerms(self.design, rows, self.design.to_vector(make_default_recipe(tally.schema)))
        self.rows = rows = self.terms.rows
        self.truth = rows.truth(len(tally.classes)) & ~rows.find_scarce(tally.totals)
        self.weights = weigh_for_fit(rows, tally.totals)

    def solve(self, rough_scores: Floats | None) -> tuple[Floats, Floats]:
        """Return the coefficients, and each row's scores under those that were fitted without its fold.

        `rough_scores` choose the classes that each row is set against. Without them, it is set against all.
        """
        sets = self._make_sets(rough_scores)
        coefficients, by_fold = fit_regression(sets, make_prior(self.design, sets, self.rows))
        return coefficients, self.terms.score(by_fold[self.rows.folds])

    def _make_sets(self, rough_scores: Floats | None) -> ChoiceSets:
        terms, truth, weights, folds = self.terms, self.truth, self.weights, self.rows.folds
        if "time" in self.rows.basis and not self.rows.is_judged.all():
            # A recipe that had seen the latest rows would do better on them than on those still to come.
            weights = weights * ~self.rows.is_judged
        if rough_scores is None:
            assert terms.kept is not None
            return make_choice_sets(terms.kept, truth, weights, folds, self._multilabel)
        if self._multilabel:
            return choose_labels(terms.take, rough_scores, truth, weights, folds, terms.list_turns())
        return choose_rivals(terms.take, rough_scores, truth, weights, folds)


def _measure_overlooked(scores: Floats, rough_scores: Floats) -> float:
    """Return the mean probability that the scores give to classes that the rough ones left out of the fit."""
    last_negative = np.partition(rough_scores, -NEGATIVES, axis=1)[:, -NEGATIVES, None]
    return float((softmax(scores) * (rough_scores < last_negative)).sum(axis=1).mean())


def _round(values: Floats) -> Floats:
    """Round to six figures, which is more than the sample can tell."""
    return np.array([float(f"{value:.6g}") + 0.0 for value in values.tolist()])
