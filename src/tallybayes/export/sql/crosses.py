"""The part of a query that finds each row's cell in each cross, and that cell's feature."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError
from tallybayes.export.iterate import iterate_weights
from tallybayes.export.sql.dialects import Dialect, ExactFloat, write_float
from tallybayes.export.sql.features import Features
from tallybayes.export.sql.templates import fill_templates
from tallybayes.kinds.crosses.binning import NumberBinning
from tallybayes.kinds.crosses.cells import DIGITS, Crosses
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.interfaces import WORDS

_FEATURE_SELECT = """
  UNION ALL
  SELECT r.id, k.feature, 1e0 FROM tb_row_cells AS r JOIN tb_known_cells AS k ON k.cell = r.cell"""
_BASE = len(DIGITS)
_FIRST_PLACE = _BASE**2  # The two digits below it hold the cross's index.
_MISSING = 1e200  # It stands for a missing number, and is above any that is present.
_OPEN_END = 1e300
_DECIMALS = 9  # The model itself rounds its weights to float32, which is coarser.


def add_crosses(features: Features, weights: CrossWeights, cols: Mapping[str, int]) -> None:
    """Add the cells' features, and the tables that find them. `cols` has each column's `col`, by name."""
    cells: list[tuple[int, int]] = []
    feature_by_row: dict[bytes, int] = {}  # Many cells have the same weights, and those share a feature.
    for word, row in _iterate_cells(weights):
        if (feature := feature_by_row.get(row.tobytes())) is None:
            feature = feature_by_row[row.tobytes()] = features.add([row])
        if not word.isalnum():
            raise TallyError("the model is damaged: a cell of its crosses has no name; train it again")
        cells.append((int(word[:1:-1] + word[:2], _BASE), feature))
    fields = _describe_crosses(features.dialect, weights.crosses, cols)
    fields["cells"] = features.dialect.write_values(sorted(cells) or [(-1, 0)])
    features.more_tables += fill_templates("crosses.sql", fields=fields)
    features.more_selects += _FEATURE_SELECT


def _iterate_cells(weights: CrossWeights) -> Iterator[tuple[bytes, Floats]]:
    """Yield each cell's word and weights.

    Where classes compete, a cell's weights may be shifted together. The classes that never saw it have one
    weight, which is usually the median. So that is made 0, which the query need not list.
    """
    words = weights.words
    for keys, rows in iterate_weights(words, WORDS):
        if words.centred:
            rows = rows - np.sort(rows, axis=1)[:, (words.n_classes - 1) // 2, None]
        spellings = words.vocabulary.spellings(WORDS, keys).to_bytes()
        yield from zip(spellings, rows.round(_DECIMALS) + 0.0, strict=True)


def _describe_crosses(dialect: Dialect, crosses: Crosses, cols: Mapping[str, int]) -> dict[str, str]:
    binnings: list[tuple[int, int, int]] = []
    values: list[tuple[int, str, int]] = []
    ranges: list[tuple[int, int, float, float, int]] = []
    for index, binning in enumerate(crosses.binnings):
        col = cols[binning.source]
        if isinstance(binning, NumberBinning):
            ends = pairwise(map(ExactFloat, (-_OPEN_END, *binning.edges, _MISSING / 10, _OPEN_END)))
            ranges += [(index, col, low, high, bin_) for bin_, (low, high) in enumerate(ends)]
        else:
            binnings.append((index, col, binning.n_bins - 1))
            values += [(index, value, bin_) for bin_, group in enumerate(binning.groups) for value in group]
    return {
        "binnings": dialect.write_values(binnings or [(-1, -1, 0)]),
        "missing": write_float(_MISSING),
        "values": dialect.write_values(values or [(-1, "", 0)]),
        "ranges": dialect.write_values(ranges or [(-1, -1, 0.0, 0.0, 0)]),
        "members": dialect.write_values(
            (binning, index, _FIRST_PLACE * _BASE**position)
            for index, cross in enumerate(crosses.members)
            for position, binning in enumerate(cross)
        ),
    }
