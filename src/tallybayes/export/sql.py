"""A model of categories and numbers as one query, in the SQL that SQLite and DuckDB share.

The query turns each row into numbered features, joins those to their weights, and sums. Its fixed parts are
the templates beside this file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template

import numpy as np

from tallybayes._util import atomic, limits
from tallybayes._util.typing import Floats
from tallybayes.counts import as_tokens, bounds, from_tokens
from tallybayes.decisions import NEVER
from tallybayes.errors import TallyError, listed, quoted
from tallybayes.features.schema import WORDS, Column, Label
from tallybayes.io.numbers import MISSING
from tallybayes.model import Model
from tallybayes.weights.scoring import FARTHEST, ColumnWeights, NumberWeights, TokenWeights

TABLE = "data"
_BRANCHES = 24  # Of one CASE. SQLite's parser allows little nesting, and a flat CASE would be slow.
_UNION = 400  # SQLite allows 500 terms in one compound SELECT.


def write(model: Model, path: str, table: str = TABLE) -> None:
    text = query(model, table)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in set(text)):
        raise TallyError("a name, value or label holds a character that SQL cannot spell; export --to js")
    with atomic.replace_file(path) as file:
        file.write(text.encode())


def source(table: str) -> str:
    """The clause that names the user's table. Dots separate a schema from a table."""
    if not all(table.split(".")) or table.lower().startswith("tb_"):
        raise TallyError(f"--table takes NAME or SCHEMA.NAME, not starting with tb_, and not {quoted(table)}")
    return "FROM " + ".".join(map(identifier, table.split(".")))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def query(model: Model, table: str) -> str:
    _check(model)
    scoring, policy, columns = model.scoring, model.policy, model.schema.columns
    terms = _Terms([scoring.bias])
    for at, (column, weights) in enumerate(zip(columns, scoring.columns, strict=True)):
        if isinstance(weights, NumberWeights):
            terms.add_number(at, weights)
        else:
            terms.add_category(at, column, weights)
    cutoffs = np.zeros(len(model.classes)) if model.cutoffs is None else model.cutoffs
    answers = "several_labels.sql" if model.schema.multilabel else "one_label.sql"
    template = "".join(
        files(__package__).joinpath(name).read_text("ascii") for name in ("scores.sql", answers)
    )
    return Template(template).substitute(
        source=source(table),
        cells=_union(
            [_cell(at, *pair) for at, pair in enumerate(zip(columns, scoring.columns, strict=True))]
        ),
        blanks=_literal(" \t\r\n\v\f"),
        missing=", ".join(map(_literal, sorted(MISSING))),
        largest=_literal(limits.NUMBER),
        farthest=_literal(FARTHEST),
        classes=_values(zip(range(len(cutoffs)), model.classes, cutoffs.tolist(), strict=True)),
        columns=_values(terms.columns),
        categories=_values(terms.categories or [(-1, "", 0)]),
        ranges="\n".join(terms.ranges) or "      WHEN -1 THEN 0",
        weights=_values(
            (feature, label, weight)
            for feature, row in enumerate(terms.weights)
            for label, weight in enumerate(row.tolist())
            if weight or not feature
        ),
        sharpness=_literal(float(scoring.sharpness)),
        familiarity=_literal(float(policy.familiarity)),
        threshold=_literal(-NEVER if policy.threshold is None else float(policy.threshold)),
        at_least_one=_literal(policy.at_least_one),
    )


def _check(model: Model) -> None:
    if texts := [column.name for column in model.schema.columns if column.kind == "text"]:
        raise TallyError(
            f"SQL cannot split text into words, and the model reads {listed(texts)} as text; "
            "export --to js, or train with --ignore for those columns"
        )
    spellings: dict[bytes, str] = {}
    for name in model.schema.names:
        if (other := spellings.setdefault(name.encode(errors="replace").lower(), name)) != name:
            raise TallyError(f"SQL cannot tell the columns {listed([other, name])} apart; export --to js")


@dataclass
class _Terms:
    """The model's features, numbered from the bias, which is 0."""

    weights: list[Floats]
    columns: list[tuple[int, int, int, float, float]] = field(default_factory=list)
    """(column, its feature when missing, its feature for z, centre, scale). That for z² is the next."""
    categories: list[tuple[int, str, int]] = field(default_factory=list)
    """(column, value, feature)."""
    ranges: list[str] = field(default_factory=list)
    """For each number column, the branch that finds the feature of x's range."""

    def add_category(self, at: int, column: Column, weights: TokenWeights) -> None:
        values = weights.vocabulary.spellings(WORDS, weights.vocabulary.keys(WORDS))
        if not values.sizes().all():
            raise TallyError(f"the model has lost the spellings of {quoted(column.name)}; export --to js")
        missing = self._add([np.zeros(weights.classes) if weights.missing is None else weights.missing])
        self.columns.append((at, missing, -1, 0.0, 1.0))
        spellings = [value.decode(errors="surrogateescape") for value in values.to_bytes()]
        for spelling, row in sorted(zip(spellings, weights.score(values)[:, :-2], strict=True)):
            self.categories.append((at, spelling, self._add([row])))

    def add_number(self, at: int, weights: NumberWeights) -> None:
        """But for its terms in z and z², what a number adds is constant between cuts."""
        cuts = weights.edges
        if (exact := weights.exact) is not None:
            values = from_tokens(exact.vocabulary.spellings(WORDS, exact.vocabulary.keys(WORDS)))
            lows, highs = bounds(values, weights.dropped)
            cuts = np.unique(np.concatenate([cuts, lows, np.nextafter(highs, np.inf)]))
        starts = np.append(-np.inf, cuts)
        rows = weights.polynomial[0] + weights.steps[weights.bins(starts)]
        if exact is not None:
            rows += exact.score(as_tokens(starts, weights.dropped))[:, :-2]
        distinct, places = np.unique(rows, axis=0, return_inverse=True)
        missing, linear = self._add([weights.missing]), self._add(weights.polynomial[1:])
        self.columns.append((at, missing, linear, float(weights.centre), float(weights.scale)))
        found = (self._add(distinct) + places.ravel()).tolist()
        self.ranges.append(f"      WHEN {at} THEN {_search(cuts.tolist(), found, ' ' * 8)}")

    def _add(self, rows: Iterable[Floats]) -> int:
        first = len(self.weights)
        self.weights.extend(rows)
        return first


def _cell(at: int, column: Column, weights: ColumnWeights) -> str:
    """A column as text and, where text would lose digits, as a number too."""
    cell = f"t.{identifier(column.name)}"
    text, typed = f"CAST({cell} AS TEXT)", "CAST(NULL AS DOUBLE)"
    if isinstance(weights, NumberWeights):
        lossy = f"typeof({cell}) IN ('real', 'FLOAT', 'BOOLEAN')"
        typed = f"CASE WHEN {lossy} THEN CAST({cell} AS DOUBLE) END"
    elif _is_boolean(weights):  # SQLite holds true and false as 1 and 0.
        spelled = "WHEN 'integer1' THEN 'true' WHEN 'integer0' THEN 'false'"
        text = f"CASE typeof({cell}) || {text} {spelled} ELSE {text} END"
    number = _literal(column.kind == "number")
    return f"SELECT tb_row, {at}, {number}, {text}, {typed} FROM tb_rows AS t"


def _is_boolean(weights: TokenWeights) -> bool:
    keys = weights.vocabulary.keys(WORDS)
    return len(keys) <= 2 and set(weights.vocabulary.spellings(WORDS, keys).to_bytes()) <= {b"true", b"false"}


def _union(selects: Sequence[str]) -> str:
    if len(selects) > _UNION:
        groups = [selects[start : start + _UNION] for start in range(0, len(selects), _UNION)]
        selects = [f"SELECT * FROM ({_union(group)}) AS part" for group in groups]
    return "\n  UNION ALL ".join(selects)


def _search(cuts: list[float], found: list[int], indent: str) -> str:
    """An expression that is `found[i]` where x is in [cuts[i − 1], cuts[i])."""
    if not cuts:
        return str(found[0])
    step = -(-len(found) // _BRANCHES)
    gap = " " if step == 1 else "\n" + indent
    text = "CASE"
    for start in range(0, len(found), step):
        end = start + step
        inner = _search(cuts[start : end - 1], found[start:end], indent + "  ")
        text += (
            f"{gap}WHEN {_below(cuts[end - 1])} THEN {inner}" if end < len(found) else f"{gap}ELSE {inner}"
        )
    return text + " END"


def _below(cut: float) -> str:
    def exactly(x: float) -> str:  # SQLite can misread the shortest spelling by one bit.
        return _literal(x) if abs(x) < 1e9 and x == round(x, 3) else f"{x:.18e}"

    before = float(np.nextafter(cut, -np.inf))
    return f"x <= {exactly(before)}" if len(repr(before)) < len(repr(cut)) else f"x < {exactly(cut)}"


def _values(rows: Iterable[Sequence[Label | float]]) -> str:
    return ",\n  ".join(f"({', '.join(map(_literal, row))})" for row in rows)


def _literal(value: Label | float) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, float):  # Without an exponent, DuckDB would read a decimal.
        text = repr(min(max(value, -1e308), 1e308))
        return text if "e" in text else text.removesuffix(".0") + "e0"
    return str(value).upper()
