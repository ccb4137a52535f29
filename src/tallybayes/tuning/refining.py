"""Adding a discriminative model to the blend, in the mix that held-out rows support."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import IO, Any

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.errors import notice
from tallybayes.features.rows import Examples
from tallybayes.model import Model
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import contests, fitting, regression
from tallybayes.tuning.expectation import default_recipe
from tallybayes.tuning.fitting import HeldOut
from tallybayes.tuning.machine import Machine
from tallybayes.tuning.regression import LANES
from tallybayes.tuning.sample import Sample, fingerprints
from tallybayes.tuning.spill import Deck, Spool, scratch
from tallybayes.tuning.terms import weighed
from tallybayes.tuning.trial import FOLDS, Trial
from tallybayes.weights import blend
from tallybayes.weights.blend import Recipe

_PASSES = 3  # Without the held-out rows.
_LAST_PASSES = 2  # Then with them.
_ENOUGH_ROWS = 1000  # Small data is held out a fifth at a time until this many rows have been.
_PART_SCORES = 2**20
_RIDGES = (1.0, 0.05, 4.0, 1.0)  # On the blend's share, the machine's, and the two terms of the bias.
_LEAST_GAIN = 0.5  # In nats over the held-out rows, cross-validated. Chance seldom gives as much.


@dataclass(frozen=True, eq=False)
class _Mix:
    """Scores are `blend` times the blend's, plus `machine` times the machine's, plus `bias`."""

    blend: float
    machine: float
    bias: Floats
    held: HeldOut


def refined(tally: Tally, settings: Settings, sample: Sample, spool: Spool) -> tuple[Model, HeldOut]:
    """The refined model and its held-out scores. The tally and the sample are of the spool's rows."""
    schema = tally.schema
    machine = Machine(tally, spool.rows, blend.scoring(tally, settings, default_recipe(schema)))
    recipe, held = fitting.fit(tally, settings, sample.trial(schema, tally.classes))
    contents = (sample.groups[-1] + 1) * spool.rows / sample.copies.sum()  # About how many rows differ.
    trial, hashes, turns = _turns(held.trial, tally, contents)
    with scratch() as file:
        course = _Course(machine, file, tally, spool.drained(tally.classes), hashes, turns)
        scores = np.empty((len(trial), len(tally.classes)))
        for turn in range(turns.max() + 1):
            course.begin(without=turn)
            rows = np.flatnonzero(turns == turn)
            scores[rows] = machine.held_out([cells[rows] for cells in trial.values])
        shift = blend.class_bias(tally, settings, replace(recipe, offsets={}))
        counted = HeldOut(trial, held.scores[: len(trial)], held.measures[: len(trial)])
        mix = _mix(tally, counted, scores, shift)
        if mix is None:
            notice("refining did not help on the held-out rows, so its share is zero; train without it")
            mix = _Mix(1.0, 0.0, np.zeros(len(shift)), held)
        else:
            course.finish(without=turns.max())
    refinement = machine.refinement(mix.machine, mix.bias)
    return Model(tally, settings, _scaled(recipe, mix.blend), refinement=refinement), mix.held


def _turns(trial: Trial, tally: Tally, contents: float) -> tuple[Trial, Keys, Ints]:
    """The rows to hold out, the hashes of their contents, and the turn at which each is held out."""
    hashes = fingerprints(trial.values, tally.schema)[0]
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    each = int(np.ceil(contents / FOLDS))
    turns = min(-(-_ENOUGH_ROWS // each), FOLDS)
    firsts = firsts[: turns * each]
    trial = trial.head(int((places < len(firsts)).sum()))
    by_class = np.argsort(np.argsort(trial.labels[firsts], kind="stable"))
    return trial, hashes[: len(trial)], by_class[places[: len(trial)]] % turns


class _Course:
    """The machine's passes over all the rows."""

    def __init__(
        self,
        machine: Machine,
        file: IO[bytes],
        tally: Tally,
        parts: Iterator[Examples],
        hashes: Keys,
        turns: Ints,
    ) -> None:
        """The rows whose contents have these ascending hashes are held out at these turns."""
        found: list[Ints] = []

        def encoded() -> Iterator[tuple[Any, Ints]]:
            step = max(_PART_SCORES // len(tally.classes), 1)
            for whole in parts:
                for part in (whole.part(at, at + step) for at in range(0, len(whole), step)):
                    own = fingerprints(part.values, tally.schema)[0]
                    at = np.searchsorted(hashes, own).clip(max=len(hashes) - 1)
                    found.append(np.where(hashes[at] == own, turns[at], -1).astype(np.int8))
                    truth = np.zeros((len(part), len(tally.classes)), bool)
                    truth[part.labels.rows, part.labels.codes] = True
                    yield machine.encode(part.values, truth, part.weights)

        self._machine, self._deck, self._seeds = machine, Deck(file, encoded()), count()
        self._turns = np.concatenate(found)

    def begin(self, without: int) -> None:
        """Train from nothing on all the rows but those of one turn."""
        self._machine.restart()
        for done in range(_PASSES):
            self._pass(self._turns != without, afresh=not done, last=done == _PASSES - 1)

    def finish(self, without: int) -> None:
        """Bring in the rows that `begin` last left out, and go on with all."""
        self._pass(self._turns == without, afresh=True)
        for done in range(_LAST_PASSES):
            self._pass(np.ones(len(self._turns), bool), afresh=False, last=done == _LAST_PASSES - 1)

    def _pass(self, chosen: Flags, afresh: bool, last: bool = False) -> None:
        if last:
            self._machine.average(int(chosen.sum()))
        self._deck.visit(
            lambda records, starts, rows: self._machine.train(records, starts[chosen[rows]], afresh),
            next(self._seeds),
        )


def _mix(tally: Tally, counted: HeldOut, scores: Floats, shift: Floats) -> _Mix | None:
    """The likeliest mix, or None if it is no better than the blend alone.

    `shift` is what a chosen prior adds to the blend's scores. It is no evidence, so it stays as it is.
    """
    trial, multilabel, bias_terms = counted.trial, tally.schema.multilabel, blend.bias_terms(tally)
    truth, masses = trial.truth(len(tally.classes)), contests.masses(trial, tally)
    mean, ridges, lowest = np.eye(LANES)[0], np.ones(LANES), np.zeros(LANES)
    ridges[:4], lowest[2:4] = _RIDGES, -np.inf

    def fitted(added: Floats) -> tuple[Floats, Floats]:
        terms = np.zeros((*scores.shape, LANES), np.float32)
        terms[..., 0], terms[..., 1], terms[..., 2:4] = counted.scores - shift, added, bias_terms
        found = contests.of(terms, truth, masses, trial.folds, multilabel, None)
        shares, by_fold = regression.fit(found, regression.Prior(mean, np.diag(ridges), lowest))
        return shares, weighed(terms, by_fold[trial.folds])

    (shares, mixed), (_, alone) = fitted(scores), fitted(0 * scores)
    gain = (masses * (_loss(alone, truth, multilabel) - _loss(mixed, truth, multilabel))).sum()
    if shares[1] <= 0 or gain < _LEAST_GAIN:
        return None
    bias = (bias_terms * shares[2:4]).sum(axis=1)
    return _Mix(max(float(shares[0]), 0.0), float(shares[1]), bias, replace(counted, scores=mixed + shift))


def _loss(scores: Floats, truth: Flags, multilabel: bool) -> Floats:
    """Each row's negative log-likelihood."""
    total = np.logaddexp(scores, 0).sum(axis=1) if multilabel else np.logaddexp.reduce(scores, axis=1)
    loss: Floats = total - (scores * truth).sum(axis=1)
    return loss


def _scaled(recipe: Recipe, share: float) -> Recipe:
    return replace(
        recipe,
        columns=tuple(tuple(share * value for value in column) for column in recipe.columns),
        bias=tuple(share * value for value in recipe.bias),
        offsets={label: share * offset for label, offset in recipe.offsets.items()},
    )
