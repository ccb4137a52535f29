"""A slow reader of model files that knows only docs/internals/format.md."""

import json
import math
import struct
import zlib
from bisect import bisect_right
from datetime import datetime
from fractions import Fraction
from io import BytesIO
from itertools import accumulate

import naive
import numpy as np

DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def opened(data):
    """The header, and the bytes of the arrays."""
    magic, version, checksum, size, header_size = struct.unpack_from("<8sIIQQ", data)
    assert (magic, checksum, size) == (b"\x89TALLY\r\n", zlib.crc32(data[16:]), len(data))
    assert version in (1, 2)
    assert header_size % 8 == size % 8 == 0
    return json.loads(data[32 : 32 + header_size].decode("ascii")), data[32 + header_size :]


def array(arrays, place, dtype):
    return np.frombuffer(arrays[place[0] : place[0] + place[1]], dtype)


def exact_sum(digits, exponent):
    return int(digits, 16) * Fraction(2) ** exponent


def table(arrays, places):
    """key → (spelling, {slot: (rows, occurrences)})"""
    found, records = {}, BytesIO(array(arrays, places[1], "u1"))
    for key in array(arrays, places[0], "<u8").tolist():
        spelling, cells = records.read(_varint(records)), records.read(_varint(records))
        found[key] = spelling, dict(_cells(BytesIO(cells), len(cells)))
    assert not records.read()
    return found


def _varint(stream):
    [byte] = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * _varint(stream)


def _cells(stream, size):
    slot = -1
    while stream.tell() < size:
        skipped, form = divmod(_varint(stream), 4)
        slot += skipped + 1
        if form == 3:
            yield slot, struct.unpack("<dd", stream.read(16))
        else:
            rows = _varint(stream) if form else 1
            yield slot, (rows, rows + (_varint(stream) if form == 2 else 0))


def planes(values):
    data = values.tobytes()
    return struct.pack("<I", len(values)) + b"".join(
        data[at :: values.itemsize] for at in range(values.itemsize)
    )


def read_cells(columns, row):
    """A row's value in each column of the schema. That of the crosses is a list of words."""
    cells = {}
    for column in columns:
        if column["kind"] == "date":
            moment = row[column["source"]] and datetime.fromisoformat(row[column["source"]])
            form = {"weekday": "{:%A}", "month": "{:%B}", "hour": "{.hour}"}[column["part"]]
            cells[column["name"]] = moment and form.format(moment)
        elif column["kind"] != "crosses":
            cells[column["name"]] = row[column["name"]]
    for column in columns:
        if column["kind"] == "crosses":
            bins = [DIGITS[_find_bin(binning, cells[binning["column"]])] for binning in column["binnings"]]
            cells[column["name"]] = [
                DIGITS[index // 36] + DIGITS[index % 36] + "".join(bins[at] for at in cross)
                for index, cross in enumerate(column["crosses"])
            ]
    return cells


def _find_bin(binning, value):
    if "edges" in binning:
        return len(binning["edges"]) + 1 if value is None else bisect_right(binning["edges"], value)
    groups = binning["groups"]
    return next((at for at, group in enumerate(groups) if (value or "") in group), len(groups))


class Shrunk:
    """The decompressed block. `arrays` has each of its arrays, in order, with a name."""

    def __init__(self, header, block):
        self.arrays, self._block, self._schema = [], BytesIO(block), header["schema"]
        self._bias = self._array("bias", "<f8")
        self._columns = {
            column["name"]: self._numbers() if column["kind"] == "number" else self._tokens(column["kind"])
            for column in self._schema["columns"]
        }
        assert not self._block.read()

    def scores(self, row):
        cells = read_cells(self._schema["columns"], row)
        return self._bias + sum(score(cells[name]) for name, score in self._columns.items())

    def _array(self, name, dtype):
        [count] = struct.unpack("<I", self._block.read(4))
        data = self._block.read(count * np.dtype(dtype).itemsize)
        values = np.frombuffer(bytearray(b"".join(data[at::count] for at in range(count))), dtype)
        self.arrays.append((name, values))
        return values

    def _spellings(self, family):
        shared, lengths = self._array(f"{family} shared", "u1"), self._array(f"{family} lengths", "<u4")
        rests, found = BytesIO(self._array(f"{family} rests", "u1")), [b""]
        for size, length in zip(shared, lengths, strict=True):
            found.append(found[-1][:size] + rests.read(length))
        return found[1:]

    def _rows(self, family, features):
        if not features:
            return {}
        base, sizes = self._array(f"{family} base", "<f4"), self._array(f"{family} sizes", "<u4")
        cells = zip(
            self._array(f"{family} classes", "<u4"), self._array(f"{family} weights", "<f2"), strict=True
        )
        rows = {feature: base.astype(float) for feature in features}
        for feature, size in zip(features, sizes, strict=True):
            for _ in range(size):
                label, weight = next(cells)
                rows[feature][label] += float(weight)
        return rows

    def _tokens(self, kind):
        (distinct, normalised), missing = self._array("flags", "u1"), self._array("missing", "<f8")
        words, pairs = self._spellings("words"), list(accumulate(self._array("pairs", "<u8").tolist()))
        subwords, buckets = self._spellings("subwords"), self._schema["buckets"]
        if not buckets:
            tokens = [None, *words]
            pairs = [tuple(tokens[at] for at in divmod(pair, len(tokens))) for pair in pairs]
        words, pairs, subwords = map(self._rows, ("words", "pairs", "subwords"), (words, pairs, subwords))

        def named(pair):
            return (
                naive.pair_key(*pair, buckets) if buckets else tuple(word and word.encode() for word in pair)
            )

        def score(cell):
            if not cell:
                return missing if len(missing) else 0
            if kind == "crosses":
                return sum(words.get(word.encode(), 0) for word in cell)
            if kind != "text":
                return words.get(cell if kind == "number" else cell.encode(), 0)
            tokens, counted = naive.tokens(cell), set if distinct else list
            total = sum(words.get(word.encode(), 0) for word in counted(tokens))
            total += sum(
                subwords.get(p.encode(), 0) for word in counted(tokens) for p in naive.subwords(word)
            )
            total += sum(pairs.get(pair, 0) for pair in counted(map(named, naive.pairs(tokens))))
            return total / math.sqrt(len(set(tokens))) if normalised else total

        return score

    def _numbers(self):
        (dropped, has_values), (centre, scale) = (
            self._array("flags", "u1"),
            self._array("centre and scale", "<f8"),
        )
        polynomial, missing = self._array("polynomial", "<f8").reshape(3, -1), self._array("missing", "<f8")
        edges, steps = self._array("edges", "<f8"), self._array("steps", "<f2").reshape(-1, len(missing))
        values = self._tokens("number") if has_values else lambda spelling: 0

        def score(x):
            if x is None:
                return missing
            z, bits = (x - centre) / scale, int.from_bytes(struct.pack("<d", x), "little")
            spelling = (bits >> int(dropped) << int(dropped)).to_bytes(8, "little")
            return [1, z, z * z] @ polynomial + steps[bisect_right(edges, x)] + values(spelling)

        return score
