"""Which rows belong in a `Sample`, and what share of its class each stands for.

They are the rows whose contents have the smallest hashes. That choice does not depend on the order of the
rows or on how they were split up, and it finds every copy of a row that it takes. A rare class would
hardly be sampled, so each class also keeps its own rows with the smallest hashes, which then count for less.
"""

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.features.schema import Schema

TEXT_ROWS = 4000
"""The most distinct rows in the sample of a model that has text and no vectors."""
TABLE_ROWS = 16000
"""The same for any other. A table's rows are much cheaper to leave out, and vectors repay more rows."""

_MAX_BYTES = 16 * 2**20
_CLASS_ROWS = 1000  # The classes share this many rows of their own,
_MOST_PER_CLASS, _LEAST_PER_CLASS = 200, 5  # and those rows are used only if each gets at least five.


def find_most_rows(schema: Schema) -> int:
    """Return how many distinct rows a sample has at most, besides those that are kept for rare classes."""
    return TEXT_ROWS if schema.has_text and not schema.has_vectors else TABLE_ROWS


def choose_entries(
    hashes: Keys, label_hashes: Keys, sizes: Ints, weights: Floats, copies: Ints, schema: Schema
) -> tuple[Ints, Floats, Ints]:
    """Return one row for each entry that is kept, with the summed weight and the number of its copies."""
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(hashes[order])]
    is_kept = np.arange(len(order)) < _count_common(hashes[order], sizes[order], schema)
    if not schema.multilabel and not is_kept.all():
        is_kept |= _find_first_of_each_class(hashes[order], label_hashes[order], sizes[order])
    order = order[is_kept]
    order = order[np.lexsort((label_hashes[order], hashes[order]))]
    firsts = np.flatnonzero(starts_run(hashes[order]) | starts_run(label_hashes[order]))
    return order[firsts], np.add.reduceat(weights[order], firsts), np.add.reduceat(copies[order], firsts)


def find_sampling_rates(hashes: Keys, label_hashes: Keys, sizes: Ints, schema: Schema) -> Floats:
    """Return about what share of each entry's class was sampled, or 0 if the entry is not to be used."""
    n_common = _count_common(hashes, sizes, schema)
    positions = (hashes + 1.0) / 2**64
    rates = np.full(len(hashes), positions[n_common - 1])
    _, classes, entries = np.unique(label_hashes, return_inverse=True, return_counts=True)
    if _count_own_rows(len(entries)) < _LEAST_PER_CLASS:
        rates[n_common:] = 0
        return rates
    reach = np.zeros(len(entries))
    np.maximum.at(reach, classes[n_common:], positions[n_common:])
    return rates.clip((reach * (entries + 1) / entries).clip(max=1)[classes])


def favour_rare_classes(label_hashes: Keys, n_rows: int, schema: Schema) -> Floats:
    """Return how much likelier each entry should be than a common one to stay, if only `n_rows` can."""
    _, classes, entries = np.unique(label_hashes, return_inverse=True, return_counts=True)
    if schema.multilabel or (own_rows := _count_own_rows(len(entries))) < _LEAST_PER_CLASS:
        return np.ones(len(classes))
    wanted = np.minimum(own_rows * n_rows / find_most_rows(schema) / entries, 1)
    factors: Floats = np.maximum(wanted * len(classes) / n_rows, 1)[classes]
    return factors


def starts_run(keys: Keys | Ints) -> Flags:
    """Return which keys differ from the one before."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _count_own_rows(n_classes: int) -> int:
    return min(max(_CLASS_ROWS // n_classes, 1), _MOST_PER_CLASS)


def _count_common(hashes: Keys, sizes: Ints, schema: Schema) -> int:
    """Return how many of these rows, whose hashes ascend, are kept whatever their class."""
    firsts = np.flatnonzero(starts_run(hashes))
    n_contents = min(find_most_rows(schema), int(np.searchsorted(np.cumsum(sizes[firsts]), _MAX_BYTES)) + 1)
    return int(firsts[n_contents]) if n_contents < len(firsts) else len(hashes)


def _find_first_of_each_class(hashes: Keys, label_hashes: Keys, sizes: Ints) -> Flags:
    """Return which of these rows, whose hashes ascend, are kept for their class.

    More classes only ever leave each less room, so the samples of parts hold all that the whole needs.
    """
    order = np.argsort(label_hashes, kind="stable")
    starts_class = starts_run(label_hashes[order])
    is_new = starts_class | starts_run(hashes[order])
    n_classes, firsts = int(starts_class.sum()), np.flatnonzero(starts_class)[np.cumsum(starts_class) - 1]
    ranks, bytes_used = np.cumsum(is_new), np.cumsum(sizes[order] * is_new)
    is_kept = np.empty(len(order), bool)
    is_kept[order] = (ranks - ranks[firsts] < _count_own_rows(n_classes)) & (
        bytes_used - bytes_used[firsts] <= _MAX_BYTES // n_classes
    )
    return is_kept
