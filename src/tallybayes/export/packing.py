"""A family's weights in few bytes, by a scheme that knows no rule's formula.

Features with equal weights share a record. The classes that never saw a feature tend to have weights on one
line, `level + slope × pattern[class]`, so a record holds that line and only the weights that are off it.
Where that saves nothing, it holds every weight. `Table` in scorer.js reads the result.
"""

from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.export import features
from tallybayes.weights.scoring import TokenWeights

TOLERANCE = 2.0**-28  # How near to the line is on it. The model itself rounds weights to float32, by more.
_TRIES = 12
_PIVOTS = 6
_SAMPLE_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class Packed:
    """All numbers are little-endian, and integers take the fewest bytes that hold their largest value."""

    keys: bytes
    """Ascending, of eight bytes each."""
    starts: bytes
    """For each key, where its record starts."""
    records: bytes
    """Each is a count. If that is the number of classes, a float32 for each class follows. If not, the level
    and the slope follow as float64, and then so many of (class, float32)."""
    pattern: Floats


def pack(weights: TokenWeights, family: int) -> Packed:
    pattern = _pattern(_sample(weights, family))
    keys, records = bytearray(), bytearray()
    starts: list[int] = []
    seen: dict[bytes, int] = {}
    for known, rows in features.parts(weights, family):
        names = [blake2b(row.data, digest_size=16).digest() for row in rows.astype("<f4", order="C")]
        fresh = {name: at for at, name in enumerate(names) if name not in seen}
        for name, record in zip(fresh, _records(rows[list(fresh.values())], pattern), strict=True):
            seen[name] = len(records)
            records += record
        keys += known.astype("<u8").tobytes()
        starts += [seen[name] for name in names]
    return Packed(bytes(keys), _narrow(np.array(starts), len(records)).tobytes(), bytes(records), pattern)


def _records(rows: Floats, pattern: Floats) -> list[bytes]:
    classes = len(pattern)
    lines, off = _fitted(rows, pattern)
    singles, counts = rows.astype("<f4", order="C"), off.sum(axis=1)
    cells = np.hstack([_narrow(np.nonzero(off)[1], classes), singles[off][:, None].view(np.uint8)])
    heads = np.hstack([_narrow(counts, classes), lines.astype("<f8").view(np.uint8)])
    full = classes.to_bytes(cells.shape[1] - 4, "little")
    ends = pairwise([0, *np.cumsum(counts).tolist()])
    return [
        min(full + row.tobytes(), head.tobytes() + cells[start:end].tobytes(), key=len)
        for row, head, (start, end) in zip(singles, heads, ends, strict=True)
    ]


def _narrow(numbers: Ints, most: int) -> Ints:
    """A row of bytes for each number."""
    return numbers.astype("<u8")[:, None].view(np.uint8)[:, : (most.bit_length() + 7) // 8]  # type: ignore[return-value]


def _fitted(rows: Floats, pattern: Floats) -> tuple[Floats, Flags]:
    """Each row's (level, slope), and which weights are off that line. Lines through two classes are tried."""
    lines, off = np.zeros((len(rows), 2)), abs(rows) > TOLERANCE
    order = np.random.default_rng(0).permutation(len(pattern))
    for one, other in order[np.arange(2 * min(_TRIES, len(order))) % len(order)].reshape(-1, 2):
        # A line through most of a row's weights cannot be bettered.
        open_rows = np.flatnonzero(2 * off.sum(axis=1) >= len(pattern))
        some, rise = rows[open_rows], pattern[one] - pattern[other]
        slope = (some[:, one] - some[:, other]) / (rise if abs(rise) > TOLERANCE else np.inf)
        level = some[:, one] - slope * pattern[one]
        missed = abs(level[:, None] + slope[:, None] * pattern - some) > TOLERANCE
        better = missed.sum(axis=1) < off[open_rows].sum(axis=1)
        lines[open_rows[better]] = np.column_stack([level, slope])[better]
        off[open_rows[better]] = missed[better]
    return lines, off


def _sample(weights: TokenWeights, family: int) -> Floats:
    keys = weights.vocabulary.keys(family)  # They are hashes, so the first are as good as any.
    return features.own_weights(weights, family, keys[: max(_SAMPLE_CELLS // weights.classes, 32)])[1]


def _pattern(rows: Floats) -> Floats:
    """The pattern that leaves the fewest weights off the lines.

    Most features are rare, so almost any row is the pattern but for a few classes. The other rows, scaled to
    match it, outvote it there.
    """
    candidates = [np.zeros(rows.shape[1])]
    for pivot in rows[:_PIVOTS]:
        lines, off = _fitted(rows, pivot)
        voters = (2 * off.sum(axis=1) < len(pivot)) & (abs(lines[:, 1]) > TOLERANCE)
        if voters.any():
            candidates.append(np.median((rows[voters] - lines[voters, :1]) / lines[voters, 1:], axis=0))
    return min(candidates, key=lambda pattern: int(_fitted(rows, pattern)[1].sum()))
