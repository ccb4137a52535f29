"""Packing a family's weights into few bytes, by a scheme that knows no rule's formula.

Features with equal weights share a record. The classes that never saw a feature tend to have weights on one
line, `level + slope × pattern[class]`, so a record holds that line and only the weights that are off it.
Where that saves nothing, it holds every weight. `Table` in scorer.js reads the result.
"""

from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.export.iterate import iterate_weights, make_own_weights
from tallybayes.kinds.tokens.weights import TokenWeights

TOLERANCE = 2.0**-28
"""A weight this near to the line is on it. The model itself rounds weights to float32, by more than this."""

_LINES_TRIED = 12
_PATTERNS_TRIED = 6
_SAMPLE_WEIGHTS = 2**15


@dataclass(frozen=True, eq=False)
class PackedFamily:
    """All numbers are little-endian, and integers take the fewest bytes that hold their largest value."""

    keys: bytes
    """In ascending order, of eight bytes each."""
    starts: bytes
    """For each key, where its record starts."""
    records: bytes
    """Each starts with a count. If that is the number of classes, a float32 for each class follows. If not,
    the level and the slope follow as float64, and then that many pairs of a class and a float32."""
    pattern: Floats


def pack_family(weights: TokenWeights, family: int) -> PackedFamily:
    pattern = _find_pattern(_sample_rows(weights, family))
    all_keys, records = bytearray(), bytearray()
    starts: list[int] = []
    start_by_hash: dict[bytes, int] = {}
    for keys, rows in iterate_weights(weights, family):
        hashes = [blake2b(row.data, digest_size=16).digest() for row in rows.astype("<f4", order="C")]
        new_rows = {row_hash: index for index, row_hash in enumerate(hashes) if row_hash not in start_by_hash}
        for row_hash, record in zip(
            new_rows, _make_records(rows[list(new_rows.values())], pattern), strict=True
        ):
            start_by_hash[row_hash] = len(records)
            records += record
        all_keys += keys.astype("<u8").tobytes()
        starts += [start_by_hash[row_hash] for row_hash in hashes]
    narrow_starts = _to_narrow_bytes(np.array(starts), len(records)).tobytes()
    return PackedFamily(bytes(all_keys), narrow_starts, bytes(records), pattern)


def _make_records(rows: Floats, pattern: Floats) -> list[bytes]:
    """Write each row in whichever of the two forms is shorter."""
    n_classes = len(pattern)
    lines, is_off = _fit_lines(rows, pattern)
    as_float32, n_off = rows.astype("<f4", order="C"), is_off.sum(axis=1)
    off_classes = _to_narrow_bytes(np.nonzero(is_off)[1], n_classes)
    entries = np.hstack([off_classes, as_float32[is_off][:, None].view(np.uint8)])
    sparse_heads = np.hstack([_to_narrow_bytes(n_off, n_classes), lines.astype("<f8").view(np.uint8)])
    dense_head = n_classes.to_bytes(off_classes.shape[1], "little")
    spans = pairwise([0, *np.cumsum(n_off).tolist()])
    return [
        min(dense_head + row.tobytes(), head.tobytes() + entries[start:end].tobytes(), key=len)
        for row, head, (start, end) in zip(as_float32, sparse_heads, spans, strict=True)
    ]


def _to_narrow_bytes(numbers: Ints, largest: int) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """Return a row of bytes for each number, as few as `largest` needs."""
    return numbers.astype("<u8")[:, None].view(np.uint8)[:, : (largest.bit_length() + 7) // 8]


def _fit_lines(rows: Floats, pattern: Floats) -> tuple[Floats, Flags]:
    """Return each row's level and slope and which weights are off it, trying lines through two classes."""
    lines, is_off = np.zeros((len(rows), 2)), abs(rows) > TOLERANCE
    order = np.random.default_rng(0).permutation(len(pattern))
    for one, other in order[np.arange(2 * min(_LINES_TRIED, len(order))) % len(order)].reshape(-1, 2):
        # A line through most of a row's weights cannot be bettered.
        unsettled = np.flatnonzero(2 * is_off.sum(axis=1) >= len(pattern))
        some, rise = rows[unsettled], pattern[one] - pattern[other]
        slope = (some[:, one] - some[:, other]) / (rise if abs(rise) > TOLERANCE else np.inf)
        level = some[:, one] - slope * pattern[one]
        missed = abs(level[:, None] + slope[:, None] * pattern - some) > TOLERANCE
        is_better = missed.sum(axis=1) < is_off[unsettled].sum(axis=1)
        lines[unsettled[is_better]] = np.column_stack([level, slope])[is_better]
        is_off[unsettled[is_better]] = missed[is_better]
    return lines, is_off


def _sample_rows(weights: TokenWeights, family: int) -> Floats:
    keys = weights.vocabulary.keys(family)  # They are hashes, so the first are as good as any.
    return make_own_weights(weights, family, keys[: max(_SAMPLE_WEIGHTS // weights.n_classes, 32)])[1]


def _find_pattern(rows: Floats) -> Floats:
    """Return the pattern that leaves the fewest weights off the lines.

    Most features are rare, so almost any row is the pattern except in a few classes. The other rows, scaled
    to match it, outvote it there.
    """
    candidates = [np.zeros(rows.shape[1])]
    for pivot in rows[:_PATTERNS_TRIED]:
        lines, is_off = _fit_lines(rows, pivot)
        voters = (2 * is_off.sum(axis=1) < len(pivot)) & (abs(lines[:, 1]) > TOLERANCE)
        if voters.any():
            candidates.append(np.median((rows[voters] - lines[voters, :1]) / lines[voters, 1:], axis=0))
    return min(candidates, key=lambda pattern: int(_fit_lines(rows, pattern)[1].sum()))
