"""How well each class's probability ranks labelled rows: the exact AUC and precision-recall curve.

A curve bends only at the probabilities of its class's own rows. So only those are held in memory. The rows
wait in a temporary file until all of those thresholds are known, and are then counted between them.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Label
from tallybayes.errors import TallyError
from tallybayes.features.examples import Examples
from tallybayes.model.model import Model

_MEMORY_BYTES = 16 * 2**20
_MOST_STORED_CLASSES = 128  # With more, the probabilities dwarf the rows, which are stored and scored again.


@dataclass(frozen=True, eq=False)
class Curve:
    """One class's rows, by each distinct probability that they got, from the highest down.

    A row counts as much as its weight. A *negative* is a row that lacks the class.
    """

    positives: Floats
    negatives_above: Floats
    """All the negatives with a higher probability."""
    negatives_tied: Floats
    all_negatives: float

    @property
    def auc(self) -> float | None:
        """The chance that a row of the class outranks a negative, with a tie as a half."""
        if not self.all_negatives:
            return None
        lost = np.average(self.negatives_above + self.negatives_tied / 2, weights=self.positives)
        return max(1 - float(lost) / self.all_negatives, 0.0)

    @property
    def average_precision(self) -> float:
        return float(np.average(self._precisions, weights=self.positives))

    def find_precisions(self, recalls: Floats) -> Floats:
        """Return the precision at the highest threshold that reaches each recall."""
        found = np.cumsum(self.positives)
        return self._precisions[np.searchsorted(found / found[-1], recalls)]

    @property
    def _precisions(self) -> Floats:
        found = np.cumsum(self.positives)
        precisions: Floats = found / (found + self.negatives_above + self.negatives_tied)
        return precisions


class Ranking:
    """Takes the rows a part at a time, and then traces each class's curve."""

    def __init__(self, model: Model, file: IO[bytes]) -> None:
        self._model, self._file = model, file
        self._stores_probabilities = len(model.classes) <= _MOST_STORED_CLASSES
        self._keys: list[np.ndarray[Any, Any]] = []
        self._weights: list[Floats] = []

    def add(self, examples: Examples, probabilities: Floats, truth: Flags) -> None:
        rows, classes = np.divmod(np.flatnonzero(truth), truth.shape[1])
        is_counted = examples.weights[rows] > 0
        rows, classes = rows[is_counted], classes[is_counted]
        self._keys.append(_make_keys(classes, probabilities[rows, classes]))
        self._weights.append(examples.weights[rows])
        stored = probabilities if self._stores_probabilities else examples.values
        try:
            pickle.dump((stored, examples.weights, rows, classes), self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise TallyError(
                f"cannot write a temporary file: {error.strerror or error}; set TMPDIR to a folder with room"
            ) from error

    def trace_curves(self) -> dict[Label, Curve]:
        """Return the curve of each class that some row has."""
        thresholds, places = np.unique(np.concatenate(self._keys), return_inverse=True)
        positives = np.bincount(places, np.concatenate(self._weights), len(thresholds)).astype(np.float64)
        bounds = np.searchsorted(thresholds.real, np.arange(len(self._model.classes) + 1))
        above, tied, all_negatives = self._count_negatives(thresholds, bounds)
        return {
            label: Curve(positives[start:stop], above[start:stop].cumsum(), tied[start:stop], total)
            for label, start, stop, total in zip(
                self._model.classes, bounds[:-1], bounds[1:], all_negatives.tolist(), strict=True
            )
            if stop > start
        }

    def _count_negatives(
        self, thresholds: np.ndarray[Any, Any], bounds: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Return the negatives just above each threshold, those equal to it, and the totals by class."""
        passed, tied = np.zeros((2, len(thresholds)))
        totals, lowest = np.zeros(len(bounds) - 1), np.full(len(bounds) - 1, np.inf)
        has_rows = np.diff(bounds) > 0
        lowest[has_rows] = -thresholds.imag[bounds[1:][has_rows] - 1]
        self._file.seek(0)
        for _ in self._keys:
            stored, weights, *own_cells = pickle.load(self._file)
            found = stored if self._stores_probabilities else self._model.decide(stored).probabilities()
            is_negative = np.ones(found.shape, bool)
            is_negative[tuple(own_cells)] = False
            totals += weights @ is_negative
            rows, classes = np.divmod(np.flatnonzero(is_negative & (found >= lowest)), len(totals))
            keys = _make_keys(classes, found[rows, classes])
            places = np.searchsorted(thresholds, keys)
            is_tied = thresholds[places] == keys
            np.add.at(tied, places[is_tied], weights[rows[is_tied]])
            places += is_tied
            is_passed = places < bounds[classes + 1]
            np.add.at(passed, places[is_passed], weights[rows[is_passed]])
        return passed, tied, totals


@contextmanager
def open_ranking(model: Model) -> Iterator[Ranking]:
    with SpooledTemporaryFile(_MEMORY_BYTES, prefix="tallybayes-") as file:
        yield Ranking(model, file)


def _make_keys(classes: Ints, probabilities: Floats) -> np.ndarray[Any, Any]:
    """Make complex numbers, which NumPy sorts by class and then by falling probability, with no rounding."""
    keys: np.ndarray[Any, Any] = classes - 1j * probabilities
    return keys
