"""Searching for the finest tolerance at which a model's file fits a size."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Real

import numpy as np

from tallybayes import modelfile
from tallybayes.errors import TallyError, quote
from tallybayes.model.decisions import ANY_KNOWN_WORD
from tallybayes.model.model import Model
from tallybayes.modelfile.shrunk import SHRINKABLE_KINDS
from tallybayes.training.shrink.quantise import Quantiser, make_quantiser

_FULL = 0.98  # A file that fills this share of the size ends the search.
_MAX_TRIES = 30
_BYTES_PER_FEATURE = 5  # Roughly what a kept feature takes. It only says where the search starts.
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *((?:[kmg]i?)?)b?")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_size(size: object) -> int:
    """Read a number of bytes, or a text such as `500kB`."""
    if isinstance(size, Real) and not isinstance(size, bool) and 0 <= float(size) < math.inf:
        return int(float(size))
    if not isinstance(size, str) or (found := _SIZE.fullmatch(size.strip().lower())) is None:
        raise TallyError(
            "--size takes bytes, kB, MB, GB, KiB, MiB or GiB, such as 500kB or 1.5MB, "
            f"not {quote(size)} (size in Python)"
        )
    return int(Fraction(found[1]) * _UNITS[found[2]])


def shrink_model(model: Model, size: int) -> Model:
    """Return a model with no counts, whose file has at most `size` bytes."""
    tally = model.require_tally("shrink", allow_refined=True)
    tally.schema.require_kinds(SHRINKABLE_KINDS, "shrink the model")
    columns = [
        make_quantiser(weights, counts, tally.totals)
        for weights, counts in zip(model.scorer.columns, tally.counts, strict=True)
    ]
    best, empty_size = _quantise(model, columns, math.inf)
    if empty_size > size:
        raise TallyError(
            f"cannot shrink the model to {size:,} bytes: with no words or values at all, it takes "
            f"{empty_size:,}; ask for a larger size"
        )

    # The search is by secants. `level` is the logarithm of the tolerance, and `room` that of the bytes that
    # the features take, because the one is nearly linear in the other.
    finest = math.log(min(column.finest_tolerance for column in columns))
    cutoffs = np.sort(np.concatenate([[0.0], *(column.cutoff_tolerances for column in columns)]))
    level = max(math.log(cutoffs[-min(size // _BYTES_PER_FEATURE + 1, len(cutoffs))] + 1e-300), finest)
    target_room = math.log(max((size - empty_size) * (1 + _FULL) / 2, 1))
    too_fine, fits, slope, previous = finest - 1e-9, math.inf, -1.0, None
    for _ in range(_MAX_TRIES):
        candidate, candidate_size = _quantise(model, columns, math.exp(level))
        if candidate_size > size:
            too_fine = level
        else:
            best, fits = candidate, level
        if _FULL * size <= candidate_size <= size or fits - too_fine < 0.005:
            break
        room = math.log(max(candidate_size - empty_size, 1))
        if previous is not None and level != previous[0]:
            slope = min((room - previous[1]) / (level - previous[0]), -0.01)
        previous = level, room
        level = max(level + min(max((target_room - room) / slope, -4), 4), finest)
        if not too_fine < level < fits:  # The secant has left the bracket, so bisect.
            level = (too_fine + fits) / 2 if fits < math.inf else too_fine + 1
    return best


def _quantise(model: Model, columns: Sequence[Quantiser], tolerance: float) -> tuple[Model, int]:
    """Return the model at this tolerance, and the size of its file. The old estimate does not hold for it."""
    weights, known_after = zip(*(column.quantise(tolerance) for column in columns), strict=True)
    # Fewer of any row's words are known now, so `sure` asks for as many fewer.
    fraction, known_before = (
        model.thresholds.min_known_fraction,
        sum(column.expected_known for column in columns),
    )
    if known_before:
        fraction = min(max(round(fraction * sum(known_after) / known_before, 3), ANY_KNOWN_WORD), fraction)
    shrunk = model.freeze(replace(model.scorer, columns=weights))
    shrunk = replace(shrunk, thresholds=replace(shrunk.thresholds, min_known_fraction=fraction))
    return shrunk, modelfile.measure_size(shrunk)
