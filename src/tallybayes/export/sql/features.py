"""The second half of a query: from cleaned values to numbered features, and their weights.

All keys are looked up by one join, and all weights by another, so the number of joins does not grow with the
model. SQLite allows only 64.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.export.sql.dialects import Dialect, write_float, write_union
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.number.counts import coarse_range, from_tokens, to_tokens
from tallybayes.kinds.number.ranges import Range
from tallybayes.kinds.number.weights import MAX_Z, NumberWeights

# PostgreSQL raises an error if a product overflows or underflows. Within these bounds none does.
_MIN_Z = 1e-50
_MIN_WEIGHT = 1e-150
_MAX_WEIGHT = 1e280
_ANY_NUMBER = 1e300


@dataclass
class Features:
    """The model's features, numbered from the bias, which is 0."""

    dialect: Dialect
    weights: list[Floats]
    """For each feature, its weight for each class."""
    key_selects: list[str] = field(default_factory=lambda: ["SELECT id, col, cell FROM tb_categories"])
    """SELECTs of (id, col, key), which between them give each row a key for each `add_lookup`."""
    more_tables: str = ""
    more_selects: str = ""
    """Each adds rows of (id, feature, amount) from `more_tables`. Those do not count as known or present."""
    _lookups: list[tuple[int, int]] = field(default_factory=list)
    _keys: list[tuple[int, str, int]] = field(default_factory=list)
    _numbers: list[tuple[int, int, int, float, float, float, float, float, float]] = field(
        default_factory=list
    )
    _ranges: list[str] = field(default_factory=list)

    def add_lookup(self, col: int, weights_by_key: Mapping[str, Floats], missing: Floats) -> None:
        """Add the weights of a row's key. The key '' is missing, and one that is not listed adds nothing."""
        self._lookups.append((col, self.add([missing])))
        self._keys += [(col, key, self.add([weights_by_key[key]])) for key in sorted(weights_by_key)]

    def add_number(self, col: int, weights: NumberWeights, sure_range: Range | None) -> None:
        """Apart from its terms in z and z², what a number adds is constant between cuts."""
        cuts = weights.edges
        if (exact := weights.exact) is not None:
            values = from_tokens(exact.vocabulary.spellings(WORDS, exact.vocabulary.keys(WORDS)))
            lows, highs = coarse_range(values, weights.dropped_bits)
            cuts = np.unique(np.concatenate([cuts, lows, np.nextafter(highs, np.inf)]))
        starts = np.append(-np.inf, cuts)
        rows = weights.polynomial[0] + weights.steps[weights.find_bins(starts)]
        if exact is not None:
            rows += exact.score(to_tokens(starts, weights.dropped_bits)).by_class
        distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
        missing, linear = self.add([weights.missing]), self.add(weights.polynomial[1:])
        centre, scale = float(weights.centre), float(weights.scale)
        low, high = sure_range or (-_ANY_NUMBER, _ANY_NUMBER)
        self._numbers.append((col, missing, linear, centre, scale, _MIN_Z * scale, MAX_Z * scale, low, high))
        by_range = (self.add(distinct) + inverse.ravel()).tolist()
        search = self.dialect.write_search("x", cuts.tolist(), by_range)
        self._ranges.append(f"      WHEN {col} THEN {search}")

    def write_fields(self) -> dict[str, str]:
        """Return the fields of `scores.sql` that describe the features."""
        write_values = self.dialect.write_values
        return {
            "key_selects": write_union(self.key_selects),
            "more_tables": self.more_tables,
            "more_selects": self.more_selects,
            "lookups": write_values(self._lookups or [(-1, 0)]),
            "keys": write_values(self._keys or [(-1, "", 0)]),
            "numbers": write_values(self._numbers or [(-1, 0, 0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0)]),
            "ranges": "\n".join(self._ranges) or "      WHEN -1 THEN 0",
            "farthest": write_float(MAX_Z),
            "weights": write_values(self._iterate_weights()),
        }

    def add(self, rows: Iterable[Floats]) -> int:
        """Add a feature for each row of weights, and return the number of the first."""
        first = len(self.weights)
        self.weights.extend(rows)
        return first

    def _iterate_weights(self) -> Iterator[tuple[int, int, float]]:
        """Yield (feature, class, weight). The bias has every class, so that each class gets a score."""
        for feature, row in enumerate(self.weights):
            for class_index, weight in enumerate(row.tolist()):
                if abs(weight) >= _MIN_WEIGHT:
                    yield feature, class_index, min(max(weight, -_MAX_WEIGHT), _MAX_WEIGHT)
                elif not feature:
                    yield feature, class_index, 0.0
