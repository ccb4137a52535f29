"""Exact leave-one-out scores under a named rule."""

from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning.fitting import HeldOut
from tallybayes.tuning.trial import Trial


def held_out(tally: Tally, settings: Settings, trial: Trial) -> HeldOut:
    raise NotImplementedError
