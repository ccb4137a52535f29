"""Choosing rows that stand for many others: the most typical row of each group that k-means finds."""

from collections.abc import Sequence

import numpy as np

from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Floats, Ints
from tallybayes.features.schema import Schema
from tallybayes.kinds.values import Values
from tallybayes.picking.copies import fill_up, find_distinct
from tallybayes.picking.sketch import scale_to_unit_length, sketch_rows

_SAMPLE_ROWS = 20_000
_ROUNDS = 10
_CHUNK_VALUES = 2**22


def draw_sample(n_rows: int, count: int) -> Ints:
    """Return enough rows to choose `count` varied ones from."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[: max(_SAMPLE_ROWS, 2 * count)])


def choose_varied(schema: Schema, values: Sequence[Values], count: int) -> Ints:
    """Return `count` rows, that of the largest group first. Copies come only as a last resort."""
    distinct, typical = find_distinct(schema, values), np.zeros(0, np.int64)
    if count < len(distinct):
        sketches = sketch_rows(schema, values)
        filled = np.flatnonzero(sketches.any(axis=1))
        typical = filled[_find_typical(sketches[filled], count)]
    return fill_up([typical, distinct, np.arange(len(values[0]))], count)


def _find_typical(sketches: Floats, count: int) -> Ints:
    centres = _spread_centres(sketches, count)
    for _ in range(_ROUNDS):
        groups, _ = _find_nearest(sketches, centres)
        order = np.argsort(groups, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        centres = scale_to_unit_length(np.array([sketches[rows].sum(axis=0) for rows in members]))
    groups, cosines = _find_nearest(sketches, centres)
    order = np.lexsort((-cosines, groups))
    _, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return order[firsts[np.argsort(-sizes, kind="stable")]]


def _spread_centres(sketches: Floats, count: int) -> Floats:
    """Draw rows to start from, each the likelier the further it is from those before it, as in k-means++."""
    random, rows = np.random.default_rng(0), [0]
    distances = np.ones(len(sketches))
    while True:
        distances = np.minimum(distances, 1 - sketches @ sketches[rows[-1]])
        distances[distances < 1e-4] = 0  # A copy differs only by rounding.
        if len(rows) == count or not distances.any():
            return sketches[rows]
        rows.append(int(random.choice(len(sketches), p=distances / distances.sum())))


def _find_nearest(sketches: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Return each row's nearest centre, and its cosine with it."""
    groups, cosines = np.zeros(len(sketches), np.int64), np.zeros(len(sketches))
    for rows in chunk_slices(len(sketches), len(centres), _CHUNK_VALUES):
        products = sketches[rows] @ centres.T
        groups[rows], cosines[rows] = products.argmax(axis=1), products.max(axis=1)
    return groups, cosines
