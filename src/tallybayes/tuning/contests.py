"""Held-out terms as the contests that a regression fits."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.tally import Tally
from tallybayes.tuning.regression import Contests
from tallybayes.tuning.terms import Terms
from tallybayes.tuning.trial import Trial

RIVALS = 11
_STRIDE = 8


def masses(trial: Trial, tally: Tally) -> Floats:
    """How much each row counts in a fit. One whose class leaves with it can teach nothing."""
    if tally.schema.multilabel:
        return trial.masses
    _, places = np.unique(trial.groups * (len(tally.classes) + 1) + trial.labels, return_inverse=True)
    leaving = np.bincount(places, trial.taken)[places]
    return trial.masses * ((trial.labels >= 0) & (tally.rows[trial.labels] > leaving))


def of(
    terms: Floats, truth: Flags, masses: Floats, folds: Ints, multilabel: bool, guesses: Floats | None
) -> Contests:
    """Some rows' contests. With `guesses` at their scores, the classes that are far behind are left out."""
    rows, classes = truth.shape
    if multilabel:
        # Each label is a contest of its own. Of those that are plainly absent, a few stand for all.
        shares = np.ones((rows, classes))
        if guesses is not None:
            ranks = np.argsort(np.argsort(-guesses, axis=1, kind="stable"), axis=1)
            drawn = (ranks + np.arange(rows)[:, None]) % _STRIDE == 0
            shares = np.where(truth | (ranks < RIVALS), 1, drawn * _STRIDE)
        kept = np.nonzero(shares)
        return Contests(
            terms[kept][:, None],
            1 - truth[kept].astype(np.int64),
            masses[kept[0]] * shares[kept],
            folds[kept[0]],
        )
    if guesses is not None:
        ranked = np.argpartition(np.where(truth, -np.inf, -guesses), RIVALS, axis=1)
        kept = np.arange(rows)[:, None], np.sort(ranked[:, : RIVALS + 1], axis=1)
        terms, truth = terms[kept], truth[kept]
    return Contests(terms, truth.argmax(axis=1), masses, folds)


def joined(pieces: Sequence[Contests]) -> Contests:
    return Contests(
        *(np.concatenate([getattr(piece, field.name) for piece in pieces]) for field in fields(Contests))
    )


def among_all(terms: Terms, trial: Trial) -> Contests:
    """A trial's contests with no class left out."""
    tally = terms.tally
    whole = np.concatenate([part.terms for part in terms.parts(trial)])
    return of(
        whole,
        trial.truth(len(tally.classes)),
        masses(trial, tally),
        trial.folds,
        tally.schema.multilabel,
        None,
    )
