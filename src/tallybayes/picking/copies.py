"""Leaving out rows that repeat one another, since labelling both would teach little more than one."""

from collections.abc import Sequence

import numpy as np

from tallybayes._util.typing import Floats, Ints
from tallybayes.features.schema import Schema
from tallybayes.kinds.values import Values
from tallybayes.tuning.sample import fingerprint_rows

NEAR_COPY = 0.9
"""Two rows are near copies if the cosine of their sketches is above this."""


def find_distinct(schema: Schema, values: Sequence[Values]) -> Ints:
    """Return the first of each set of rows that no model could tell apart."""
    return np.sort(np.unique(fingerprint_rows(values, schema)[0], return_index=True)[1])


def skip_near_copies(sketches: Floats, count: int) -> Ints:
    """Return the first `count` rows that are not near copies of an earlier one of them, or all there are."""
    kept: list[int] = []
    kept_sketches = np.zeros_like(sketches[:count])
    for row, sketch in enumerate(sketches):
        if len(kept) == count:
            break
        if (kept_sketches[: len(kept)] @ sketch <= NEAR_COPY).all():
            kept_sketches[len(kept)] = sketch
            kept.append(row)
    return np.array(kept, np.int64)


def fill_up(choices: Sequence[Ints], count: int) -> Ints:
    """Return `count` different rows: those of the first choice, then those of the second, and so on."""
    rows = np.concatenate([each[: 2 * count] for each in choices])
    return rows[np.sort(np.unique(rows, return_index=True)[1])[:count]]
