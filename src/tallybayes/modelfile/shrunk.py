"""A shrunk model's weights in a model file: a series of arrays in one compressed block."""

import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes._native import FeatureConfig
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Keys
from tallybayes.features.schema import FAMILIES, Column, Schema
from tallybayes.modelfile.checks import bounded, number, require, whole
from tallybayes.modelfile.container import Packer, Unpacker
from tallybayes.modelfile.kept import Kept, SparseRows
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring, TokenWeights, cache_share

MOST_INFLATION = 64  # So that a small file cannot pass for a huge model.
_MOST_SHARED = 255
_LARGEST = 1e60  # A Gaussian's weights are large where its variance is small.


def pack(scoring: Scoring, packer: Packer) -> dict[str, Any]:
    arrays = [scoring.bias, *(array for column in scoring.columns for array in _column_arrays(column))]
    compressor = zlib.compressobj(wbits=-15, memLevel=9, strategy=zlib.Z_FILTERED)
    parts, size = [], 0
    for array in arrays:
        planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
        for plane in (array.size.to_bytes(4, "little"), *map(np.ndarray.tobytes, planes)):
            parts.append(compressor.compress(plane))
            size += len(plane)
            if len(plane) > 1024:  # A long plane is worth a Huffman code of its own.
                parts.append(compressor.flush(zlib.Z_BLOCK))
    block = b"".join([*parts, compressor.flush()]).ljust(-(-size // MOST_INFLATION), b"\0")
    return {"sharpness": scoring.sharpness, "block": packer.add(np.frombuffer(block, np.uint8))}


def _column_arrays(column: ColumnWeights) -> Iterator[Any]:
    if isinstance(column, NumberWeights):
        yield np.array([column.dropped, column.exact is not None], np.uint8)
        yield from (np.array([column.centre, column.scale]), column.polynomial, column.missing, column.edges)
        yield column.steps.astype(np.float16)
        if column.exact is not None:
            yield from _column_arrays(column.exact)
        return
    kept = column.vocabulary
    assert isinstance(kept, Kept)
    yield np.array([column.distinct, column.normalised], np.uint8)
    yield np.zeros(0) if column.missing is None else column.missing
    yield from _spelling_arrays(kept.words)
    yield np.diff(kept.pairs, prepend=np.uint64(0))
    yield from _spelling_arrays(kept.subwords)
    for rows in kept.rows:
        if len(rows.sizes):
            yield from (rows.base, rows.sizes.astype(np.uint32), rows.labels.astype(np.uint32), rows.weights)


def _spelling_arrays(spellings: list[bytes]) -> Iterator[Any]:
    """How many bytes each shares with the one before, how many more it has, and those bytes."""
    shared = []
    for before, spelling in pairwise([b"", *spellings]):
        size = min(len(before), len(spelling), _MOST_SHARED)
        different = int.from_bytes(before[:size]) ^ int.from_bytes(spelling[:size])
        shared.append(size - (different.bit_length() + 7) // 8)
    rests = [spelling[size:] for spelling, size in zip(spellings, shared, strict=True)]
    yield np.array(shared, np.uint8)
    yield np.array(list(map(len, rests)), np.uint32)
    yield np.frombuffer(b"".join(rests), np.uint8)


def unpack(entry: Any, schema: Schema, classes: int, file: Unpacker) -> Scoring:
    require(classes, "a shrunk model has no classes")
    block = _Block(file.array(entry["block"], np.uint8), schema, classes)
    bias = block.weights(classes)
    columns = tuple(map(block.column, schema.columns))
    require(not block.rest, "there are more weights than columns")
    return Scoring(columns, bias, number(entry["sharpness"], 1e-6, 1e6))


class _Block:
    """Reads the arrays of the block in turn."""

    def __init__(self, compressed: Any, schema: Schema, classes: int) -> None:
        inflater = zlib.decompressobj(wbits=-15)
        try:
            self.rest = memoryview(inflater.decompress(compressed, MOST_INFLATION * len(compressed) + 1))
        except zlib.error as error:
            raise ValueError("its weights cannot be decompressed") from error
        require(inflater.eof, "its weights are cut short, or inflate too far")
        self._schema, self._classes = schema, classes

    def array(self, dtype: Any, count: int | None = None) -> Any:
        found, width = int.from_bytes(self.rest[:4], "little"), np.dtype(dtype).itemsize
        end = 4 + found * width
        require(end <= len(self.rest) and count in (None, found), "an array has the wrong length")
        planes, self.rest = np.frombuffer(self.rest[4:end], np.uint8), self.rest[end:]
        return planes.reshape(width, found).T.copy().view(dtype).ravel()

    def weights(self, count: int | None = None) -> Floats:
        return bounded(self.array(np.float64, count), _LARGEST)

    def halves(self, count: int) -> Floats:
        weights: Floats = self.array(np.float16, count)
        require(np.isfinite(weights).all(), "a weight is out of range")
        return weights

    def column(self, column: Column) -> ColumnWeights:
        reading, classes = self._schema.reading(column), self._classes
        if column.kind != "number":
            return self.tokens(reading)
        dropped, exact = self.array(np.uint8, 2).tolist()
        centre, scale = bounded(self.array(np.float64, 2), 4 * limits.NUMBER).tolist()
        polynomial, missing = self.weights(3 * classes).reshape(3, classes), self.weights(classes)
        edges = bounded(self.array(np.float64), 4 * limits.NUMBER)
        require(scale >= 1e-200 and (edges[1:] > edges[:-1]).all(), "a number's scale or bins are unsound")
        steps = self.halves((len(edges) + 1) * classes).reshape(-1, classes).astype(np.float64)
        values = self.tokens(reading, numbers=True) if whole(exact, 0, 1) else None
        return NumberWeights(centre, scale, polynomial, missing, edges, steps, values, whole(dropped, 0, 52))

    def tokens(self, reading: FeatureConfig, numbers: bool = False) -> TokenWeights:
        distinct, normalised = (bool(whole(flag, 0, 1)) for flag in self.array(np.uint8, 2).tolist())
        missing = self.weights()
        require(len(missing) in (0, self._classes), "an array has the wrong length")
        words, pairs, subwords = self.spellings(), self.pairs(), self.spellings()
        require(reading.pairs or not len(pairs), "a column has pairs that it does not read")
        require(reading.subwords or not subwords, "a column has subwords that it does not read")
        require(reading.buckets or (pairs < (len(words) + 1) ** 2).all(), "a pair is of no words")
        if numbers:
            require(all(len(word) == 8 for word in words), "a number is not spelled as one")
            bounded(np.frombuffer(b"".join(words), np.float64), limits.NUMBER)
        rows = tuple(self.rows(len(features)) for features in (words, pairs, subwords))
        kept = Kept(reading, words, pairs, subwords, rows)
        for keys in map(kept.keys, range(len(FAMILIES))):
            require((keys[1:] > keys[:-1]).all(), "two features share a key")
        centred, cache = not self._schema.multilabel, cache_share(self._schema)
        empty = missing if len(missing) else None
        return TokenWeights(reading, kept, kept, self._classes, centred, cache, distinct, normalised, empty)

    def spellings(self) -> list[bytes]:
        shared = self.array(np.uint8)
        ends = np.cumsum(self.array(np.uint32, len(shared)), dtype=np.int64).tolist()
        rests = self.array(np.uint8, ends[-1] if ends else 0).tobytes()
        spellings, before = [], b""
        for size, (start, end) in zip(shared.tolist(), pairwise([0, *ends]), strict=True):
            spelling = before[:size] + rests[start:end]
            if size > len(before) or spelling <= before:
                raise ValueError("the spellings are out of order")
            spellings.append(before := spelling)
        return spellings

    def pairs(self) -> Keys:
        pairs: Keys = np.cumsum(self.array(np.uint64))
        require((pairs[1:] > pairs[:-1]).all(), "the pairs are out of order")
        return pairs

    def rows(self, count: int) -> SparseRows:
        if not count:
            return SparseRows.of(np.broadcast_to(np.float32(0), self._classes), [])
        base = bounded(self.array(np.float32, self._classes))
        sizes = self.array(np.uint32, count).astype(np.int64)
        labels = self.array(np.uint32, int(sizes.sum())).astype(np.int64)
        require((labels < self._classes).all(), "a weight belongs to no class")
        cells = np.repeat(np.arange(count), sizes) * self._classes + labels
        require((cells[1:] > cells[:-1]).all(), "a feature's classes are out of order")
        return SparseRows(base, sizes, labels, self.halves(len(labels)))
