"""Which rows are held out of the SVM, and which others must be hidden from it along with them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.chunks import LEAVE_ONE_OUT_BYTES
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Ints, Keys
from tallybayes.features.examples import Examples
from tallybayes.kinds.interfaces import PAIRS
from tallybayes.kinds.text import TextColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.row_features import RowFeatures
from tallybayes.kinds.tokens.stored import lookup_sorted
from tallybayes.kinds.values import split_evenly
from tallybayes.tally import Tally
from tallybayes.training.validation import Validation
from tallybayes.tuning.loo.rows import FOLDS, HoldoutRows
from tallybayes.tuning.sample import fingerprint_rows

_MIN_HELD_OUT = 1000  # Small data is held out a fold at a time, until this many rows have been.
_MIN_SHARED_PAIRS = 0.1  # A row is hidden if this share of its pairs is rare and in a held-out near copy.


@dataclass(frozen=True, eq=False)
class Folds:
    of_rows: Ints
    """For each row that the counts were tuned on, its fold, or −1 if it is not held out."""
    find_hidden: Callable[[Examples], Flags]
    """Says which of some training rows the SVM must not see, by row and fold."""


def choose_folds(
    rows: HoldoutRows, tally: Tally, n_distinct: float, validation: Validation | None, threads: int
) -> Folds:
    """`n_distinct` is about how many distinct rows the tally has."""
    if validation is not None and validation.hides_rows:
        assert rows.parts is not None
        parts, sizes = np.unique(rows.parts[rows.is_judged], return_counts=True)
        parts = parts[: min(int(np.searchsorted(np.cumsum(sizes), _MIN_HELD_OUT)) + 1, FOLDS)]
        return Folds(
            np.where(np.isin(rows.parts, parts), np.searchsorted(parts, rows.parts), -1),
            lambda examples: np.column_stack([validation.find_hidden(examples, part) for part in parts]),
        )

    hashes, firsts, contents = np.unique(
        fingerprint_rows(rows.values, tally.schema)[0], return_index=True, return_inverse=True
    )
    fold_size = int(np.ceil(n_distinct / FOLDS))
    n_folds = min(-(-_MIN_HELD_OUT // fold_size), FOLDS)
    chosen = np.argsort(firsts)
    chosen = chosen[rows.is_judged[firsts[chosen]]][: n_folds * fold_size]
    n_folds, folds = min(n_folds, len(chosen)), np.full(len(hashes), -1)
    folds[chosen] = np.argsort(np.argsort(rows.classes[firsts[chosen]], kind="stable")) % n_folds
    quoted = {
        (index, fold): _list_quoted_pairs(rows.select(folds[contents] == fold), tally, index, threads)
        for index in (rows.near_copies.min_evidence if rows.near_copies else ())
        for fold in range(n_folds)
    }

    def find_hidden(examples: Examples) -> Flags:
        is_sampled, indices = lookup_sorted(hashes, fingerprint_rows(examples.values, tally.schema)[0])
        hidden: Flags = np.where(is_sampled, folds[indices], -1)[:, None] == np.arange(n_folds)
        for (index, fold), keys in quoted.items():
            hidden[:, fold] |= _shares_pairs(examples, tally, index, keys)
        return hidden

    return Folds(folds[contents], find_hidden)


def _list_quoted_pairs(rows: HoldoutRows, tally: Tally, index: int, threads: int) -> Keys:
    """Return the pairs of a text column that only these rows and their near copies have."""
    column, counts = tally.columns[index]
    values, removed = rows.take(slice(None), tally.totals)
    texts = values[index]
    assert (
        isinstance(column, TextColumn) and isinstance(counts, TokenCounts) and isinstance(texts, StringColumn)
    )
    assert rows.near_copies is not None
    table, multilabel = counts.table(PAIRS), tally.schema.multilabel
    evidence = rows.near_copies.min_evidence[index]

    def list_part(part: slice) -> Keys:
        quoting = _native.find_quotes(table, column.config, multilabel, texts[part], removed[part], evidence)[
            :, 3
        ]
        pairs = RowFeatures.find(table, texts[part], column.config, PAIRS, removed[part], by_rows=True)
        is_quoted = np.zeros(len(pairs.keys), bool)
        for chunk, _, remaining in pairs.lookup_chunks():
            others = remaining[:, -1] if multilabel else remaining.sum(axis=1)
            is_quoted[chunk] = (others > 0) & (others <= np.ceil(quoting[pairs.rows[chunk]] - 1e-6))
        return pairs.keys[is_quoted]

    parts = split_evenly([texts], LEAVE_ONE_OUT_BYTES, threads)
    return np.unique(np.concatenate([np.empty(0, np.uint64), *ordered_map(list_part, parts, threads)]))


def _shares_pairs(examples: Examples, tally: Tally, index: int, keys: Keys) -> Flags:
    column, texts = tally.schema.columns[index], examples.values[index]
    assert isinstance(column, TextColumn) and isinstance(texts, StringColumn)
    bounds, own_keys, _, _ = _native.row_features(texts, column.config, PAIRS)
    shared = np.diff(np.append(0, np.cumsum(lookup_sorted(keys, own_keys)[0]))[bounds])
    shares_pairs: Flags = shared >= np.maximum(_MIN_SHARED_PAIRS * np.diff(bounds), 1)
    return shares_pairs
