"""Leave-one-out under `auto`. A left-out row's scores are its terms times the recipe's coefficients."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._native import TermSink
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Floats, Ints
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import Contributions, Scores
from tallybayes.model.settings import Settings
from tallybayes.model.weights import BIAS_TERMS, Recipe, bias_terms, class_offsets
from tallybayes.tally import Tally
from tallybayes.tuning.loo.rows import HoldoutRows

TERM_ALIGNMENT = 8
"""The native regression works on a multiple of this many terms."""

_MAX_UNTIED_TERMS = 400
# Texts that are left out together share the work on their features, so many are taken at once. Other columns
# pass over the same rows many times, so those take few enough to stay in the processor's cache.
_TEXT_SCORES = 2**22
_TABLE_SCORES = 2**16
_TABLE_TERMS = 2**20


class Candidates(NamedTuple):
    """Some classes for each row: those from `starts[row]` to `starts[row + 1]`, in ascending order."""

    starts: Ints
    classes: Ints

    @staticmethod
    def from_matrix(classes: Ints) -> "Candidates":
        return Candidates(np.arange(len(classes) + 1) * classes.shape[1], classes.ravel())

    @property
    def rows(self) -> Ints:
        """Each candidate's row."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class RowMeasures(NamedTuple):
    """What leaving some rows out shows of each, besides its terms."""

    known_and_total: Floats
    entries_read: Ints
    """How many entries of text counts were read for it, as a measure of the work."""


class DesignMatrix:
    """The terms of all of a tally's columns side by side, and then those of the bias.

    With many classes the whole matrix is too large to make, so it gives the terms of chosen classes, or the
    scores of all. In a very wide table, the columns of one kind share their coefficients, and so their terms
    are added together.
    """

    def __init__(self, tally: Tally, threads: int = 1) -> None:
        """A row's terms are the same for any number of `threads`."""
        self.tally, self._threads = tally, threads
        columns = tally.schema.columns
        are_tied = sum(column.n_terms for column in columns if not column.sources) > _MAX_UNTIED_TERMS
        blocks: dict[str, slice] = {}
        self.blocks: list[slice] = []
        """Where each column's terms are."""
        end = 0
        for column in columns:
            key = column.kind if are_tied else column.name
            if key not in blocks:
                blocks[key] = slice(end, end + column.n_terms)
                end += column.n_terms
            self.blocks.append(blocks[key])
        self.bias_block = slice(end, end + BIAS_TERMS)
        self.width = -(-self.bias_block.stop // TERM_ALIGNMENT) * TERM_ALIGNMENT
        self.columns = [column.auto_terms(counts, tally.totals) for column, counts in tally.columns]
        self._bias_terms = bias_terms(tally).T
        self._parts: dict[int, DesignMatrix] = {}

    def to_vector(self, recipe: Recipe) -> Floats:
        """Lay out a recipe's coefficients as the terms are laid out."""
        vector = np.zeros(self.width)
        for block, coefficients in zip(self.blocks, recipe.columns, strict=True):
            vector[block] = coefficients
        vector[self.bias_block] = recipe.bias
        return vector

    def to_recipe(self, vector: Floats) -> Recipe:
        values = vector.tolist()
        return Recipe(tuple(tuple(values[block]) for block in self.blocks), tuple(values[self.bias_block]))

    def make_terms(self, rows: HoldoutRows, candidates: Candidates) -> Floats:
        """Return the terms by candidate and term."""
        terms = np.zeros((len(candidates.classes), self.width), np.float32)
        self._add(rows, slice(0, len(rows)), lambda span: self._make_term_sink(terms, candidates, span))
        return terms

    def make_all_terms(self, rows: HoldoutRows) -> Floats:
        """Return the terms by row, class and term."""
        terms = np.zeros((len(rows), self.tally.totals.n_classes, self.width), np.float32)
        self.add_all_terms(terms, rows, slice(0, len(rows)))
        return terms

    def add_all_terms(self, terms: Floats, rows: HoldoutRows, span: slice) -> RowMeasures:
        """Add a span of the rows' terms to the float32 `terms[row, class, term]`."""

        def make_sink(own: slice) -> TermSink:
            every = Candidates.from_matrix(np.tile(np.arange(terms.shape[1]), (own.stop - own.start, 1)))
            return TermSink.for_terms(terms[own].reshape(-1, self.width), terms.shape[1], *every)

        return self._add(rows, span, make_sink, terms[0].size)

    def add_scores(self, scores: Floats, rows: HoldoutRows, span: slice, coefficients: Floats) -> RowMeasures:
        """Add a span of the rows' scores to the float32 `scores[row, class]`.

        There is one vector of coefficients, or one for each row.
        """
        by_row = np.broadcast_to(coefficients, (len(rows), self.width))
        return self._add(
            rows, span, lambda own: TermSink.for_scores(scores[own], by_row[own].astype("f4", "C"))
        )

    def _make_term_sink(self, terms: Floats, candidates: Candidates, span: slice) -> TermSink:
        starts = candidates.starts[span.start : span.stop + 1]
        return TermSink.for_terms(terms, self.tally.totals.n_classes, starts, candidates.classes)

    def _add(
        self, rows: HoldoutRows, span: slice, make_sink: Callable[[slice], TermSink], row_terms: int = 1
    ) -> RowMeasures:
        """Give sinks the terms of a span of the rows. `row_terms` is how many numbers they keep for each."""
        measures = RowMeasures(np.zeros((len(rows), 2)), np.zeros(len(rows), np.int64))
        n_classes, is_text = self.tally.totals.n_classes, [c.is_text for c in self.tally.schema.columns]
        texts, others = (np.flatnonzero(np.equal(is_text, wanted)).tolist() for wanted in (True, False))
        table_width = max(n_classes * _TABLE_TERMS // _TABLE_SCORES, row_terms)
        # Only texts are shared among threads. The terms of a table are mostly work for the interpreter.
        passes = (texts, n_classes, _TEXT_SCORES, self._threads), (others, table_width, _TABLE_TERMS, 1)
        for part, tally in rows.list_parts(self.tally):
            start, stop = max(part.start, span.start), min(part.stop, span.stop)
            if start >= stop:
                continue
            design = self._for_part(tally)
            for columns, width, most, threads in passes:
                chunks = chunk_slices(stop - start, width, most, threads) if columns else ()
                spans = (slice(start + chunk.start, start + chunk.stop) for chunk in chunks)
                add = partial(design._add_columns, columns, rows, make_sink, measures)
                list(ordered_map(add, spans, threads))
            sink = make_sink(slice(start, stop))
            for term, by_class in enumerate(design._bias_terms, self.bias_block.start):
                sink.add_to_all_rows(by_class, term)
        return RowMeasures(measures.known_and_total[span], measures.entries_read[span])

    def _add_columns(
        self,
        columns: Sequence[int],
        rows: HoldoutRows,
        make_sink: Callable[[slice], TermSink],
        measures: RowMeasures,
        span: slice,
    ) -> None:
        sink = make_sink(span)
        values, removed = rows.take(span, self.tally.totals)
        for index in columns:
            terms, own_removed = rows.leave_out_near_copies(self.columns[index], index, span, removed)
            known_and_total, entries = terms.add_to(
                sink, self.blocks[index].start, values[index], own_removed
            )
            measures.known_and_total[span] += known_and_total
            measures.entries_read[span] += entries

    def _for_part(self, tally: Tally) -> "DesignMatrix":
        """Return the design matrix of the counts that predict some part of the rows."""
        if tally is self.tally:
            return self
        if id(tally) not in self._parts:  # The value keeps the tally alive, so its id stays its own.
            self._parts[id(tally)] = DesignMatrix(tally)
        return self._parts[id(tally)]


def apply_coefficients(terms: Floats, coefficients: Floats, dtype: type[np.floating] = np.float64) -> Floats:
    """Turn terms into scores, with one vector of coefficients, or with one for each row."""
    scores: Floats = np.einsum("...mt,...t->...m", terms, coefficients.astype(np.float32))
    return scores.astype(dtype, copy=False)


class AutoLOO:
    """`LeaveOneOut` for a recipe that has been fitted already."""

    def __init__(self, tally: Tally, settings: Settings, recipe: Recipe) -> None:
        self._recipe, self._design = recipe, DesignMatrix(tally)
        self._coefficients = self._design.to_vector(recipe)
        self._offsets = class_offsets(tally, settings, recipe.offsets)

    def score(self, rows: HoldoutRows) -> Scores:
        by_class = np.zeros((len(rows), len(self._offsets)), np.float32)
        measures = self._design.add_scores(by_class, rows, slice(0, len(rows)), self._coefficients)
        return Scores(by_class + self._offsets, measures.known_and_total)

    def find_reasons(self, rows: HoldoutRows, pairs: ClassPairs, most: int) -> list[list[Contributions]]:
        values, removed = rows.take(slice(None), self._design.tally.totals)
        columns = zip(self._design.columns, values, self._recipe.columns, strict=True)
        return [
            column.find_reasons(column_values, removed, coefficients, pairs, most)
            for column, column_values, coefficients in columns
        ]
