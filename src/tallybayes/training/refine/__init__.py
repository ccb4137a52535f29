"""Refining: adding a linear SVM to the weights that are made from counts.

A row cannot be subtracted from an SVM as it can from counts. So the SVM is first trained without some rows,
whose scores decide how the two are mixed, and then goes on with all the rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BufferedRandom
from itertools import count

import numpy as np

from tallybayes._util.chunks import chunk_slices
from tallybayes._util.progress import start_stage
from tallybayes._util.typing import Flags, Ints, Keys
from tallybayes.errors import notice
from tallybayes.features.examples import Examples
from tallybayes.kinds.interfaces import Scores
from tallybayes.kinds.tokens.stored import lookup_sorted
from tallybayes.kinds.values import take_rows
from tallybayes.model.model import Model
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe, class_offsets, make_auto_scorer
from tallybayes.tally import Tally
from tallybayes.training.refine.shuffled_file import Records, ShuffledFile
from tallybayes.training.refine.stacking import Stacking, fit_stacking
from tallybayes.training.refine.svm import LinearSVM
from tallybayes.training.spool import Spool, open_temporary_file
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.loo.rows import FOLDS, HoldoutRows, HoldoutScores
from tallybayes.tuning.prior import make_default_recipe
from tallybayes.tuning.sample import Sample, fingerprint_rows
from tallybayes.tuning.thresholds import fit_thresholds

_PASSES = 3  # Over the rows that are not held out.
_FINAL_PASSES = 2  # Then over all the rows.
_MIN_HELD_OUT = 1000  # Small data is held out a fifth at a time, until this many rows have been.


def refine(tally: Tally, settings: Settings, sample: Sample, spool: Spool) -> Model:
    """Return the tuned and refined model. The tally and the sample are of the spool's rows."""
    schema, n_classes = tally.schema, len(tally.classes)
    svm = LinearSVM(tally, spool.n_rows, make_auto_scorer(tally, settings, make_default_recipe(schema)))
    start_stage("tuning")
    recipe, held_out = fit_recipe(tally, settings, sample.to_holdout(schema, tally.classes))

    start_stage("refining")
    n_distinct = (sample.contents[-1] + 1) * spool.n_rows / sample.copies.sum()  # An estimate, for all rows.
    rows, hashes, folds = _choose_folds(held_out.rows, tally, n_distinct)
    with open_temporary_file() as file:
        trainer = _SVMTrainer(svm, file, tally, spool.drain(), hashes, folds)
        from_svm = np.empty((len(rows), n_classes))
        for fold in range(folds.max() + 1):
            trainer.train_without(fold)
            in_fold = np.flatnonzero(folds == fold)
            from_svm[in_fold] = svm.score_held_out(take_rows(rows.values, in_fold))
        from_counts = HoldoutScores(rows, Scores(*(array[: len(rows)] for array in held_out.scores)))
        stacking = fit_stacking(tally, from_counts, from_svm, class_offsets(tally, settings, {}))
        if stacking is None:
            notice("refining did not help on the held-out rows, so its share is zero; train without it")
            stacking = Stacking(1.0, 0.0, np.zeros(n_classes), held_out)
        else:
            trainer.finish(folds.max())
    refinement = svm.to_refinement(stacking.svm_share, stacking.bias)
    model = Model(tally, settings, _scale_recipe(recipe, stacking.counts_share), refinement=refinement)
    return fit_thresholds(model, stacking.held_out)


def _choose_folds(rows: HoldoutRows, tally: Tally, n_distinct: float) -> tuple[HoldoutRows, Keys, Ints]:
    """Return the rows to hold out of the SVM, the hashes of their contents, and the fold of each."""
    hashes, _ = fingerprint_rows(rows.values, tally.schema)
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    fold_size = int(np.ceil(n_distinct / FOLDS))
    n_folds = min(-(-_MIN_HELD_OUT // fold_size), FOLDS)
    firsts = firsts[: n_folds * fold_size]
    rows = rows.head(int((inverse < len(firsts)).sum()))
    rank_by_class = np.argsort(np.argsort(rows.classes[firsts], kind="stable"))
    return rows, hashes[: len(rows)], rank_by_class[inverse[: len(rows)]] % n_folds


class _SVMTrainer:
    """Makes the SVM's passes over all the rows, which it keeps in a file."""

    def __init__(
        self,
        svm: LinearSVM,
        file: BufferedRandom,
        tally: Tally,
        parts: Iterable[Examples],
        hashes: Keys,
        folds: Ints,
    ) -> None:
        """A row whose contents have one of `hashes`, which ascend, is in its fold. Others are in none."""
        found_folds: list[Ints] = []

        def encode() -> Iterator[tuple[Records, Ints]]:
            for whole in parts:
                for part in (whole[rows] for rows in chunk_slices(len(whole), len(tally.classes))):
                    is_held_out, indices = lookup_sorted(
                        hashes, fingerprint_rows(part.values, tally.schema)[0]
                    )
                    found_folds.append(np.where(is_held_out, folds[indices], -1).astype(np.int8))
                    truth = np.zeros((len(part), len(tally.classes)), bool)
                    truth[part.labels.rows, part.labels.to_indices(tally.classes)] = True
                    yield svm.encode(part.values, truth, part.weights)

        self._svm, self._file, self._seeds = svm, ShuffledFile(file, encode()), count()
        self._folds = np.concatenate(found_folds)

    def train_without(self, fold: int) -> None:
        """Train from nothing on all the rows but those of one fold."""
        self._svm.restart()
        for done in range(_PASSES):
            self._make_pass(self._folds != fold, first=not done, last=done == _PASSES - 1)

    def finish(self, fold: int) -> None:
        """Bring in the fold that was last left out, and go on with all the rows."""
        self._make_pass(self._folds == fold, first=True, last=False)
        for done in range(_FINAL_PASSES):
            self._make_pass(np.ones(len(self._folds), bool), first=False, last=done == _FINAL_PASSES - 1)

    def _make_pass(self, is_used: Flags, first: bool, last: bool) -> None:
        if last:
            self._svm.start_averaging(int(is_used.sum()))
        self._file.visit(
            lambda records, starts, rows: self._svm.train(records, starts[is_used[rows]], first),
            next(self._seeds),
        )


def _scale_recipe(recipe: Recipe, factor: float) -> Recipe:
    return replace(
        recipe,
        columns=tuple(tuple(factor * value for value in column) for column in recipe.columns),
        bias=tuple(factor * value for value in recipe.bias),
        offsets={label: factor * offset for label, offset in recipe.offsets.items()},
    )
