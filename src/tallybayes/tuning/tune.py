"""Tuning a model on a sample of rows."""

from tallybayes.model import Model
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import fitting, named
from tallybayes.tuning.assessment import assessed
from tallybayes.tuning.trial import Trial


def tuned(tally: Tally, settings: Settings, trial: Trial) -> Model:
    """A model of the tally, with the recipe, policy and estimate that the trial's held-out scores give."""
    if settings.rule == "auto":
        recipe, held = fitting.fit(tally, settings, trial)
        model = Model(tally, settings, recipe)
    else:
        model, held = Model(tally, settings), named.held_out(tally, settings, trial)
    return assessed(model, held)
