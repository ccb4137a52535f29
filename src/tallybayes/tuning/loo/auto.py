"""Leave-one-out under `auto`. A left-out row's scores are its terms times the recipe's coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallybayes._util.chunks import chunk_size
from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import Contributions, Scores
from tallybayes.model.settings import Settings
from tallybayes.model.weights import BIAS_TERMS, Recipe, bias_terms, class_offsets
from tallybayes.tally import Tally
from tallybayes.tuning.loo.rows import HoldoutRows

TERM_ALIGNMENT = 8
"""The native regression works on a multiple of this many terms."""

# Tuning stops after a whole chunk once it has done enough work, so these two sizes affect the recipe.
_CHUNK_TERMS = 2**20
_CHUNK_TEXTS = 250
_MAX_UNTIED_TERMS = 400


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some consecutive rows of the design matrix."""

    rows: slice
    terms: Floats
    """By row, class and term."""
    known_and_total: Floats
    entries_read: int
    """How many entries of text counts were read to make it, as a measure of the work."""


class DesignMatrix:
    """The terms of all of a tally's columns side by side, and then those of the bias.

    It is made a chunk at a time. In a very wide table, the columns of one kind share their coefficients, and
    so their terms are added together.
    """

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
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
        self._bias_terms = bias_terms(tally)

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

    def make_chunks(self, rows: HoldoutRows) -> Iterator[Chunk]:
        step = chunk_size(self.tally.totals.n_classes * self.width, _CHUNK_TERMS)
        if self.tally.schema.has_text:
            step = min(step, _CHUNK_TEXTS)
        for part, tally in rows.list_parts(self.tally):
            design = self if tally is self.tally else DesignMatrix(tally)
            for start in range(part.start, part.stop, step):
                yield design._make_chunk(rows, slice(start, min(start + step, part.stop)))

    def _make_chunk(self, rows: HoldoutRows, part: slice) -> Chunk:
        totals = self.tally.totals
        values, removed = rows.take(part, totals)
        terms = np.zeros((len(removed), totals.n_classes, self.width), np.float32)
        terms[:, :, self.bias_block] = self._bias_terms
        known_and_total, entries_read = np.zeros((len(removed), 2)), 0
        for index, (column, block) in enumerate(zip(self.columns, self.blocks, strict=True)):
            own_terms, own_removed = rows.leave_out_near_copies(column, index, part, removed)
            known, entries = own_terms.add_to(terms, block.start, values[index], own_removed)
            known_and_total += known
            entries_read += entries
        return Chunk(part, terms, known_and_total, entries_read)


def apply_coefficients(terms: Floats, coefficients: Floats) -> Floats:
    """Turn terms into scores, with one vector of coefficients, or with one for each row."""
    scores: Floats = np.einsum("...mt,...t->...m", terms, coefficients.astype(np.float32))
    return scores.astype(np.float64)


class AutoLOO:
    """`LeaveOneOut` for a recipe that has been fitted already."""

    def __init__(self, tally: Tally, settings: Settings, recipe: Recipe) -> None:
        self._recipe, self._design = recipe, DesignMatrix(tally)
        self._coefficients = self._design.to_vector(recipe)
        self._offsets = class_offsets(tally, settings, recipe.offsets)

    def score(self, rows: HoldoutRows) -> Scores:
        by_class, known_and_total = np.empty((len(rows), len(self._offsets))), np.empty((len(rows), 2))
        for chunk in self._design.make_chunks(rows):
            coefficients = np.broadcast_to(self._coefficients, (len(chunk.terms), self._design.width))
            by_class[chunk.rows] = apply_coefficients(chunk.terms, coefficients)
            known_and_total[chunk.rows] = chunk.known_and_total
        return Scores(by_class + self._offsets, known_and_total)

    def find_reasons(self, rows: HoldoutRows, pairs: ClassPairs, most: int) -> list[list[Contributions]]:
        values, removed = rows.take(slice(None), self._design.tally.totals)
        columns = zip(self._design.columns, values, self._recipe.columns, strict=True)
        return [
            column.find_reasons(column_values, removed, coefficients, pairs, most)
            for column, column_values, coefficients in columns
        ]
