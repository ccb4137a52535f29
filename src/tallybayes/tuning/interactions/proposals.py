"""`Proposer`: which crosses to try. There are far too many to try them all, so it climbs from good ones."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, combinations, islice
from random import Random
from typing import TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats
from tallybayes.kinds.crosses.cells import MOST_COLUMNS
from tallybayes.tuning.interactions.binnings import BinningChoices
from tallybayes.tuning.interactions.rows import Cross

Rate: TypeAlias = Callable[[Sequence[Cross]], Floats]
"""Says how much each of some crosses promises to help."""

_STEPS = 3  # Of one climb, after its start.
_TRIES = 20  # At each step.
_PAIRS_PER_COLUMN = 40
_KEPT_PAIRS = 24
_FAVOURED_COLUMNS = 40  # In a wider table, half of the columns that are drawn are among this many.
_SIZE_DISCOUNT = 0.97  # For each column. Of two crosses that help alike, the shorter is easier to read.
_CROSSES_PER_CALL = 256


class Proposer:
    """It draws at random, from a fixed seed, so that the same rows always give the same crosses."""

    def __init__(self, choices: list[BinningChoices], rate_alone: Rate, rate: Rate) -> None:
        """Rank the columns by `rate_alone`, and then scan pairs of the strongest by `rate`."""
        self._choices, self._random = choices, Random(0)
        singles = _find_best([((column, 0),) for column in range(len(choices))], rate_alone)
        self._columns = [column for [(column, _)] in singles]
        pairs = (
            tuple(sorted([(column, 0), (stronger, 0)]))
            for rank, column in enumerate(self._columns)
            for stronger in self._columns[:rank]
        )
        self._pairs = _find_best(list(islice(pairs, _PAIRS_PER_COLUMN * len(choices))), rate)[:_KEPT_PAIRS]

    def propose(self, count: int, chosen: Sequence[Cross], coefficients: Floats, rate: Rate) -> list[Cross]:
        """Return up to `count` new crosses that promise to help beside those that are `chosen` already."""
        ratings = dict.fromkeys(chosen, -math.inf)
        cumulative = list(accumulate((coefficients + 1e-3).tolist()))

        def draw_start() -> Cross:
            chance = self._random.random()
            if chosen and chance < 0.6:
                return self._change(self._random.choices(chosen, cum_weights=cumulative)[0])
            return self._change(self._random.choice(self._pairs)) if chance < 0.8 else self._draw_cross()

        def pick_best(options: list[list[Cross]]) -> list[Cross]:
            """Return the best cross of each list, and a different one from each if there is a choice."""
            tried = dict.fromkeys(cross for crosses in options for cross in crosses if cross not in ratings)
            if new := list(filter(self._is_allowed, tried)):
                ratings.update(zip(new, (rate(new) * _discount(new)).tolist(), strict=True))
            best: list[Cross] = []
            for crosses in options:
                best.append(max(crosses, key=lambda c: -math.inf if c in best else ratings.get(c, -math.inf)))
            return best

        starts = [[draw_start() for _ in range(_TRIES)] + self._pairs[i : i + 1] for i in range(count)]
        best = pick_best(starts)
        for _ in range(_STEPS):
            best = pick_best([[cross, *(self._change(cross) for _ in range(_TRIES))] for cross in best])
        for _ in range(MOST_COLUMNS - 2):  # A climb picks up columns that add nothing, so those are shed.
            best = pick_best([[cross, *combinations(cross, len(cross) - 1)] for cross in best])
        return [cross for cross in dict.fromkeys(best) if ratings.get(cross, 0) > 0]

    def _draw_cross(self) -> Cross:
        size = self._random.randint(2, min(MOST_COLUMNS, len(self._choices)))
        return self._add_columns({}, size)

    def _change(self, cross: Cross) -> Cross:
        """Add a column or two, or else bin one anew, replace it or drop it."""
        parts, chance = dict(cross), self._random.random()
        if chance < 0.5 and len(parts) < min(MOST_COLUMNS, len(self._choices)):
            return self._add_columns(parts, 1 if chance < 0.35 else 2)
        column, chance = self._random.choice(list(parts)), self._random.random()
        if chance < 0.5:
            parts[column] = self._draw_binning(column, near=parts[column])
            return tuple(sorted(parts.items()))
        del parts[column]
        return self._add_columns(parts, 1 if chance < 0.8 or not parts else 0)

    def _add_columns(self, parts: dict[int, int], count: int) -> Cross:
        for _ in range(count):
            is_favoured = self._random.random() < 0.5
            n_columns = min(len(self._columns), _FAVOURED_COLUMNS) if is_favoured else len(self._columns)
            column = self._columns[self._random.randrange(n_columns)]
            parts[column] = self._draw_binning(column)
        return tuple(sorted(parts.items()))

    def _draw_binning(self, column: int, near: int = -1) -> int:
        """Draw any binning of a column or, more often if `near` is a cut, a cut that is close to it."""
        choices, chance = self._choices[column], self._random.random()
        n_cuts = len(choices.binnings) - choices.n_whole
        if near >= choices.n_whole and chance < 0.6:
            step = self._random.choice((-5, -2, -1, 1, 2, 5))
            return choices.n_whole + (near - choices.n_whole + step) % n_cuts
        if n_cuts and self._random.random() < 0.45:
            return choices.n_whole + self._random.randrange(n_cuts)
        return self._random.randrange(choices.n_whole)

    def _is_allowed(self, cross: Cross) -> bool:
        if len(cross) < 2:
            return False
        n_cells = math.prod(self._choices[column].binnings[index].n_bins for column, index in cross)
        most_columns = min(self._choices[column].most_columns for column, _ in cross)
        return len(cross) <= most_columns and n_cells <= _native.MOST_CELLS


def _discount(crosses: Iterable[Cross]) -> Floats:
    return np.array([_SIZE_DISCOUNT ** len(cross) for cross in crosses])


def _find_best(crosses: list[Cross], rate: Rate) -> list[Cross]:
    """Sort the crosses, the most promising first."""
    starts = range(0, len(crosses), _CROSSES_PER_CALL)
    ratings = np.concatenate([rate(crosses[start : start + _CROSSES_PER_CALL]) for start in starts])
    return [crosses[index] for index in np.argsort(-ratings, kind="stable")]
