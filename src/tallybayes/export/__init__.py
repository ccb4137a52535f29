"""A model as a file that works without tallybayes: a table of weights, a SQL query or a JavaScript module.

Each of those has a folder here. `verify` runs such a file in one of the `runtimes`, beside its model.
The runtimes of a query are the `databases`.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tallybayes.errors import TallyError
from tallybayes.export import databases, js, runtimes, sql
from tallybayes.export.prepare import report_zones
from tallybayes.export.sql.dialects import find_dialect
from tallybayes.export.table.write import write_table
from tallybayes.export.verify import Agreement, compare_answers
from tallybayes.io.batch import Batch
from tallybayes.io.source import Source
from tallybayes.model.model import Model

TARGETS = ("weights", "sql", "js")
EXPORTABLE_KINDS = ("text", "category", "number", "date", "crosses")


@dataclass(frozen=True)
class Export:
    """What to export, and to where."""

    target: str
    path: str
    query_options: sql.QueryOptions

    @staticmethod
    def from_arguments(
        target: str,
        path: str | os.PathLike[str],
        table: str | None,
        will_verify: bool,
        dialect: str | None = None,
        prefix: str = "",
    ) -> "Export":
        """Check a user's arguments, and that the file could be verified, before any work is done."""
        path = os.fspath(path)
        if target not in TARGETS:
            raise TallyError(f"cannot export to {target!r}: choose from {', '.join(TARGETS)}")
        if path == "-" or (will_verify and os.path.exists(path) and not os.path.isfile(path)):
            raise TallyError(f"cannot export to {path}; name a file with -o (path in Python)")
        for name, value in (("table", table), ("dialect", dialect), ("prefix", prefix or None)):
            if value is not None and target != "sql":
                raise TallyError(f'--{name} is for --to sql ({name}= is for "sql" in Python)')
            if value is not None and not isinstance(value, str):
                raise TallyError(f"{name}= takes a string, not {value!r}")
        table = sql.DEFAULT_TABLE if table is None else table
        options = sql.QueryOptions(table, find_dialect(dialect), prefix or "")
        if will_verify and target == "js":
            runtimes.find_node()
        if will_verify and target == "sql":
            databases.list_engines(options.dialect)
        return Export(target, path, options)

    def write(self, model: Model) -> int | None:
        """Write the file. For a table of weights, return how many it has."""
        model.schema.require_kinds(EXPORTABLE_KINDS, f"export the model to {self.target}")
        if self.target == "weights":
            return write_table(model, self.path)
        if self.target == "sql":
            sql.write_query(model, self.path, self.query_options)
        else:
            js.write_module(model, self.path)
        return None

    def verify(self, model: Model, rows: Source, threads: int) -> dict[str, Agreement]:
        """Run the file on some rows, and return how far each runtime agrees with the model."""
        batches = rows.batches(model.schema.inputs, only=True)
        batches = self._report_on_first(batches, model)
        with runtimes.open_runtimes(model, self.target, self.path, self.query_options) as opened:
            return compare_answers(model, opened, batches, threads)

    def _report_on_first(self, batches: Iterable[Batch], model: Model) -> Iterator[Batch]:
        """Pass the batches on, with notice of time zones in the first, and of columns that a query adds."""
        for position, batch in enumerate(batches):
            if not position:
                report_zones(model, batch, self.target)
            if not position and self.target == "sql":
                others = [name for name in batch.names if name not in model.schema.inputs]
                sql.report_taken_names(self.query_options, others)
            yield batch

    def find_fault(self, agreements: dict[str, Agreement]) -> str | None:
        """Describe the first row whose labels differ from the model's, or return None if there is none."""
        first = next((each.first_difference for each in agreements.values() if each.different), None)
        return first and f"{self.path} does not answer as the model does. {first}"
