"""A shrunk model's weights, to and from its file. They are a series of arrays in one compressed block.

Each array is stored as byte planes: the first bytes of all its numbers, then their second bytes, and so on.
Bytes in the same place are alike, so they compress much better together.
"""

import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tallybayes._native import FeatureConfig
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Keys
from tallybayes._util.validate import check_bounded, check_integer, check_number, require
from tallybayes.features.schema import Schema
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.crosses import CrossesColumn
from tallybayes.kinds.crosses.cells import PLAIN_WORDS
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.interfaces import FAMILIES, ArrayReader, ArrayWriter, ColumnWeights
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.stored import PrunedWeights, SparseRows
from tallybayes.kinds.tokens.value_term import WHOLE_CELL
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.scorer import LinearScorer, cache_bytes_per_column

SHRINKABLE_KINDS = ("text", "category", "number", "date", "crosses")
MAX_INFLATION = 64
"""The block may expand only this many times, so that a small file cannot pass for a huge model."""

_MAX_SHARED_PREFIX = 255
_MAX_FLOAT64_WEIGHT = 1e60  # A Gaussian's weights are large where its variance is small.

_Array: TypeAlias = np.ndarray[Any, Any]


def pack(scorer: LinearScorer, arrays: ArrayWriter) -> dict[str, Any]:
    compressor = zlib.compressobj(wbits=-15, memLevel=9, strategy=zlib.Z_FILTERED)
    parts, plain_size = [], 0
    for array in (scorer.bias, *(array for weights in scorer.columns for array in _list_arrays(weights))):
        planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
        for plane in (array.size.to_bytes(4, "little"), *map(np.ndarray.tobytes, planes)):
            parts.append(compressor.compress(plane))
            plain_size += len(plane)
            if len(plane) > 1024:  # A long plane is worth a Huffman code of its own.
                parts.append(compressor.flush(zlib.Z_BLOCK))
    block = b"".join([*parts, compressor.flush()]).ljust(-(-plain_size // MAX_INFLATION), b"\0")
    return {"sharpness": scorer.inverse_temperature, "block": arrays.add(np.frombuffer(block, np.uint8))}


def _list_arrays(weights: ColumnWeights[Any]) -> Iterator[_Array]:
    if isinstance(weights, CrossWeights):
        weights = weights.words
    if isinstance(weights, NumberWeights):
        yield np.array([weights.dropped_bits, weights.exact is not None], np.uint8)
        yield np.array([weights.centre, weights.scale])
        yield from (weights.polynomial, weights.missing, weights.edges, weights.steps.astype(np.float16))
        if weights.exact is not None:
            yield from _list_arrays(weights.exact)
        return
    assert isinstance(weights, TokenWeights) and isinstance(weights.vocabulary, PrunedWeights)
    pruned = weights.vocabulary
    yield np.array([weights.distinct, weights.normalised], np.uint8)
    yield np.zeros(0) if weights.missing is None else weights.missing
    yield from _front_code(pruned.words)
    yield np.diff(pruned.pairs, prepend=np.uint64(0))
    yield from _front_code(pruned.subwords)
    for rows in pruned.rows:
        if len(rows.sizes):
            yield from (rows.base, rows.sizes.astype(np.uint32), rows.classes.astype(np.uint32), rows.weights)


def _front_code(spellings: list[bytes]) -> Iterator[_Array]:
    """Yield how many bytes each spelling shares with the last, how many more it has, and those bytes."""
    shared = []
    for previous, spelling in pairwise([b"", *spellings]):
        size = min(len(previous), len(spelling), _MAX_SHARED_PREFIX)
        different = int.from_bytes(previous[:size]) ^ int.from_bytes(spelling[:size])
        shared.append(size - (different.bit_length() + 7) // 8)
    rests = [spelling[size:] for spelling, size in zip(spellings, shared, strict=True)]
    yield np.array(shared, np.uint8)
    yield np.array(list(map(len, rests)), np.uint32)
    yield np.frombuffer(b"".join(rests), np.uint8)


def unpack(entry: Any, schema: Schema, n_classes: int, arrays: ArrayReader) -> LinearScorer:
    require(n_classes, "a shrunk model has no classes")
    schema.require_kinds(SHRINKABLE_KINDS, "shrink the model")
    block = _BlockReader(arrays.read(entry["block"], np.uint8), schema, n_classes)
    bias = block.read_float64(n_classes)
    columns = tuple(map(block.read_column, schema.columns))
    require(not block.unread, "there are more weights than columns")
    return LinearScorer(columns, bias, check_number(entry["sharpness"], 1e-6, 1e6))


class _BlockReader:
    """Reads the arrays of the block in turn, and checks each."""

    def __init__(self, compressed: _Array, schema: Schema, n_classes: int) -> None:
        inflater = zlib.decompressobj(wbits=-15)
        try:
            self.unread = memoryview(
                inflater.decompress(compressed.data, MAX_INFLATION * len(compressed) + 1)
            )
        except zlib.error as error:
            raise ValueError("its weights cannot be decompressed") from error
        require(inflater.eof, "its weights are cut short, or inflate too far")
        self._schema, self._n_classes = schema, n_classes

    def read_column(self, column: AnyColumn) -> ColumnWeights[Any]:
        if isinstance(column, CrossesColumn):
            return CrossWeights(column.crosses, self._read_tokens(PLAIN_WORDS))
        return self._read_tokens(column.config) if isinstance(column, TokenColumn) else self._read_number()

    def read_float64(self, length: int | None = None) -> Floats:
        return check_bounded(self._read(np.float64, length), _MAX_FLOAT64_WEIGHT)

    def _read_float16(self, length: int) -> Floats:
        weights: Floats = self._read(np.float16, length)
        require(np.isfinite(weights).all(), "a weight is out of range")
        return weights

    def _read(self, dtype: type[np.generic], expected_length: int | None = None) -> _Array:
        length, width = int.from_bytes(self.unread[:4], "little"), np.dtype(dtype).itemsize
        end = 4 + length * width
        require(
            end <= len(self.unread) and expected_length in (None, length), "an array has the wrong length"
        )
        planes, self.unread = np.frombuffer(self.unread[4:end], np.uint8), self.unread[end:]
        return planes.reshape(width, length).T.copy().view(dtype).ravel()

    def _read_number(self) -> NumberWeights:
        n_classes = self._n_classes
        dropped_bits, has_exact = self._read(np.uint8, 2).tolist()
        centre, scale = check_bounded(self._read(np.float64, 2), 4 * limits.NUMBER).tolist()
        polynomial, missing = self.read_float64(3 * n_classes).reshape(3, -1), self.read_float64(n_classes)
        edges = check_bounded(self._read(np.float64), 4 * limits.NUMBER)
        require(scale >= 1e-200 and (edges[1:] > edges[:-1]).all(), "a number's scale or bins are unsound")
        steps = self._read_float16((len(edges) + 1) * n_classes).reshape(-1, n_classes).astype(np.float64)
        exact = self._read_tokens(WHOLE_CELL, are_numbers=True) if check_integer(has_exact, 0, 1) else None
        dropped_bits = check_integer(dropped_bits, 0, 52)
        return NumberWeights(centre, scale, polynomial, missing, edges, steps, exact, dropped_bits)

    def _read_tokens(self, config: FeatureConfig, are_numbers: bool = False) -> TokenWeights:
        distinct, normalised = (bool(check_integer(flag, 0, 1)) for flag in self._read(np.uint8, 2).tolist())
        missing = self.read_float64()
        require(len(missing) in (0, self._n_classes), "an array has the wrong length")
        words, pairs, subwords = self._read_spellings(), self._read_pairs(), self._read_spellings()
        require(config.pairs or not len(pairs), "a column has pairs that it does not read")
        require(config.subwords or not subwords, "a column has subwords that it does not read")
        require(config.buckets or (pairs < (len(words) + 1) ** 2).all(), "a pair is of no words")
        if are_numbers:
            require(all(len(word) == 8 for word in words), "a number is not spelled as one")
            check_bounded(np.frombuffer(b"".join(words), np.float64), limits.NUMBER)
        rows = tuple(self._read_rows(len(features)) for features in (words, pairs, subwords))
        pruned = PrunedWeights(config, words, pairs, subwords, rows)
        for keys in map(pruned.keys, range(len(FAMILIES))):
            require((keys[1:] > keys[:-1]).all(), "two features share a key")
        return TokenWeights(
            config,
            pruned.lookup,
            pruned,
            self._n_classes,
            centred=not self._schema.multilabel,
            cache_bytes=cache_bytes_per_column(self._schema),
            distinct=distinct,
            normalised=normalised,
            missing=missing if len(missing) else None,
        )

    def _read_spellings(self) -> list[bytes]:
        shared = self._read(np.uint8)
        ends = np.cumsum(self._read(np.uint32, len(shared)), dtype=np.int64).tolist()
        rests = self._read(np.uint8, ends[-1] if ends else 0).tobytes()
        spellings, previous = [], b""
        for size, (start, end) in zip(shared.tolist(), pairwise([0, *ends]), strict=True):
            spelling = previous[:size] + rests[start:end]
            if size > len(previous) or spelling <= previous:
                raise ValueError("the spellings are out of order")
            spellings.append(spelling)
            previous = spelling
        return spellings

    def _read_pairs(self) -> Keys:
        pairs: Keys = np.cumsum(self._read(np.uint64))
        require((pairs[1:] > pairs[:-1]).all(), "the pairs are out of order")
        return pairs

    def _read_rows(self, n_rows: int) -> SparseRows:
        if not n_rows:
            return SparseRows.from_chunks(np.broadcast_to(np.float32(0), self._n_classes), [])
        base = check_bounded(self._read(np.float32, self._n_classes))
        sizes = self._read(np.uint32, n_rows).astype(np.int64)
        classes = self._read(np.uint32, int(sizes.sum())).astype(np.int64)
        require((classes < self._n_classes).all(), "a weight belongs to no class")
        entries = np.repeat(np.arange(n_rows), sizes) * self._n_classes + classes
        require((entries[1:] > entries[:-1]).all(), "a feature's classes are out of order")
        return SparseRows(base, sizes, classes, self._read_float16(len(classes)))
