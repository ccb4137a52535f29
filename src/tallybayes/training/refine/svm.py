"""`LinearSVM`: a linear support vector machine for each class against the rest, over a tally's features."""

import os
import resource
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tallybayes._native import SvmSolver
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.kinds.values import Values
from tallybayes.model.refinement import Refinement
from tallybayes.model.scorer import LinearScorer
from tallybayes.tally import Tally
from tallybayes.training.refine.features import choose_features
from tallybayes.training.refine.shuffled_file import Records

_COST = 3.0  # The C of the SVM: what a row's squared error costs, against half the squared weights.
_BIAS_FACTOR = 0.3  # The value of the feature that every row has.
_WEIGHT_COPIES = 3  # The current weights, their running mean, and the model's.
_CLASSES_PER_CALL = 32  # With more classes, a block is split over several native calls, so that none is long.


class LinearSVM:
    """Its weights are one float32 array: a row for the bias, and then one for each feature."""

    def __init__(self, tally: Tally, n_rows: int, scorer: LinearScorer) -> None:
        """`n_rows` is how many rows the tally counted. `scorer` is any `auto` model of it, for its bins."""
        self._totals = totals = tally.totals
        self._row_weight = totals.all_rows / n_rows
        self._columns = [
            choose_features(column, counts, weights, totals, self._row_weight)
            for (column, counts), weights in zip(tally.columns, scorer.columns, strict=True)
        ]
        families = [family for column in self._columns for family in column.families]
        self._is_marginal = np.concatenate([[False], *(family.is_marginal for family in families)])
        self._solver = SvmSolver(totals.n_classes, _BIAS_FACTOR)
        self._weights, self._mean = _allocate(len(self._is_marginal), self._solver.stride, totals.n_classes)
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
        self._weights.fill(0)
        self._weights[0, : totals.n_classes] = 2 * totals.rows[: totals.n_classes] / totals.all_rows - 1

    def start_averaging(self, n_steps: int) -> None:
        """Answer with the mean of the weights over the next steps, which is far steadier than the last."""
        self._mean[:] = self._weights
        self._steps_to_average = self._steps_left = n_steps

    def train(self, records: Records, starts: Ints, first_pass: bool) -> None:
        """Take a step on the record at each of `starts`. `first_pass` marks their first since a restart."""
        for some in np.array_split(starts, -(-self._totals.n_classes // _CLASSES_PER_CALL)):
            # A step counts in the mean by the share of the averaged steps that are still to come.
            steps_left = self._steps_left - np.arange(min(len(some), self._steps_left))
            shares = (steps_left / max(self._steps_to_average, 1)).astype(np.float32)
            self._steps_left -= len(shares)
            self._solver.train(records, some, self._weights, first_pass, self._mean, shares)

    def score_held_out(self, values: Sequence[Values]) -> Floats:
        """Score rows that were counted but not trained on, without features kept only for their sake."""
        n_rows, n_classes = len(values[0]), self._totals.n_classes
        records, sizes = self.encode(values, np.zeros((n_rows, n_classes), bool), np.ones(n_rows))
        self._mean[self._is_marginal] = 0
        scores = self._solver.score(records, np.cumsum(sizes) - sizes, self._mean)
        return scores[:, :n_classes].astype(np.float64)

    def to_refinement(self, share: float, bias: Floats) -> Refinement:
        """Return the weights times `share`, with `bias` added."""
        weights, start = self._mean[:, : len(bias)], 1
        columns = []
        for column in self._columns:
            by_family = []
            for family in column.families:
                by_family.append(weights[start : start + len(family.keys)])
                start += len(family.keys)
            columns.append(column.to_refinement(by_family, share))
        return Refinement(tuple(columns), (share * weights[0] + bias).astype(np.float32))


def _allocate(n_features: int, stride: int, n_classes: int) -> Floats:
    """Make room for the weights and their mean, or refuse before the system kills the process for it."""
    needed = _WEIGHT_COPIES * 4 * n_features * stride
    if needed <= find_memory_limit():
        with suppress(MemoryError):
            return np.zeros((2, n_features, stride), np.float32)
    raise TallyError(
        f"refining needs a weight for each of {n_features:,} features × {n_classes:,} classes, which takes "
        f"about {needed >> 20:,} MiB of memory, more than there is. Train without --refine, or with "
        "fewer features (--features words, or --buckets)"
    )


def find_memory_limit() -> int:
    """Return the machine's memory in bytes, or the limit of the container or the process if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (own := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(own)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
