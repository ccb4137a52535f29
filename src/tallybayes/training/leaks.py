"""Finding the columns that give the label away, from a model's counts alone.

Such a column is nearly always filled in after the label is known. A model that reads it tests perfectly and
fails in use. A column that is merely strong leaves more mistakes than are allowed here.
"""

from collections.abc import Iterator

import numpy as np

from tallybayes._native import CountTable
from tallybayes._util.typing import Floats
from tallybayes.errors import quote
from tallybayes.io import convert
from tallybayes.io.format_value import format_json
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.classes import one_vs_rest
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.number import format_number
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.spellings import spell_words
from tallybayes.model.model import Model
from tallybayes.tally import Tally

_MISTAKES_LEFT = 0.02  # Of those that always answering the commonest class makes.
_FEWEST_OTHER_ROWS = 20  # With fewer rows outside the commonest class, a column may split them by chance.
_ROWS_PER_VALUE = 5  # Values that are rarer than this on average, as ids are, each fit one class anyway.
_LOWEST_ESTIMATE = 0.9  # A model that is less accurate than this has not been given the answer.
_MOST_CELLS = 2**24


def find_leaks(model: Model) -> Iterator[tuple[str, str]]:
    """Yield the name of each column that gives the label away, and how it does."""
    if not isinstance(tally := model.state, Tally):
        return
    estimate = model.estimate
    is_accurate = tally.schema.multilabel or estimate is None or estimate.accuracy >= _LOWEST_ESTIMATE
    for column, counts in tally.columns:
        if isinstance(counts, TokenCounts) and column.is_text:
            if is_accurate and (word := _find_telling_word(tally, counts)):
                yield column.name, f"a word such as {quote(word)} marks every row of its class, and no other"
        elif isinstance(counts, NumberCounts) or isinstance(column, CategoryColumn):
            assert isinstance(counts, NumberCounts | TokenCounts)
            if _equals_labels(tally, counts):
                yield column.inputs[0], "it equals the label"
            elif is_accurate and _decides_labels(tally, counts):
                what = "one of the labels" if tally.schema.multilabel else "the label"
                yield column.inputs[0], f"it alone tells {what} of all or nearly all the rows"


def _get_table(counts: NumberCounts | TokenCounts) -> CountTable:
    return counts.histogram if isinstance(counts, NumberCounts) else counts.table(WORDS)


def _equals_labels(tally: Tally, counts: NumberCounts | TokenCounts) -> bool:
    """Tell whether every row's cell is spelled as its label is. This needs no particular number of rows."""
    table = _get_table(counts)
    if tally.schema.multilabel or len(table) != len(tally.classes):
        return False
    features, classes, rows = table.entries()
    if len(features) != len(table) or (rows != tally.rows[classes]).any():
        return False
    if isinstance(counts, NumberCounts):
        cells = list(map(format_number, counts.values.tolist()))
    else:
        cells = convert.decode(counts.spellings(WORDS, counts.keys(WORDS)))
    labels = [label if isinstance(label, str) else format_json(label) for label in tally.classes]
    return all(cell.lower() == labels[index].lower() for cell, index in zip(cells, classes, strict=True))


def _decides_labels(tally: Tally, counts: NumberCounts | TokenCounts) -> bool:
    """Tell whether answering the commonest class of each value, or range of numbers, leaves few mistakes."""
    table = _get_table(counts)
    if len(table) * len(tally.rows) > _MOST_CELLS:
        return False
    features, classes, rows = table.entries()
    by_value = np.zeros((len(tally.rows), len(table)))
    by_value[classes, features] = rows
    if is_ordered := isinstance(counts, NumberCounts):
        by_value = by_value[:, np.argsort(counts.values)]
    by_value = np.column_stack([by_value, tally.rows - by_value.sum(axis=1)])  # A cell may be missing.
    problems = one_vs_rest(by_value, True).swapaxes(0, 1) if tally.schema.multilabel else [by_value]
    return any(_separates_classes(problem, is_ordered) for problem in problems)


def _separates_classes(by_value: Floats, is_ordered: bool) -> bool:
    """`by_value` has the rows of competing classes, by class and value."""
    total = by_value.sum()
    others = total - by_value.sum(axis=1).max()
    sizes = by_value.sum(axis=0)
    by_value, sizes = by_value[:, sizes > 0], sizes[sizes > 0]
    n_groups = 1 + np.count_nonzero(np.diff(by_value.argmax(axis=0))) if is_ordered else len(sizes)
    mistakes = total - by_value.max(axis=0).sum()
    # A value that one row has would not predict that row. Nor would a range that one row breaks into.
    mistakes += max(n_groups - 2 * len(by_value), 0) / 2 if is_ordered else sizes[sizes <= 1].sum()
    has_rows_enough = others >= _FEWEST_OTHER_ROWS and total >= _ROWS_PER_VALUE * n_groups
    return bool(has_rows_enough and mistakes <= _MISTAKES_LEFT * others)


def _find_telling_word(tally: Tally, counts: TokenCounts) -> str | None:
    """Return one of the words that each mark a class, if all classes but one have such a word."""
    others = tally.rows.sum() - tally.rows.max()
    if tally.schema.multilabel or others < _FEWEST_OTHER_ROWS:
        return None
    # A mark is in nearly every row of its class. Listing the other words would take much memory.
    features, classes, rows = counts.table(WORDS).entries(least_rows=tally.rows / 2)
    mistakes = tally.rows[classes] + np.bincount(features, rows)[features] - 2 * rows
    marks = np.flatnonzero(mistakes <= _MISTAKES_LEFT * np.minimum(tally.rows[classes], others))
    if len(set(classes[marks].tolist())) < len(tally.classes) - 1:
        return None
    words = spell_words(counts, counts.keys(WORDS)[features[marks]])
    return max(words, key=lambda word: (word.isalnum(), len(word), word), default=None)
