"""A model of categories and numbers as one query, in the SQL that SQLite and DuckDB share.

The query turns each row into numbered features, joins those to their weights, and sums. Its fixed parts are
the templates beside this file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template

import numpy as np

from tallybayes._util import limits
from tallybayes._util.atomic import replace_file
from tallybayes._util.typing import Floats, Label
from tallybayes.errors import TallyError, quote, quote_all
from tallybayes.io.numbers import MISSING
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.number.counts import coarse_range, from_tokens, to_tokens
from tallybayes.kinds.number.weights import MAX_Z, NumberWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.decisions import NEVER_SURE
from tallybayes.model.model import Model

DEFAULT_TABLE = "data"

_MAX_BRANCHES = 24  # Of one CASE. SQLite's parser allows little nesting, and a flat CASE would be slow.
_MAX_UNION = 400  # SQLite allows 500 terms in one compound SELECT.
_TRY_JS = 'export --to js ("js" in Python)'


def write_query(model: Model, path: str, table: str) -> None:
    query = make_query(model, table)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in set(query)):
        raise TallyError(f"a name, value or label holds a character that SQL cannot spell; {_TRY_JS}")
    with replace_file(path) as file:
        file.write(query.encode())


def make_from_clause(table: str) -> str:
    """Name the user's table. A dot separates a schema from a table."""
    if not all(table.split(".")) or table.lower().startswith("tb_"):
        raise TallyError(
            f"--table takes NAME or SCHEMA.NAME, not starting with tb_, and not {quote(table)} "
            "(table= in Python)"
        )
    return "FROM " + ".".join(map(quote_identifier, table.split(".")))


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def make_query(model: Model, table: str) -> str:
    _check_columns(model)
    scorer, thresholds = model.scorer, model.thresholds
    features = _Features([scorer.bias])
    for index, (column, weights) in enumerate(zip(model.schema.columns, scorer.columns, strict=True)):
        if isinstance(weights, NumberWeights):
            features.add_number(index, column.name, weights)
        else:
            assert isinstance(weights, TokenWeights)
            features.add_category(index, column.name, weights)
    cutoffs = np.zeros(len(model.classes)) if model.cutoffs is None else model.cutoffs
    templates = "scores.sql", "several_labels.sql" if model.schema.multilabel else "one_label.sql"
    return Template(
        "".join(files(__name__).joinpath(name).read_text("ascii") for name in templates)
    ).substitute(
        source=make_from_clause(table),
        cells=_to_union(features.selects),
        blanks=_to_literal(" \t\r\n\v\f"),
        missing=", ".join(map(_to_literal, sorted(MISSING))),
        largest=_to_literal(limits.NUMBER),
        farthest=_to_literal(MAX_Z),
        classes=_to_values(zip(range(len(cutoffs)), model.classes, cutoffs.tolist(), strict=True)),
        columns=_to_values(features.columns),
        categories=_to_values(features.categories or [(-1, "", 0)]),
        ranges="\n".join(features.ranges) or "      WHEN -1 THEN 0",
        weights=_to_values(
            (feature, class_index, weight)
            for feature, row in enumerate(features.weights)
            for class_index, weight in enumerate(row.tolist())
            if weight or not feature
        ),
        sharpness=_to_literal(float(scorer.inverse_temperature)),
        familiarity=_to_literal(float(thresholds.min_known_fraction)),
        threshold=_to_literal(
            -NEVER_SURE if thresholds.min_confidence is None else float(thresholds.min_confidence)
        ),
        at_least_one=_to_literal(thresholds.at_least_one),
    )


def _check_columns(model: Model) -> None:
    if texts := [column.name for column in model.schema.columns if column.is_text]:
        raise TallyError(
            f"SQL cannot split text into words, and the model reads {quote_all(texts)} as text; "
            "export --to js, or train with --ignore for those columns (ignore= in Python)"
        )
    by_folded_name: dict[bytes, str] = {}
    for name in model.schema.inputs:
        if (other := by_folded_name.setdefault(name.encode(errors="replace").lower(), name)) != name:
            raise TallyError(f"SQL cannot tell the columns {quote_all([other, name])} apart; {_TRY_JS}")


@dataclass
class _Features:
    """The model's features, numbered from the bias, which is 0."""

    weights: list[Floats]
    """For each feature, its weight for each class."""
    selects: list[str] = field(default_factory=list)
    """For each column, the SELECT of its cells."""
    columns: list[tuple[int, int, int, float, float]] = field(default_factory=list)
    """(column, its feature when missing, its feature for z, centre, scale). That for z² is the next."""
    categories: list[tuple[int, str, int]] = field(default_factory=list)
    """(column, value, feature)."""
    ranges: list[str] = field(default_factory=list)
    """For each number column, the branch that finds the feature of the range that x is in."""

    def add_category(self, index: int, name: str, weights: TokenWeights) -> None:
        values = weights.vocabulary.spellings(WORDS, weights.vocabulary.keys(WORDS))
        if not values.sizes().all():
            raise TallyError(f"the model has lost the spellings of {quote(name)}; {_TRY_JS}")
        missing = self._add([np.zeros(weights.n_classes) if weights.missing is None else weights.missing])
        self.columns.append((index, missing, -1, 0.0, 1.0))
        strings = [value.decode(errors="surrogateescape") for value in values.to_bytes()]
        for string, row in sorted(zip(strings, weights.score(values).by_class, strict=True)):
            self.categories.append((index, string, self._add([row])))

        cell = f"t.{quote_identifier(name)}"
        text = f"CAST({cell} AS TEXT)"
        if set(strings) <= {"true", "false"}:  # SQLite holds true and false as 1 and 0.
            as_words = "WHEN 'integer1' THEN 'true' WHEN 'integer0' THEN 'false'"
            text = f"CASE typeof({cell}) || {text} {as_words} ELSE {text} END"
        self.selects.append(f"SELECT tb_row, {index}, FALSE, {text}, CAST(NULL AS DOUBLE) FROM tb_rows AS t")

    def add_number(self, index: int, name: str, weights: NumberWeights) -> None:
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
        missing, linear = self._add([weights.missing]), self._add(weights.polynomial[1:])
        self.columns.append((index, missing, linear, float(weights.centre), float(weights.scale)))
        by_range = (self._add(distinct) + inverse.ravel()).tolist()
        self.ranges.append(f"      WHEN {index} THEN {_to_search(cuts.tolist(), by_range, ' ' * 8)}")

        # The cell is read as text, and as a number too where its type would lose digits as text.
        cell = f"t.{quote_identifier(name)}"
        typed = f"CASE WHEN typeof({cell}) IN ('real', 'FLOAT', 'BOOLEAN') THEN CAST({cell} AS DOUBLE) END"
        self.selects.append(f"SELECT tb_row, {index}, TRUE, CAST({cell} AS TEXT), {typed} FROM tb_rows AS t")

    def _add(self, rows: Iterable[Floats]) -> int:
        """Add a feature for each row of weights, and return the number of the first."""
        first = len(self.weights)
        self.weights.extend(rows)
        return first


def _to_union(selects: Sequence[str]) -> str:
    if len(selects) > _MAX_UNION:
        groups = [selects[start : start + _MAX_UNION] for start in range(0, len(selects), _MAX_UNION)]
        selects = [f"SELECT * FROM ({_to_union(group)}) AS part" for group in groups]
    return "\n  UNION ALL ".join(selects)


def _to_search(cuts: list[float], results: list[int], indent: str) -> str:
    """Write an expression that is `results[i]` where x is in [cuts[i − 1], cuts[i])."""
    if not cuts:
        return str(results[0])
    step = -(-len(results) // _MAX_BRANCHES)
    gap = " " if step == 1 else "\n" + indent
    text = "CASE"
    for start in range(0, len(results), step):
        end = start + step
        inner = _to_search(cuts[start : end - 1], results[start:end], indent + "  ")
        branch = f"WHEN {_to_less_than(cuts[end - 1])} THEN" if end < len(results) else "ELSE"
        text += f"{gap}{branch} {inner}"
    return text + " END"


def _to_less_than(cut: float) -> str:
    """Write `x < cut`, or `x <=` the float before it if that is shorter."""

    def write_exactly(x: float) -> str:  # SQLite can misread the shortest digits of a float by one bit.
        return _to_literal(x) if abs(x) < 1e9 and x == round(x, 3) else f"{x:.18e}"

    before = float(np.nextafter(cut, -np.inf))
    return (
        f"x <= {write_exactly(before)}" if len(repr(before)) < len(repr(cut)) else f"x < {write_exactly(cut)}"
    )


def _to_values(rows: Iterable[Sequence[Label | float]]) -> str:
    return ",\n  ".join(f"({', '.join(map(_to_literal, row))})" for row in rows)


def _to_literal(value: Label | float) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, float):  # Without an exponent, DuckDB would read a decimal.
        text = repr(min(max(value, -1e308), 1e308))
        return text if "e" in text else text.removesuffix(".0") + "e0"
    return str(value).upper()
