"""Fitting the recipe to a trial's leave-one-out terms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.linear import softmax
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import contests, regression
from tallybayes.tuning.calibration import calibrated
from tallybayes.tuning.contests import RIVALS
from tallybayes.tuning.expectation import default_recipe, prior_for
from tallybayes.tuning.regression import Contests
from tallybayes.tuning.terms import Part, Terms, weighed
from tallybayes.tuning.trial import Trial
from tallybayes.weights.blend import Recipe, class_bias

ENOUGH_ROWS = 1000  # The cap on visits does not cut a sample below this.
MOST_VISITS = 80_000_000
_MOST_SCORES = 2**22
_KEPT_BYTES = 128 * 2**20  # Terms beyond this are made again when they are needed, and not held.
_ROUNDS = 2
_OVERLOOKED = 0.02  # The mean probability of the classes that were not rivals, past which they are redrawn.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A trial's rows, scored by a model that had not seen them."""

    trial: Trial
    scores: Floats
    measures: Floats


def fit(tally: Tally, settings: Settings, trial: Trial) -> tuple[Recipe, HeldOut]:
    """The recipe, and scores that are held out of the counts and, by cross-validation, of the recipe too."""
    classes, multilabel = len(tally.classes), tally.schema.multilabel
    terms, trial = Terms(tally), trial.head(min(len(trial), max(_MOST_SCORES // classes, ENOUGH_ROWS // 4)))
    truth, masses = trial.truth(classes), contests.masses(trial, tally)
    keep = len(trial) * classes * terms.width * 4 <= _KEPT_BYTES
    kept: list[Part] = []
    guesses = np.zeros(truth.shape)
    default = terms.vector(default_recipe(tally.schema))

    def gathered(parts: Iterable[Part], first: bool) -> Iterator[Contests]:
        for part in parts:
            rows = part.rows
            kept.extend([part] * (keep and first))
            if first and classes > RIVALS + 1:
                guesses[rows] = weighed(part.terms, default)
            chosen_by = guesses[rows] if classes > RIVALS + 1 else None
            yield contests.of(part.terms, truth[rows], masses[rows], trial.folds[rows], multilabel, chosen_by)

    parts: Iterable[Part] = _within_budget(terms, trial, reached := [0])
    for attempt in range(_ROUNDS):
        found = contests.joined(list(gathered(parts, not attempt)))
        trial = trial.head(reached[0])
        truth, masses, guesses = truth[: len(trial)], masses[: len(trial)], guesses[: len(trial)]
        coefficients, by_fold = regression.fit(found, prior_for(terms, found, trial))
        scores, measures = _scored(kept or terms.parts(trial), by_fold[trial.folds])
        if multilabel or classes <= RIVALS + 1 or _overlooked(scores, guesses) < _OVERLOOKED:
            break
        guesses = np.maximum(*(side - side.max(axis=1, keepdims=True) for side in (scores, guesses)))
        parts = kept or terms.parts(trial)
    sharpness, offsets, scores = calibrated(scores, truth, masses, trial.folds, multilabel)
    recipe = terms.recipe(_rounded(sharpness * coefficients))
    held = HeldOut(trial, scores + class_bias(tally, settings, recipe), measures)
    return replace(recipe, offsets=dict(zip(tally.classes, _rounded(offsets).tolist(), strict=True))), held


def _within_budget(terms: Terms, trial: Trial, reached: list[int]) -> Iterator[Part]:
    visited = 0
    for part in terms.parts(trial):
        yield part
        visited += part.visited
        reached[0] = stop = part.rows.stop
        if (
            visited > MOST_VISITS
            and ENOUGH_ROWS <= stop < len(trial)
            and trial.groups[stop - 1] != trial.groups[stop]
        ):
            return


def _scored(parts: Iterable[Part], coefficients: Floats) -> tuple[Floats, Floats]:
    scores, measures = zip(
        *((weighed(part.terms, coefficients[part.rows]), part.measures) for part in parts), strict=True
    )
    return np.concatenate(scores), np.concatenate(measures)


def _overlooked(scores: Floats, guesses: Floats) -> float:
    last_rival = np.partition(guesses, -RIVALS, axis=1)[:, -RIVALS, None]
    return float((softmax(scores) * (guesses < last_rival)).sum(axis=1).mean())


def _rounded(values: Floats) -> Floats:
    """To six figures, which is more than the sample can tell."""
    return np.array([float(f"{value:.6g}") + 0.0 for value in values.tolist()])
