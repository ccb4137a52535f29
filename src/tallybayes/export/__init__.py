"""A model as a file that works without tallybayes: a table of weights, a SQL query or a JavaScript module.

Each of those has a folder here. `verify` runs such a file in one of the `runtimes`, beside its model.
"""

import os
from dataclasses import dataclass

from tallybayes.errors import TallyError
from tallybayes.export import js, runtimes, sql
from tallybayes.export.table.write import write_table
from tallybayes.export.verify import Agreement, compare_answers
from tallybayes.io.source import Source
from tallybayes.model.model import Model

TARGETS = ("weights", "sql", "js")
EXPORTABLE_KINDS = ("text", "category", "number")


@dataclass(frozen=True)
class Export:
    """What to export, and to where."""

    target: str
    path: str
    table: str
    """The database table that a SQL query reads."""
    dialect: str | None = None
    """The database that a SQL query is for."""
    prefix: str = ""
    """What the names of the columns that a SQL query adds start with."""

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
        if table is not None and target != "sql":
            raise TallyError('--table is for --to sql (table= is for "sql" in Python)')
        if will_verify and target == "js":
            runtimes.find_node()
        return Export(target, path, sql.DEFAULT_TABLE if table is None else table, dialect, prefix)

    def write(self, model: Model) -> int | None:
        """Write the file. For a table of weights, return how many it has."""
        model.schema.require_kinds(EXPORTABLE_KINDS, f"export the model to {self.target}")
        if self.target == "weights":
            return write_table(model, self.path)
        if self.target == "sql":
            sql.write_query(model, self.path, self.table)
        else:
            js.write_module(model, self.path)
        return None

    def verify(self, model: Model, rows: Source, threads: int) -> dict[str, Agreement]:
        """Run the file on some rows, and return how far each runtime agrees with the model."""
        with runtimes.open_runtimes(model, self.target, self.path, self.table) as opened:
            return compare_answers(model, opened, rows.batches(model.schema.inputs, only=True), threads)

    def find_fault(self, agreements: dict[str, Agreement]) -> str | None:
        """Describe the first row whose labels differ from the model's, or return None if there is none."""
        first = next((each.first_difference for each in agreements.values() if each.different), None)
        return first and f"{self.path} does not answer as the model does. {first}"
