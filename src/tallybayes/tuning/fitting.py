"""Fitting the recipe to a trial's leave-one-out terms."""

from dataclasses import dataclass, replace

import numpy as np

from tallybayes.arrays import Flags, Floats, Ints
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import regression
from tallybayes.tuning.calibration import calibrated
from tallybayes.tuning.expectation import default_recipe, prior_for
from tallybayes.tuning.regression import Contests
from tallybayes.tuning.terms import Part, Terms, weighed
from tallybayes.tuning.trial import Trial
from tallybayes.weights.blend import Recipe, class_bias

RIVALS = 16
_ENOUGH_ROWS = 1000  # The caps on work do not cut a sample below this.
_MOST_VISITS = 25_000_000
_MOST_SCORES = 2**22
_KEPT_BYTES = 128 * 2**20  # Terms beyond this are made twice, and not held.
_STRIDE = 8


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A trial's rows, scored by a model that had not seen them."""

    trial: Trial
    scores: Floats
    measures: Floats


def fit(tally: Tally, settings: Settings, trial: Trial) -> tuple[Recipe, HeldOut]:
    """The recipe, and scores that are held out of the counts and, by cross-validation, of the recipe too."""
    terms = Terms(tally)
    trial, contests, parts = gathered(terms, trial)
    prior = prior_for(terms, contests, trial)
    coefficients, by_fold = regression.fit(contests, prior)
    del contests
    scores, measures = np.empty((len(trial), len(tally.classes))), np.empty((len(trial), 2))
    for part in parts or terms.parts(trial):
        scores[part.rows] = weighed(part.terms, by_fold[trial.folds[part.rows]])
        measures[part.rows] = part.measures
    truth = trial.truth(len(tally.classes))
    sharpness, offsets, scores = calibrated(
        scores, truth, _masses(trial, tally), trial.folds, tally.schema.multilabel
    )
    recipe = terms.recipe(_rounded(sharpness * coefficients))
    scores += class_bias(tally, settings, recipe)
    offsets_by_class = dict(zip(tally.classes, _rounded(offsets).tolist(), strict=True))
    return replace(recipe, offsets=offsets_by_class), HeldOut(trial, scores, measures)


def gathered(terms: Terms, trial: Trial) -> tuple[Trial, Contests, list[Part]]:
    """As much of the trial as the caps allow, its contests, and its terms if they are small enough to keep."""
    tally = terms.tally
    classes, multilabel = len(tally.classes), tally.schema.multilabel
    trial = trial.head(min(len(trial), max(_MOST_SCORES // classes, _ENOUGH_ROWS // 4)))
    guess = terms.vector(default_recipe(tally.schema))
    truth, masses = trial.truth(classes), _masses(trial, tally)
    keep = len(trial) * classes * terms.width * 4 <= _KEPT_BYTES
    parts, pieces, visited = [], [], 0
    for part in terms.parts(trial):
        rows = part.rows
        choose = _against_the_rest if multilabel else _against_rivals
        pieces.append(choose(part.terms, guess, truth[rows], masses[rows], trial.folds[rows]))
        parts += [part] * keep
        visited += part.visited
        whole_groups = rows.stop == len(trial) or trial.groups[rows.stop - 1] != trial.groups[rows.stop]
        if visited > _MOST_VISITS and rows.stop >= _ENOUGH_ROWS and whole_groups:
            trial = trial.head(rows.stop)
            break
    fields = ("terms", "winners", "masses", "folds")
    return (
        trial,
        Contests(*(np.concatenate([getattr(piece, name) for piece in pieces]) for name in fields)),
        parts,
    )


def _masses(trial: Trial, tally: Tally) -> Floats:
    """How much each row counts in the fit. One whose class leaves with it can teach nothing."""
    if tally.schema.multilabel:
        return trial.masses
    _, places = np.unique(trial.groups * (len(tally.classes) + 1) + trial.labels, return_inverse=True)
    leaving = np.bincount(places, trial.taken)[places]
    return trial.masses * ((trial.labels >= 0) & (tally.rows[trial.labels] > leaving))


def _against_rivals(terms: Floats, guess: Floats, truth: Flags, masses: Floats, folds: Ints) -> Contests:
    """Each row's class against the rivals that the default recipe likes best."""
    if terms.shape[1] > RIVALS + 1:
        scores = weighed(terms, np.broadcast_to(guess, (len(terms), len(guess))))
        ranked = np.argpartition(np.where(truth, -np.inf, -scores), RIVALS, axis=1)
        chosen = np.arange(len(terms))[:, None], np.sort(ranked[:, : RIVALS + 1], axis=1)
        terms, truth = terms[chosen], truth[chosen]
    return Contests(terms, truth.argmax(axis=1), masses, folds)


def _against_the_rest(terms: Floats, guess: Floats, truth: Flags, masses: Floats, folds: Ints) -> Contests:
    """A contest for each row and label. Of the labels that are plainly absent, a few stand for all."""
    scores = weighed(terms, np.broadcast_to(guess, (len(terms), len(guess))))
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    close = truth | (ranks < RIVALS)
    rows, labels = np.nonzero(close | ((ranks + np.arange(len(terms))[:, None]) % _STRIDE == 0))
    masses = masses[rows] * np.where(close[rows, labels], 1, _STRIDE)
    return Contests(
        terms[rows, labels][:, None], 1 - truth[rows, labels].astype(np.int64), masses, folds[rows]
    )


def _rounded(values: Floats) -> Floats:
    """To six figures, which is more than the sample can tell."""
    return np.array([float(f"{value:.6g}") + 0.0 for value in values.tolist()])
