"""Stacking: how much to take of the counts' scores and of the SVM's, as held-out rows support."""

from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Flags, Floats
from tallybayes.model.weights import bias_terms
from tallybayes.tally import Tally
from tallybayes.tuning.choice_sets import make_choice_sets, weigh_for_fit
from tallybayes.tuning.loo.auto import TERM_ALIGNMENT, apply_coefficients
from tallybayes.tuning.loo.rows import HoldoutScores
from tallybayes.tuning.regression import GaussianPrior, fit_regression

_RIDGES = (1.0, 0.05, 4.0, 1.0)  # For the counts' share, the SVM's, and the two terms of the bias.
_MIN_GAIN = 0.5  # In nats over the held-out rows, cross-validated. Chance seldom gives as much.


@dataclass(frozen=True, eq=False)
class Stacking:
    """A refined score is `counts_share` of the counts' score, plus `svm_share` of the SVM's, plus `bias`."""

    counts_share: float
    svm_share: float
    bias: Floats
    held_out: HoldoutScores
    """The rows' refined scores, cross-validated."""


def fit_stacking(
    tally: Tally, from_counts: HoldoutScores, from_svm: Floats, prior_shift: Floats
) -> Stacking | None:
    """Return the likeliest stacking, or None if it is no better than the counts alone.

    `prior_shift` is what a chosen prior adds to the counts' scores. It is no evidence, so it is not scaled.
    """
    rows, multilabel, biases = from_counts.rows, tally.schema.multilabel, bias_terms(tally)
    truth = rows.truth(len(tally.classes)) & ~rows.find_scarce(tally.totals)
    weights = weigh_for_fit(rows, tally.totals)
    ridges, lower_bounds = np.ones(TERM_ALIGNMENT), np.zeros(TERM_ALIGNMENT)
    ridges[:4], lower_bounds[2:4] = _RIDGES, -np.inf
    prior = GaussianPrior(np.eye(TERM_ALIGNMENT)[0], np.diag(ridges), lower_bounds)

    def fit(svm_scores: Floats) -> tuple[Floats, Floats]:
        terms = np.zeros((*svm_scores.shape, TERM_ALIGNMENT), np.float32)
        terms[..., 0] = from_counts.scores.by_class - prior_shift
        terms[..., 1], terms[..., 2:4] = svm_scores, biases
        shares, by_fold = fit_regression(
            make_choice_sets(terms, truth, weights, rows.folds, multilabel), prior
        )
        return shares, apply_coefficients(terms, by_fold[rows.folds])

    (shares, stacked), (_, counts_alone) = fit(from_svm), fit(0 * from_svm)
    gain = (
        weights * (_log_loss(counts_alone, truth, multilabel) - _log_loss(stacked, truth, multilabel))
    ).sum()
    if shares[1] <= 0 or gain < _MIN_GAIN:
        return None
    held_out = HoldoutScores(rows, from_counts.scores._replace(by_class=stacked + prior_shift))
    return Stacking(
        max(float(shares[0]), 0.0), float(shares[1]), (biases * shares[2:4]).sum(axis=1), held_out
    )


def _log_loss(scores: Floats, truth: Flags, multilabel: bool) -> Floats:
    """Return each row's negative log-likelihood."""
    log_totals = np.logaddexp(scores, 0).sum(axis=1) if multilabel else np.logaddexp.reduce(scores, axis=1)
    losses: Floats = log_totals - (scores * truth).sum(axis=1)
    return losses
