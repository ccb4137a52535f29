"""A vector column's counts: each class's rows and Σ x, and one Σ x xᵀ for all the rows.

A vector is scaled to length 1 and rounded to a fixed step, which depends on no other row. From there on all
is in whole numbers, so the sums add, subtract and merge exactly, in any order.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes._util.validate import check_integer, require
from tallybayes.kinds.classes import LabelAssignments
from tallybayes.kinds.interfaces import ArrayReader, ArrayWriter
from tallybayes.kinds.vector.wide import LIMB_BITS, WideIntegers

STEP = 2.0**-14
"""The step to which a coordinate is rounded. It is part of the file format."""

# A float64 matrix product of whole numbers is exact, in any order, while its sums stay below 2^53. A product
# of two coordinates has 28 bits, so that leaves 10 for a digit of the row's weight, and 15 for the rows.
_DIGIT_BITS = 10
_ROWS_AT_ONCE = 2**12
_MAX_LIMBS = 4
_FIELDS = ("rows", "sums", "products")


def quantise(vectors: Floats) -> Floats:
    """Scale each vector to length 1, and round it to `STEP`. A vector of zeros stays so, and is missing."""
    rounded = np.empty(vectors.shape, np.float32)
    for rows in chunk_slices(*vectors.shape):
        some = vectors[rows].astype(np.float64)
        # Files and frames may hold the same vector as float32 or float64, so all is first rounded to float32.
        # Scaling by a power of two changes no digit, and keeps the numbers in its range.
        _, exponents = np.frexp(abs(some).max(axis=1, keepdims=True))
        some = np.ldexp(some, -exponents).astype(np.float32).astype(np.float64)
        some /= np.sqrt((some * some).sum(axis=1, keepdims=True)).clip(1e-300) * STEP
        rounded[rows] = np.rint(some) * STEP + 0.0  # Adding zero makes −0 into 0.
    return rounded


def is_present(vectors: Floats) -> Flags:
    """Return which rows have a vector."""
    return np.asarray(vectors.any(axis=1))


@dataclass(frozen=True, eq=False)
class VectorCounts:
    """Row weights are in units of `limits.WEIGHT_STEP`, and coordinates in units of `STEP`."""

    rows: WideIntegers
    """For each class, the summed weight of its rows that have a vector."""
    sums: WideIntegers
    """Σ w x, by class and coordinate."""
    products: WideIntegers
    """Σ w x xᵀ over all the rows: the upper triangle of that matrix, row after row."""

    @staticmethod
    def count(vectors: Floats, labels: LabelAssignments) -> "VectorCounts":
        width, n_classes = vectors.shape[1], labels.n_classes
        is_labelled = np.bincount(labels.rows, minlength=len(vectors)) > 0
        weights = labels.weights / limits.WEIGHT_STEP * (is_labelled & is_present(vectors))
        rows, sums = WideIntegers.zeros(n_classes), WideIntegers.zeros(n_classes, width)
        products, upper = WideIntegers.zeros(width * (width + 1) // 2), _upper_triangle(width)
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            x = vectors[start:stop].astype(np.float64) / STEP
            own = np.flatnonzero((labels.rows >= start) & (labels.rows < stop))
            own = own[np.argsort(labels.classes[own], kind="stable")]
            members, classes = labels.rows[own] - start, labels.classes[own]
            present, firsts = np.unique(classes, return_index=True)
            for shift, digits in _split_digits(weights[start:stop]):
                weighted = x if (digits == 1).all() else x * digits[:, None]  # BLAS halves the work of xᵀx.
                class_sums = np.zeros((n_classes, width))
                class_sums[present] = np.add.reduceat(weighted[members], firsts)
                rows = rows.plus(_widen(np.bincount(classes, digits[members], n_classes), shift))
                sums = sums.plus(_widen(class_sums, shift))
                products = products.plus(_widen((weighted.T @ x)[upper], shift))
        return VectorCounts(rows, sums, products)

    @property
    def width(self) -> int:
        return int(self.sums.limbs.shape[2])

    def class_rows(self) -> Floats:
        return self.rows.to_floats(limits.WEIGHT_STEP)

    def class_sums(self) -> Floats:
        return self.sums.to_floats(limits.WEIGHT_STEP * STEP)

    def product_matrix(self) -> Floats:
        matrix, upper = np.zeros((self.width, self.width)), _upper_triangle(self.width)
        matrix[upper] = matrix.T[upper] = self.products.to_floats(limits.WEIGHT_STEP * STEP**2)
        return matrix

    def plus(self, other: "VectorCounts", sign: int) -> "VectorCounts":
        return VectorCounts(*(getattr(self, name).plus(getattr(other, name), sign) for name in _FIELDS))

    def relabel(self, new_indices: Ints, n_classes: int) -> "VectorCounts":
        rows, sums = (each.sum_rows_into(new_indices, n_classes) for each in (self.rows, self.sums))
        return VectorCounts(rows, sums, self.products)

    def digest_parts(self) -> Iterator[bytes | memoryview]:
        for name in _FIELDS:
            limbs = getattr(self, name).limbs
            yield limbs.size.to_bytes(8, "little")
            yield limbs.tobytes()

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, name).limbs.nbytes for name in _FIELDS)

    def excess_length(self) -> float:
        """Return how much longer some class's Σ x is than its rows, each of length 1, could make it."""
        longest_row = 1 + math.sqrt(self.width) * STEP
        lengths = np.sqrt((self.class_sums() ** 2).sum(axis=1))
        return float((lengths / longest_row - self.class_rows()).max(initial=0))

    def missing_scatter(self, multilabel: bool, tolerance: float) -> float:
        """Return how far the scatter about the means is below zero in some direction, if over `tolerance`.

        No real rows have such a scatter. It is what remains if a row is forgotten that was never learned.
        """
        classes = slice(-1, None) if multilabel else slice(None)
        rows, sums = self.class_rows()[classes], self.class_sums()[classes]
        sums = sums[rows > 0] / np.sqrt(rows[rows > 0, None])
        scatter = self.product_matrix() - sums.T @ sums
        try:  # This is several times quicker than finding the eigenvalues.
            np.linalg.cholesky(scatter + tolerance * np.eye(self.width))
        except np.linalg.LinAlgError:
            return -float(np.linalg.eigvalsh(scatter)[0])
        return 0.0

    def pack(self, arrays: ArrayWriter) -> dict[str, Any]:
        return {name: arrays.add(getattr(self, name).limbs) for name in _FIELDS}

    @staticmethod
    def unpack(entry: Any, arrays: ArrayReader, n_classes: int, width: int) -> "VectorCounts":
        def read(name: str, *shape: int) -> WideIntegers:
            flat, size = arrays.read(entry[name], np.int64), math.prod(shape)
            limbs = flat.reshape(check_integer(len(flat) // size if size else 1, 1, _MAX_LIMBS), *shape)
            require(not (limbs + 2 ** (LIMB_BITS - 1) >> LIMB_BITS).any(), "a sum of vectors is out of range")
            return WideIntegers(limbs)

        rows, sums = read("rows", n_classes), read("sums", n_classes, width)
        return VectorCounts(rows, sums, read("products", width * (width + 1) // 2))


def _split_digits(weights: Floats) -> Iterator[tuple[int, Floats]]:
    """Cut whole numbers into digits. Yield each place's shift and digits, unless they are all zero."""
    shift = 0
    while weights.any():
        weights, digits = np.divmod(weights, 2.0**_DIGIT_BITS)
        if digits.any():
            yield shift, digits
        shift += _DIGIT_BITS


def _widen(whole_floats: Any, shift: int) -> WideIntegers:
    return WideIntegers.from_shifted(whole_floats.astype(np.int64), shift)


def _upper_triangle(width: int) -> np.ndarray[Any, np.dtype[np.bool_]]:
    return ~np.tri(width, k=-1, dtype=bool)
