"""The kind `vector`: a cell is a list of numbers of a fixed length, such as the embedding of an image.

Only a vector's direction counts. Its evidence comes from the Gaussian rule with a shared covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes._util.validate import check_integer, check_type
from tallybayes.errors import TallyError, notice
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import ClassTotals, LabelAssignments
from tallybayes.kinds.column import Column, Guess
from tallybayes.kinds.interfaces import ArrayReader, ArrayWriter, ClassicRule
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.vector.counts import VectorCounts, is_present, quantise
from tallybayes.kinds.vector.gaussian import N_TERMS, fit_gaussian
from tallybayes.kinds.vector.scores import (
    ONE_LABEL_COEFFICIENTS,
    SEVERAL_LABELS_COEFFICIENTS,
    VectorClassicScores,
    VectorTerms,
    VectorWeights,
    classic_coefficients,
)

_NARROW = 16  # A list of fewer numbers than this may well be something other than an embedding.
_CATEGORY_ROWS = 10  # If narrow vectors recur this often on average, they are the values of a category.


@dataclass(frozen=True)
class VectorColumn(Column[Floats, VectorCounts, VectorWeights]):
    """The values are the rows of a float32 matrix, rounded by `quantise`, with zeros for a missing one."""

    width: int = 0
    """How many numbers a vector has. It is 0 until the first rows have been seen."""

    kind = "vector"
    flag_help: ClassVar[str | None] = "Columns of vectors, such as embeddings."
    n_terms = N_TERMS
    has_classic_rules = True
    format_version = 2

    known_values: ClassVar[float] = 1.0
    """What a vector adds to the values of its row that the model knows."""
    is_read_exactly: ClassVar[bool] = True
    """Whether a row gives the same vector on every machine, so that its sums can show it was not learned."""

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        name, width = preview.name, preview.find_vector_width(strict=True)
        if width is None:
            if preview.starts_with_long_lists(_NARROW):
                notice(
                    f"column {name!r} holds lists of numbers, but is not read as vectors; if it should be, "
                    "name it with --vector (vector= in Python)"
                )
            return None
        if width < _NARROW:
            if len(preview.strings) * _CATEGORY_ROWS <= preview.filled_rows:
                return None
            notice(
                f"column {name!r} is read as vectors, of which only the direction counts; if the size of its "
                "numbers matters, give each a column of its own"
            )
        return Guess(cls(name, check_width(width, name)))

    @property
    def needs_preview(self) -> bool:
        return not self.width

    def complete(self, preview: ColumnPreview) -> Self:
        if (width := preview.find_vector_width(strict=False)) is None:
            raise TallyError(
                f"column {self.name!r} has no vector, such as [0.1, 0.2], in its first rows; "
                "if later rows have one, put some of those first"
            )
        return replace(self, width=check_width(width, self.name))

    def read(self, batch: Batch) -> Floats:
        from tallybayes.io.vectors import read_vectors

        if self.name not in batch.columns:
            return np.zeros((batch.rows, self.width), np.float32)
        return quantise(read_vectors(batch, self.name, self.width))

    def fingerprint(self, values: Floats) -> tuple[Keys, int]:
        import hashlib  # Predicting never needs it, and so starts sooner.

        digests = [hashlib.sha256(row).digest()[:8] for row in np.ascontiguousarray(values)]
        return np.frombuffer(b"".join(digests), np.uint64), self.width * values.itemsize

    def find_distinctive(self, values: Floats) -> Flags:
        return is_present(values)

    def count(self, values: Floats, labels: LabelAssignments) -> VectorCounts:
        return VectorCounts.count(values, labels)

    def excess_rows(self, counts: VectorCounts, totals: ClassTotals) -> float:
        rows, tolerance = counts.class_rows(), 1e-5 + 1e-9 * totals.all_rows
        excess = float(np.maximum(rows - totals.rows, -rows).max(initial=0))
        if not self.is_read_exactly:
            return excess
        of_sums = max(counts.excess_length(), counts.missing_scatter(totals.multilabel, tolerance))
        return max(excess, of_sums) if of_sums > tolerance else excess

    def to_header(self) -> dict[str, Any]:
        return {**super().to_header(), "width": self.width}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        return cls(check_type(entry["name"], str), check_integer(entry["width"], 1, limits.VECTOR_WIDTH))

    def pack(self, counts: VectorCounts, arrays: ArrayWriter) -> dict[str, Any]:
        return counts.pack(arrays)

    def unpack(self, entry: Any, arrays: ArrayReader, n_classes: int) -> VectorCounts:
        return VectorCounts.unpack(entry, arrays, n_classes, self.width)

    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        return SEVERAL_LABELS_COEFFICIENTS if multilabel else ONE_LABEL_COEFFICIENTS

    def auto_weights(
        self, counts: VectorCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> VectorWeights:
        weights, bias = fit_gaussian(counts, totals.multilabel).make_weights(np.array(coefficients))
        return VectorWeights(weights, bias, self.known_values)

    def auto_terms(self, counts: VectorCounts, totals: ClassTotals) -> VectorTerms:
        return VectorTerms(self, totals, fit_gaussian(counts, totals.multilabel), self.known_values)

    def classic_weights(
        self, counts: VectorCounts, totals: ClassTotals, rule: ClassicRule, cache_bytes: int
    ) -> VectorWeights:
        return self.auto_weights(counts, totals, classic_coefficients(rule, totals), cache_bytes)

    def classic_scores(
        self, counts: VectorCounts, totals: ClassTotals, rule: ClassicRule
    ) -> VectorClassicScores:
        return VectorClassicScores(self.auto_terms(counts, totals), rule)

    def describe(self, values: Floats) -> list[str]:
        return [f"(vector {self.name})" if has else f"{self.name} is missing" for has in is_present(values)]


def check_width(width: int, name: str) -> int:
    """Refuse vectors so wide that their sums of products would take too much memory and time."""
    if width > limits.VECTOR_WIDTH:
        raise TallyError(
            f"the vectors of {name!r} have {width:,} numbers, which is over the limit of "
            f"{limits.VECTOR_WIDTH:,}; project them to fewer, or leave the column out"
        )
    return width
