"""The search for interactions: crosses of columns that predict the labels better than the columns apart.

It is greedy. Each round proposes a few crosses that would help the present fit most, and then fits all the
coefficients again. A fifth of the sample is reserved. It says which round to stop at, and whether to keep any
crosses at all.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tallybayes._util.progress import start_stage
from tallybayes._util.typing import Floats
from tallybayes.kinds.crosses.cells import Crosses
from tallybayes.linear import softmax
from tallybayes.model.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.choice_sets import ChoiceSets
from tallybayes.tuning.interactions.proposals import Proposer, Rate
from tallybayes.tuning.interactions.rows import Cross, SearchRows
from tallybayes.tuning.loo.auto import TERM_ALIGNMENT, apply_coefficients
from tallybayes.tuning.regression import GaussianPrior, improve_fit
from tallybayes.tuning.sample import Sample

_ROUNDS = 12
_PATIENCE = 4  # The search stops after this many rounds in a row that do not help the reserved rows.
_MIN_GAIN = 0.002  # A round helps if it takes this share off their loss.
_SIGNIFICANT = 2.5  # In standard errors. It is more than the usual 2, since the best round is picked.
_MIN_TOTAL_GAIN = 3.0  # In nats. Being surer of a few rows that were right anyway is not worth any crosses.
_MIN_RESERVED_ROWS = 10
_RIDGE = 50.0
_NEWTON_STEPS = 2  # In each round. The next round carries on from there.


def find_crosses(tally: Tally, sample: Sample) -> Crosses | None:
    """Return crosses of the tally's columns, the strongest first, or None if none clearly helps."""
    start_stage("searching for interactions")
    rows = sample.to_holdout(tally.schema, tally.classes, for_crosses=True)
    # If the reserved rows were marked, they alone would calibrate the scores that the search starts from.
    _, held_out = fit_recipe(tally, Settings(), replace(rows, is_reserved=None))
    search = SearchRows.from_scores(tally, rows.head(len(held_out.rows)), held_out.scores.by_class)
    reserved_weights = search.weights[search.is_reserved]
    if len(search.choices) < 2 or search.classes.shape[1] < 2 or reserved_weights.sum() < _MIN_RESERVED_ROWS:
        return None

    fit = _Fit(search)
    proposer = Proposer(search.choices, fit.rate_against(np.log(search.smoothing)[search.classes]), fit.rate)
    first_losses = best_losses = fit.measure_reserved_losses()
    best, rounds_in_vain = list[Cross](), 0
    for _ in range(_ROUNDS):
        fit.add(proposer.propose(TERM_ALIGNMENT, list(fit.positions), fit.cross_coefficients, fit.rate))
        losses, rounds_in_vain = fit.measure_reserved_losses(), rounds_in_vain + 1
        if (reserved_weights * losses).sum() < (1 - _MIN_GAIN) * (reserved_weights * best_losses).sum():
            best = fit.list_strongest()
            best_losses, rounds_in_vain = losses, 0
        if rounds_in_vain == _PATIENCE:
            break
    if not best or not _is_significant(first_losses - best_losses, reserved_weights):
        return None
    # A column that is divided in two is also a cut of that column, so two finds may be the same cross.
    kept = dict.fromkeys(tuple(search.choices[c].binnings[index] for c, index in cross) for cross in best)
    return Crosses.from_binnings(list(kept))


class _Fit:
    """A regression on the scores of the model without crosses, on the prior, and on a term for each cross."""

    def __init__(self, search: SearchRows) -> None:
        self._search = search
        self.positions: dict[Cross, int] = {}
        """Where each cross's term is."""
        self._terms = _stack_terms([search.scores, np.log(search.smoothing)[search.classes]], search)
        self._coefficients = np.eye(TERM_ALIGNMENT)[0]
        self._refit()

    @property
    def cross_coefficients(self) -> Floats:
        return np.array([self._coefficients[position] for position in self.positions.values()])

    def list_strongest(self) -> list[Cross]:
        """Return the crosses in use, by how far they put a row's class ahead of its first rival."""
        leads = (self._terms[:, 0] - self._terms[:, 1]) * self._search.weights[:, None].astype(np.float32)
        strengths = leads.sum(axis=0, dtype=np.float64) * self._coefficients
        in_use = [cross for cross, position in self.positions.items() if self._coefficients[position] > 0]
        return sorted(in_use, key=lambda cross: -strengths[self.positions[cross]])

    def rate_against(self, scores: Floats) -> Rate:
        """Return a function that rates crosses by how much they would add to these scores."""
        return partial(
            self._search.rate, rivalries=self._search.find_rivalries(softmax(scores)), ridge=_RIDGE
        )

    def add(self, crosses: list[Cross]) -> None:
        self.positions.update({cross: len(self._coefficients) + index for index, cross in enumerate(crosses)})
        terms = _stack_terms(list(map(self._search.make_term, crosses)), self._search)
        self._terms = np.concatenate([self._terms, terms], axis=2)
        self._coefficients = np.append(self._coefficients, np.zeros(TERM_ALIGNMENT))
        self._refit()

    def measure_reserved_losses(self) -> Floats:
        losses: Floats = -np.log(softmax(self._scores[self._search.is_reserved])[:, 0].clip(1e-12))
        return losses

    def _refit(self) -> None:
        search, width = self._search, len(self._coefficients)
        firsts = np.zeros(len(search.rows), np.int64)
        sets = ChoiceSets(self._terms, firsts, search.weights * ~search.is_reserved, firsts)
        mean, lower_bounds = np.zeros((2, width))
        mean[0], lower_bounds[1] = 0.5, -np.inf
        prior = GaussianPrior(mean, _RIDGE * np.eye(width), lower_bounds)
        self._coefficients = improve_fit(sets, prior, self._coefficients, _NEWTON_STEPS)
        self._scores = apply_coefficients(self._terms, self._coefficients)
        self.rate = self.rate_against(self._scores)


def _stack_terms(terms: list[Floats], search: SearchRows) -> Floats:
    """Lay a few terms side by side, and pad them to the width that the regression works in."""
    stacked = np.zeros((*search.classes.shape, TERM_ALIGNMENT), np.float32)
    for index, term in enumerate(terms):
        stacked[:, :, index] = term
    return stacked


def _is_significant(gains: Floats, weights: Floats) -> bool:
    """Tell whether the reserved rows gained more than chance would give them."""
    mean = np.average(gains, weights=weights)
    error = np.sqrt((weights * (gains - mean) ** 2).sum())
    return bool(mean * weights.sum() > max(_SIGNIFICANT * error, _MIN_TOTAL_GAIN))
