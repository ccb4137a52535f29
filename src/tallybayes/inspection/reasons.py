"""The strongest reasons for each of many answers. `explain` gives every contribution to one answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.chunks import PART_BYTES
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Codes, Floats
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.crosses.cells import PLAIN_WORDS
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.interfaces import WORDS, Contributions
from tallybayes.kinds.text.explain import find_margins, find_strongest_words
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.kinds.values import Values, split_for_scoring, take_rows
from tallybayes.model.model import Model

_NEGLIGIBLE = 1e-6  # A margin this small is the rounding of weights that are equal.


def find_reasons(
    model: Model, values: Sequence[Values], pairs: ClassPairs, most: int, threads: int
) -> list[list[str]]:
    """Name the words and cells that add most to each row's margin, by rank and then by row.

    A name is empty where fewer than `most` things add to the margin.
    """

    def explain_part(rows: slice) -> list[list[str]]:
        own_pairs = ClassPairs(pairs.favoured[rows], pairs.against[rows])
        return _rank_reasons(model, take_rows(values, rows), own_pairs, most)

    width = max(len(model.classes), len(values))
    by_rank: list[list[str]] = [[] for _ in range(most)]
    for part in ordered_map(explain_part, split_for_scoring(values, width, PART_BYTES, threads), threads):
        for rank, names in enumerate(by_rank):
            names += [row[rank] if rank < len(row) else "" for row in part]
    return by_rank


def _rank_reasons(model: Model, values: Sequence[Values], pairs: ClassPairs, most: int) -> list[list[str]]:
    schema = model.schema
    reasons = _find_strongest_cells(model, values, pairs, most)
    for column, weights, texts in zip(schema.columns, model.scorer.columns, values, strict=True):
        if column.is_text:
            assert isinstance(weights, TokenWeights)
            assert isinstance(texts, StringColumn)
            for own, words in zip(reasons, find_strongest_words(weights, texts, pairs, most), strict=True):
                own += [(schema.name_feature(column, word), margin) for word, margin in words]
    return [
        [name for name, margin in sorted(own, key=itemgetter(1), reverse=True) if margin > _NEGLIGIBLE]
        for own in reasons
    ]


def _find_strongest_cells(
    model: Model, values: Sequence[Values], pairs: ClassPairs, most: int
) -> list[Contributions]:
    """Return each row's strongest cells that are not text, with one entry for a column of the data.

    The parts of a date are added up, and the strongest of them names the sum.
    """
    columns, margins = model.schema.columns, _weigh_cells(model, values, pairs)
    groups: dict[str, list[int]] = defaultdict(list)
    for index, column in enumerate(columns):
        if column.name in margins:
            groups[column.source if isinstance(column, DateColumn) else column.name].append(index)
    reasons: list[Contributions] = [[] for _ in pairs.favoured]
    if not groups:
        return reasons
    by_part = [np.array([margins[columns[index].name] for index in group]) for group in groups.values()]
    totals = np.array([parts.sum(axis=0) for parts in by_part])
    is_listed = np.zeros(totals.shape, bool)
    np.put_along_axis(is_listed, np.argsort(-totals, axis=0, kind="stable")[:most], True, axis=0)
    for group, parts, total, listed in zip(groups.values(), by_part, totals, is_listed, strict=True):
        strongest = parts.argmax(axis=0)
        for part, index in enumerate(group):
            rows = np.flatnonzero(listed & (total > 0) & (strongest == part))
            names = columns[index].describe(values[index][rows])
            for row, name, margin in zip(rows.tolist(), names, total[rows].tolist(), strict=True):
                reasons[row].append((name, margin))
    return reasons


def _weigh_cells(model: Model, values: Sequence[Values], pairs: ClassPairs) -> dict[str, Floats]:
    """Return what each column but text adds to each row's margin. A cross's columns share its part evenly."""
    signs = pairs.signs(len(model.classes))
    margins: dict[str, Floats] = defaultdict(lambda: np.zeros(len(signs)))
    own: Any
    for column, weights, own in zip(model.schema.columns, model.scorer.columns, values, strict=True):
        if isinstance(weights, CrossWeights):
            for name, share in _share_crosses(weights, own, pairs):
                margins[name] += share
        elif not column.is_text:
            margins[column.name] += (weights.score(own).by_class * signs).sum(axis=1)
    return margins


def _share_crosses(weights: CrossWeights, codes: Codes, pairs: ClassPairs) -> Iterator[tuple[str, Floats]]:
    crosses = weights.crosses
    by_cross = np.empty((len(codes), len(crosses)))
    for rows in crosses.split_rows(len(codes)):
        _, keys, _, _ = _native.row_features(crosses.write_words(codes[rows]), PLAIN_WORDS, WORDS)
        own_pairs = ClassPairs(*(classes[rows].repeat(len(crosses)) for classes in pairs))
        by_cross[rows] = find_margins(weights.words, WORDS, keys, own_pairs).reshape(-1, len(crosses))
    for cross, margins in enumerate(by_cross.T):
        names = crosses.list_sources(cross)
        yield from ((name, margins / len(names)) for name in names)
