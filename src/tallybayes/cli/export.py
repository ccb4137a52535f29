"""The command `export`, which writes a model as a file that works without tallybayes."""

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import count_of
from tallybayes.export import TARGETS, Export
from tallybayes.export.sql import DEFAULT_TABLE
from tallybayes.export.sql.dialects import DIALECTS
from tallybayes.export.table.write import describe_formula
from tallybayes.export.verify import Agreement
from tallybayes.io.files import FileSource


@click.command()
@options.model
@click.option("--to", "target", type=click.Choice(TARGETS), required=True)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="For weights, end it in .csv, .parquet or .xlsx."
)
@click.option("--table", metavar="NAME", help=f"The table that the SQL reads.  [default: {DEFAULT_TABLE}]")
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS)),
    help="The database that the SQL is for.  [default: both SQLite and DuckDB]",
)
@click.option(
    "--prefix", metavar="TEXT", default="", help="Put this before the names of the SQL's added columns."
)
@click.option(
    "--verify",
    "specs",
    metavar="DATA",
    multiple=True,
    help="Run the file on these rows, and exit 1 if a label differs from the model's. May be repeated.",
)
@options.reading
def export(
    path: str,
    target: str,
    output: str,
    table: str | None,
    dialect: str | None,
    prefix: str,
    specs: tuple[str, ...],
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Write the model as a table of weights, a SQL query or a JavaScript module."""
    job = Export.from_arguments(
        target, output, table, will_verify=bool(specs), dialect=dialect, prefix=prefix
    )
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data, [path])
    model, n_threads = modelfile.load(path), thread_count(threads)
    n_weights = job.write(model)
    if n_weights is not None:
        for line in (f"Saved {output}: {count_of(n_weights, 'weight')}", *describe_formula(model)):
            console.print_result(line)
    elif target == "sql":
        console.print_result(
            f"Saved {output}: a query that reads the table {job.query_options.table} (--table names another)"
        )
    else:
        console.print_result(f"Saved {output}: an ES module that exports predict({{column: value}})")
    if not specs:
        return
    with options.start_reading(data, model.schema.label, remembered=model.schema.file_columns):
        agreements = job.verify(model, data, n_threads)
    for runtime, agreement in agreements.items():
        console.print_result(_describe_agreement(runtime, agreement))
    if fault := job.find_fault(agreements):
        console.print_message(f"error: {fault}")
        raise click.exceptions.Exit(1)


def _describe_agreement(runtime: str, agreement: Agreement) -> str:
    line = f"{agreement.same:,} of {count_of(agreement.rows, 'row')} agree in {runtime}"
    if agreement.tied:
        line += f", and {agreement.tied:,} more differ only by a rounding tie"
    line += f"; probabilities differ by at most {agreement.probability_gap:.2g}"
    if agreement.sure_differs:
        line += f"; sure differs in {count_of(agreement.sure_differs, 'row')}"
    return line
