"""A model of categories, numbers and dates as one query.

The query cleans each cell (`inputs`), turns the values into numbered features (`features`), joins those to
their weights, sums, and answers (`decisions`). Its fixed parts are the templates beside this file. `dates`
and `crosses` add tables only to a query that needs them. `dialects` has what differs between databases.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tallybayes._util.atomic import replace_file
from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, notice, quote, quote_all
from tallybayes.export.sql import dates, decisions
from tallybayes.export.sql.crosses import add_crosses
from tallybayes.export.sql.dialects import DEFAULT_DIALECT, TRY_JS, Dialect, quote_identifier
from tallybayes.export.sql.features import Features
from tallybayes.export.sql.inputs import Inputs
from tallybayes.export.sql.templates import fill_templates
from tallybayes.kinds.crosses import find_crosses_column
from tallybayes.kinds.crosses.binning import CategoryBinning
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.model import Model

DEFAULT_TABLE = "data"

_ADDED_COLUMNS = ("tb_row", "predicted", "probability", "sure")
_TRY_PREFIX = "give the added columns other names with --prefix (prefix= in Python)"


@dataclass(frozen=True)
class QueryOptions:
    """What a user may choose about a query."""

    table: str = DEFAULT_TABLE
    dialect: Dialect = DEFAULT_DIALECT
    prefix: str = ""

    @property
    def added_columns(self) -> list[str]:
        """The names of the row's number and of the three answers."""
        return [self.prefix + name for name in _ADDED_COLUMNS]

    def find_taken(self, names: Iterable[str]) -> list[str]:
        """Return those of a table's columns that the database cannot tell from an added one."""
        added = set(map(self.dialect.fold_name, self.added_columns))
        return [name for name in names if self.dialect.fold_name(name) in added]


def write_query(model: Model, path: str, options: QueryOptions) -> None:
    query = make_query(model, options)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in set(query)):
        raise TallyError(f"a name, value or label holds a character that SQL cannot spell; {TRY_JS}")
    with replace_file(path) as file:
        file.write(query.encode())
    report_taken_names(options, model.schema.inputs)


def report_taken_names(options: QueryOptions, names: Iterable[str]) -> None:
    """Give notice if a table with these columns would have two of one name after the query."""
    if taken := options.find_taken(names):
        notice(f"the table has a column {quote_all(taken)}, which the query adds too; {_TRY_PREFIX}")


def make_from_clause(table: str) -> str:
    """Name the user's table. A dot separates a schema from a table."""
    if not all(table.split(".")) or table.lower().startswith("tb_"):
        raise TallyError(
            f"--table takes NAME or SCHEMA.NAME, not starting with tb_, and not {quote(table)} "
            "(table= in Python)"
        )
    return "FROM " + ".".join(map(quote_identifier, table.split(".")))


def make_query(model: Model, options: QueryOptions) -> str:
    _check_columns(model, options)
    dialect = options.dialect
    added = dict(zip(_ADDED_COLUMNS, map(quote_identifier, options.added_columns), strict=True))
    inputs, features = Inputs(dialect, added["tb_row"]), Features(dialect, [model.scorer.bias])
    _add_columns(model, inputs, features)
    date_parts = {col: each for col, each in enumerate(model.schema.columns) if isinstance(each, DateColumn)}
    if date_parts:
        features.key_selects.append(dates.KEY_SELECT)
    templates = (
        "rows.sql",
        dialect.cells_template,
        "inputs.sql",
        "scores.sql",
        *decisions.list_templates(model),
    )
    fields = {
        "databases": dialect.title,
        "source": make_from_clause(options.table),
        "dates": dates.write_date_tables(dialect, added["tb_row"], date_parts),
        **decisions.write_fields(model, dialect),
    }
    return fill_templates(*templates, fields=added | inputs.write_fields() | features.write_fields() | fields)


def _check_columns(model: Model, options: QueryOptions) -> None:
    if texts := [column.name for column in model.schema.columns if column.is_text]:
        raise TallyError(
            f"SQL cannot split text into words, and the model reads {quote_all(texts)} as text; "
            "export --to js, or train with --ignore for those columns (ignore= in Python)"
        )
    dialect, row_number = options.dialect, options.added_columns[0]
    dialect.check_names(model.schema.inputs, options.added_columns)
    if dialect.fold_name(row_number) in map(dialect.fold_name, model.schema.inputs):
        raise TallyError(f"the model reads a column {quote(row_number)}, which the query adds; {_TRY_PREFIX}")


def _add_columns(model: Model, inputs: Inputs, features: Features) -> None:
    """Say how each of the model's columns is read and weighed. Its position in the schema is its `col`."""
    for col, (column, weights) in enumerate(zip(model.schema.columns, model.scorer.columns, strict=True)):
        if isinstance(weights, CrossWeights):
            add_crosses(features, weights, {each.name: at for at, each in enumerate(model.schema.columns)})
        elif isinstance(weights, NumberWeights):
            assert isinstance(column, NumberColumn)
            inputs.add_number(col, column.name, column.convention)
            features.add_number(col, weights, model.sure_ranges.get(col))
        else:
            assert isinstance(weights, TokenWeights)
            by_value = _weigh_values(column.name, weights)
            missing = np.zeros(weights.n_classes) if weights.missing is None else weights.missing
            if not isinstance(column, DateColumn):
                inputs.add_category(col, column.name, sorted({*by_value, *_list_crossed(model, column.name)}))
            features.add_lookup(col, by_value, missing)


def _list_crossed(model: Model, name: str) -> list[str]:
    """Return the values of a category that crosses tell apart. In a shrunk model, some have no weights."""
    column = find_crosses_column(model.schema.columns)
    binning = None if column is None else column.crosses.finest.get(name)
    return [value for [value] in binning.groups if value] if isinstance(binning, CategoryBinning) else []


def _weigh_values(name: str, weights: TokenWeights) -> dict[str, Floats]:
    """Return the weights of each of a category's values, by its spelling."""
    values = weights.vocabulary.spellings(WORDS, weights.vocabulary.keys(WORDS))
    if not values.sizes().all():
        raise TallyError(f"the model has lost the spellings of {quote(name)}; {TRY_JS}")
    spellings = [value.decode(errors="surrogateescape") for value in values.to_bytes()]
    return dict(zip(spellings, weights.score(values).by_class, strict=True))
