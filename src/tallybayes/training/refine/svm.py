"""`LinearSVM`: a linear support vector machine for each class against the rest, over a tally's features."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tallybayes._native import SvmSolver
from tallybayes._util.chunks import PART_BYTES
from tallybayes._util.memory import find_memory_limit
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.kinds.values import Values, split_for_scoring, take_rows
from tallybayes.model.refinement import Refinement
from tallybayes.model.scorer import LinearScorer
from tallybayes.tally import Tally
from tallybayes.training.refine.features import choose_features
from tallybayes.training.refine.shuffled_file import Records

_COST = 3.0  # The C of the SVM: what a row's squared error costs, against half the squared weights.
_BIAS_FACTOR = 0.3  # The value of the feature that every row has.
_WEIGHT_COPIES = 3  # The current weights, their running mean, and the model's.
_CLASSES_PER_CALL = 32  # With more classes, a block is split over several native calls, so that none is long.
_LANES = 4  # The solver works on this many classes at once.
_MIN_GROUP = 8  # Each thread reads every row, so it would take nearly as long over fewer classes.


class _ClassGroup(NamedTuple):
    """The float32 weights of some neighbouring classes: a row for the bias, and then one for each feature.

    One thread trains a group. It has arrays of its own, so that no two threads write to one cache line.
    """

    first_class: int
    weights: Floats
    mean: Floats


class LinearSVM:
    """Its weights are the same to the last bit for any number of threads."""

    def __init__(self, tally: Tally, n_rows: int, scorer: LinearScorer, threads: int) -> None:
        """`n_rows` is how many rows the tally counted. `scorer` is any `auto` model of it, for its bins."""
        self._totals = totals = tally.totals
        self._threads = threads
        self._row_weight = totals.all_rows / n_rows
        self._columns = [
            choose_features(column, counts, weights, totals, self._row_weight)
            for (column, counts), weights in zip(tally.columns, scorer.columns, strict=True)
        ]
        families = [family for column in self._columns for family in column.families]
        self._is_marginal = np.concatenate([[False], *(family.is_marginal for family in families)])
        self._solver = SvmSolver(totals.n_classes, _BIAS_FACTOR)
        self._groups = _allocate(len(self._is_marginal), totals.n_classes, threads)
        self._steps_to_average = self._steps_left = 0
        for column in self._columns:
            factors = np.concatenate([family.factors for family in column.families]).astype(np.float32)
            self._solver.add_column(column.config, [f.keys for f in column.families], factors, column.words)

    def encode(self, values: Sequence[Any], truth: Flags, weights: Floats) -> tuple[Records, Ints]:
        """Return some rows as records, and the records' sizes."""
        tokens = [column.to_tokens(own) for column, own in zip(self._columns, values, strict=True)]
        return self._solver.encode(tokens, truth, _COST * weights / self._row_weight)

    def restart(self) -> None:
        """Forget all training. Each bias starts at its class's mean of y = ±1, and is drawn toward that."""
        totals = self._totals
        biases = 2 * totals.rows[: totals.n_classes] / totals.all_rows - 1

        def reset(group: _ClassGroup) -> None:
            own = biases[group.first_class :][: group.weights.shape[1]]
            group.weights.fill(0)
            group.weights[0, : len(own)] = own

        self._map_groups(reset)

    def start_averaging(self, n_steps: int) -> None:
        """Answer with the mean of the weights over the next steps, which is far steadier than the last."""
        self._map_groups(lambda group: np.copyto(group.mean, group.weights))
        self._steps_to_average = self._steps_left = n_steps

    def train(self, records: Records, starts: Ints, first_pass: bool) -> None:
        """Take a step on the record at each of `starts`. `first_pass` marks their first since a restart."""
        for some in np.array_split(starts, -(-self._totals.n_classes // _CLASSES_PER_CALL)):
            # A step counts in the mean by the share of the averaged steps that are still to come.
            steps_left = self._steps_left - np.arange(min(len(some), self._steps_left))
            shares = (steps_left / max(self._steps_to_average, 1)).astype(np.float32)
            self._steps_left -= len(shares)
            self._train_groups(records, some, first_pass, shares)

    def score_held_out(self, values: Sequence[Values]) -> Floats:
        """Score rows that were counted but not trained on, without features kept only for their sake."""
        n_classes = self._totals.n_classes
        for group in self._groups:
            group.mean[self._is_marginal] = 0

        def score(rows: slice) -> Floats:
            n_rows = rows.stop - rows.start
            truth = np.zeros((n_rows, n_classes), bool)
            records, sizes = self.encode(take_rows(values, rows), truth, np.ones(n_rows))
            starts = np.cumsum(sizes) - sizes
            return np.hstack([self._solver.score(records, starts, group.mean) for group in self._groups])

        scores = np.empty((len(values[0]), n_classes))
        parts = split_for_scoring(values, n_classes, PART_BYTES, self._threads)
        for rows, part in ordered_map(lambda rows: (rows, score(rows)), parts, self._threads):
            scores[rows] = part[:, :n_classes]
        return scores

    def to_refinement(self, share: float, bias: Floats) -> Refinement:
        """End the training, and return the weights times `share`, with `bias` added."""
        means, self._groups = [group.mean for group in self._groups], []
        mean = np.hstack(means) if len(means) > 1 else means[0]
        del means  # With these and the current weights gone, there is room for the model's.
        weights, start = mean[:, : len(bias)], 1
        columns = []
        for column in self._columns:
            by_family = []
            for family in column.families:
                by_family.append(weights[start : start + len(family.keys)])
                start += len(family.keys)
            columns.append(column.to_refinement(by_family, share))
        return Refinement(tuple(columns), (share * weights[0] + bias).astype(np.float32))

    def _train_groups(self, records: Records, starts: Ints, first_pass: bool, shares: Floats) -> None:
        self._map_groups(
            lambda group: self._solver.train(
                records, starts, group.weights, first_pass, group.mean, shares, group.first_class
            )
        )

    def _map_groups(self, work: Callable[[_ClassGroup], None]) -> None:
        list(ordered_map(work, self._groups, len(self._groups)))


def _allocate(n_features: int, n_classes: int, threads: int) -> list[_ClassGroup]:
    """Make room for the weights and their mean, or refuse before the system kills the process for it."""
    n_blocks = -(-n_classes // _LANES)
    n_groups = max(min(threads, n_classes // _MIN_GROUP), 1)
    bounds = [_LANES * (n_blocks * group // n_groups) for group in range(n_groups + 1)]
    needed = _WEIGHT_COPIES * 4 * n_features * bounds[-1]
    if needed <= find_memory_limit():
        with suppress(MemoryError):
            return [
                _ClassGroup(first, *(np.zeros((n_features, end - first), np.float32) for _ in range(2)))
                for first, end in pairwise(bounds)
            ]
    raise TallyError(
        f"refining needs a weight for each of {n_features:,} features × {n_classes:,} classes, which takes "
        f"about {needed >> 20:,} MiB of memory, more than there is. Train without --refine, or with "
        "fewer features (--features words, or --buckets)"
    )
