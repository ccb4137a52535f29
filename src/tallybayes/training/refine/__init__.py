"""Refining: adding a linear SVM to the weights that are made from counts.

A row cannot be subtracted from an SVM as it can from counts. So the SVM is first trained without some rows,
whose scores decide how the two are mixed, and then goes on with all the rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BufferedRandom
from itertools import count

import numpy as np

from tallybayes._util.chunks import PART_BYTES
from tallybayes._util.progress import start_stage
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Ints
from tallybayes.errors import notice
from tallybayes.features.examples import Examples
from tallybayes.kinds.values import split_for_scoring, take_rows
from tallybayes.model.model import Model
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe, class_offsets, make_auto_scorer
from tallybayes.tally import Tally
from tallybayes.training.refine.folds import Folds, choose_folds
from tallybayes.training.refine.shuffled_file import Records, ShuffledFile
from tallybayes.training.refine.stacking import Stacking, fit_stacking
from tallybayes.training.refine.svm import LinearSVM
from tallybayes.training.spool import Spool, open_temporary_file
from tallybayes.training.validation import Validation
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.prior import make_default_recipe
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.thresholds import fit_thresholds

_PASSES = 3  # Over the rows that are not held out.
_FINAL_PASSES = 2  # Then over all the rows.


def refine(
    tally: Tally,
    settings: Settings,
    sample: Sample,
    spool: Spool,
    validation: Validation | None,
    threads: int,
) -> Model:
    """Return the tuned and refined model. The tally and the sample are of the spool's rows."""
    schema, n_classes = tally.schema, len(tally.classes)
    svm = LinearSVM(
        tally, spool.n_rows, make_auto_scorer(tally, settings, make_default_recipe(schema)), threads
    )
    rows = sample.to_holdout(schema, tally.classes) if validation is None else validation.make_rows(tally)
    start_stage("tuning")
    recipe, held_out = fit_recipe(tally, settings, rows, threads)

    start_stage("refining")
    n_distinct = (sample.contents[-1] + 1) * spool.n_rows / sample.copies.sum()  # An estimate, for all rows.
    folds = choose_folds(held_out.rows, tally, n_distinct, validation, threads)
    from_counts, of_rows = held_out.select(folds.of_rows >= 0), folds.of_rows[folds.of_rows >= 0]
    with open_temporary_file() as file:
        trainer = _SVMTrainer(svm, file, tally, spool.drain(), folds, threads)
        from_svm = np.empty((len(of_rows), n_classes))
        for fold in range(of_rows.max() + 1):
            trainer.train_without(fold)
            in_fold = np.flatnonzero(of_rows == fold)
            from_svm[in_fold] = svm.score_held_out(take_rows(from_counts.rows.values, in_fold))
        stacking = fit_stacking(tally, from_counts, from_svm, class_offsets(tally, settings, {}))
        if stacking is None:
            notice("refining did not help on the held-out rows, so its share is zero; train without it")
            stacking = Stacking(1.0, 0.0, np.zeros(n_classes), held_out.keep_reserved())
        else:
            trainer.finish(of_rows.max())
    refinement = svm.to_refinement(stacking.svm_share, stacking.bias)
    model = Model(tally, settings, _scale_recipe(recipe, stacking.counts_share), refinement=refinement)
    return fit_thresholds(model, stacking.held_out)


class _SVMTrainer:
    """Makes the SVM's passes over all the rows, which it keeps in a file."""

    def __init__(
        self,
        svm: LinearSVM,
        file: BufferedRandom,
        tally: Tally,
        parts: Iterable[Examples],
        folds: Folds,
        threads: int,
    ) -> None:
        hidden: list[Flags] = []

        def encode(part: Examples) -> tuple[Flags, tuple[Records, Ints]]:
            truth = np.zeros((len(part), len(tally.classes)), bool)
            truth[part.labels.rows, part.labels.to_indices(tally.classes)] = True
            return folds.find_hidden(part), svm.encode(part.values, truth, part.weights)

        def encode_all() -> Iterator[tuple[Records, Ints]]:
            pieces = (
                part[rows]
                for part in parts
                for rows in split_for_scoring(part.values, len(tally.classes), PART_BYTES, threads)
            )
            for is_hidden, encoded in ordered_map(encode, pieces, threads):
                hidden.append(is_hidden)
                yield encoded

        self._svm, self._file, self._seeds = svm, ShuffledFile(file, encode_all()), count()
        self._hidden, self._threads = np.concatenate(hidden), threads

    def train_without(self, fold: int) -> None:
        """Train from nothing on all the rows but those of one fold."""
        self._svm.restart()
        for done in range(_PASSES):
            self._make_pass(~self._hidden[:, fold], first=not done, last=done == _PASSES - 1)

    def finish(self, fold: int) -> None:
        """Bring in the fold that was last left out, and go on with all the rows."""
        self._make_pass(self._hidden[:, fold], first=True, last=False)
        for done in range(_FINAL_PASSES):
            self._make_pass(np.ones(len(self._hidden), bool), first=False, last=done == _FINAL_PASSES - 1)

    def _make_pass(self, is_used: Flags, first: bool, last: bool) -> None:
        if last:
            self._svm.start_averaging(int(is_used.sum()))
        self._file.visit(
            lambda records, starts, rows: self._svm.train(records, starts[is_used[rows]], first),
            next(self._seeds),
            self._threads,
        )


def _scale_recipe(recipe: Recipe, factor: float) -> Recipe:
    return replace(
        recipe,
        columns=tuple(tuple(factor * value for value in column) for column in recipe.columns),
        bias=tuple(factor * value for value in recipe.bias),
        offsets={label: factor * offset for label, offset in recipe.offsets.items()},
    )
