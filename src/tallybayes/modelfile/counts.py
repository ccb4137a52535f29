"""A column's counts in a model file."""

from typing import Any

import numpy as np

from tallybayes._native import SUM_POINT, CountTable
from tallybayes._util import limits
from tallybayes.counts import HISTOGRAM_VALUES, Counts, NumberCounts, TokenCounts, as_tokens
from tallybayes.features.schema import FAMILIES, SUBWORDS, WORDS, Column, Schema
from tallybayes.modelfile.checks import bounded, require, whole
from tallybayes.modelfile.container import Packer, Unpacker


def pack(counts: Counts, column: Column, schema: Schema, packer: Packer) -> dict[str, Any]:
    def table(counted: CountTable) -> list[list[int]]:
        return [packer.add(array) for array in counted.arrays()]

    if isinstance(counts, TokenCounts):
        return {FAMILIES[family]: table(counts.table(family)) for family in _families(column, schema)}
    return {
        "histogram": table(counts.histogram),
        "dropped": counts.dropped,
        "sums": [_spelled(total) for total in counts.sums],
        "squares": [_spelled(total) for total in counts.squares],
    }


def unpack(entry: Any, column: Column, schema: Schema, slots: int, file: Unpacker) -> Counts:
    def table(name: str) -> CountTable:
        keys, records = entry[name]
        return CountTable.from_arrays(file.array(keys, np.uint64), file.array(records, np.uint8), slots)

    if column.kind != "number":
        tables = {family: table(FAMILIES[family]) for family in _families(column, schema)}
        subwords = tables.pop(SUBWORDS, None)
        return TokenCounts(tuple(tables.values()), subwords)
    sums, squares = (tuple(map(_read, entry[name])) for name in ("sums", "squares"))
    counts = NumberCounts(table("histogram"), whole(entry["dropped"], 0, 52), sums, squares)
    keys = counts.histogram.arrays()[0]
    require(len(keys) <= HISTOGRAM_VALUES, "a histogram is too long")
    require((counts.histogram.spellings(keys).sizes() == 8).all(), "a histogram holds what is not a number")
    values = bounded(counts.values, limits.NUMBER)
    require(
        (as_tokens(values, counts.dropped).keys() == keys).all(), "a histogram's keys are not its values'"
    )
    require(len(sums) == len(squares) == slots and counts.is_sound(), "no numbers have a column's sums")
    return counts


def _families(column: Column, schema: Schema) -> list[int]:
    return sorted({WORDS, *schema.used(column)})


def _spelled(total: int) -> list[Any]:
    """An exact sum as [hexadecimal m, e], which stands for m × 2^e."""
    zeros = (total & -total).bit_length() - 1 if total else SUM_POINT
    return [f"{total >> zeros:x}", zeros - SUM_POINT]


def _read(spelled: Any) -> int:
    digits, exponent = spelled
    require(len(digits) < SUM_POINT, "a sum is too long")
    return int(digits, 16) << (whole(exponent, -SUM_POINT, SUM_POINT) + SUM_POINT)
