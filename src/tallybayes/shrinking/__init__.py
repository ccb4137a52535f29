"""Making a model fit a size: keep the features that matter, round their weights, and drop the counts."""

import math
from dataclasses import replace

import numpy as np

from tallybayes import modelfile
from tallybayes.decisions import ANY_WORD
from tallybayes.errors import TallyError
from tallybayes.model import Model, Shrunk
from tallybayes.shrinking.columns import Numbers, Tokens, shrinkable

_FULL = 0.98  # A file that fills this share of the size ends the search.
_TRIES = 30
_FEATURE_BYTES = 5  # Roughly what a kept feature takes. It only says where the search starts.


def shrink(model: Model, size: int) -> Model:
    """The model at the finest tolerance found at which its file has at most `size` bytes."""
    tally = model.tally("shrink") if isinstance(model.body, Shrunk) else model.body
    columns = [shrinkable(*pair, tally) for pair in zip(model.scoring.columns, tally.columns, strict=True)]
    best, least = _shrunk(model, columns, math.inf)
    if least > size:
        raise TallyError(
            f"cannot shrink the model to {size:,} bytes: with no words or values at all, it takes "
            f"{least:,}; ask for a larger size"
        )
    # The search is by secants, in logarithms of the tolerance and of the room that the features take.
    finest = math.log(min(column.finest for column in columns))
    limits = np.sort(np.concatenate([[0.0], *(column.limits for column in columns)]))
    level = max(math.log(limits[-min(size // _FEATURE_BYTES + 1, len(limits))] + 1e-300), finest)
    target = math.log(max((size - least) * (1 + _FULL) / 2, 1))
    too_fine, fits, slope, last = finest - 1e-9, math.inf, -1.0, None
    for _ in range(_TRIES):
        found, taken = _shrunk(model, columns, math.exp(level))
        if taken > size:
            too_fine = level
        else:
            best, fits = found, level
        if _FULL * size <= taken <= size or fits - too_fine < 0.005:
            break
        room = math.log(max(taken - least, 1))
        if last is not None and level != last[0]:
            slope = min((room - last[1]) / (level - last[0]), -0.01)
        last = level, room
        level = max(level + min(max((target - room) / slope, -4), 4), finest)
        if not too_fine < level < fits:
            level = (too_fine + fits) / 2 if fits < math.inf else too_fine + 1
    return best


def _shrunk(model: Model, columns: list[Tokens | Numbers], tolerance: float) -> tuple[Model, int]:
    """The model at this tolerance, and the size of its file. The old estimate does not hold for it."""
    weights, known = zip(*(column.at(tolerance) for column in columns), strict=True)
    # Fewer of any row's words are known now, so `sure` asks for as many fewer.
    asked, whole = model.policy.familiarity, sum(column.known for column in columns)
    familiarity = max(round(asked * sum(known) / whole, 3), ANY_WORD) if whole else asked
    policy = replace(model.policy, familiarity=min(familiarity, asked))
    body = Shrunk(model.schema, model.classes, model.body.rows, replace(model.scoring, columns=weights))
    shrunk = Model(body, model.settings, None, policy)
    return shrunk, sum(map(len, modelfile.pieces(shrunk)))
