"""Tuning a tally into a model."""

from tallybayes._util.progress import start_stage
from tallybayes.model.model import Model
from tallybayes.model.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.loo.classic import ClassicLOO
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores
from tallybayes.tuning.near_copies import report_if_pairs_are_needed
from tallybayes.tuning.thresholds import fit_thresholds

# Each thread decodes the common features for itself. With few classes, that costs much for the time it saves.
_CLASSES_FOR_THREADS = 500


def tune(tally: Tally, settings: Settings, rows: HoldoutRows, threads: int = 1) -> Model:
    """Return a model of the tally, with the recipe, thresholds and estimate that the rows support."""
    start_stage("tuning")
    report_if_pairs_are_needed(tally, rows, uses_auto=settings.rule == "auto")
    if settings.rule == "auto":
        has_many = len(tally.classes) >= _CLASSES_FOR_THREADS
        recipe, held_out = fit_recipe(tally, settings, rows, threads if has_many else 1)
        return fit_thresholds(Model(tally, settings, recipe), held_out.keep_reserved())
    rows = rows.select(rows.is_judged).limit_scores(len(tally.classes))
    return fit_thresholds(
        Model(tally, settings), HoldoutScores(rows, ClassicLOO(tally, settings).score(rows))
    )
