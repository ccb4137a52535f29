"""`export`."""

import os

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import TallyError
from tallybayes.export import javascript, runtimes, sql, verifying, weights
from tallybayes.io.files import FileSource
from tallybayes.model import Model


@click.command()
@options.model
@click.option("--to", "target", type=click.Choice(["weights", "sql", "js"]), required=True)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="For weights, end it in .csv or .parquet."
)
@click.option("--table", metavar="NAME", help=f"The table that the SQL reads.  [default: {sql.TABLE}]")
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
    specs: tuple[str, ...],
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Write the model as a table of weights, a SQL query or a JavaScript module."""
    if output == "-" or (specs and os.path.exists(output) and not os.path.isfile(output)):
        raise TallyError(f"cannot export to {output}; name a file with -o")
    if table is not None and target != "sql":
        raise TallyError("--table is for --to sql")
    if specs and target == "js":
        runtimes.find_node()
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data, [path])
    model, workers = modelfile.load(path), thread_count(threads)
    table = sql.TABLE if table is None else table
    _write(model, target, output, table)
    if not specs:
        return
    with (
        options.opened(data, model.schema.label),
        runtimes.opened(model, target, output, table) as runs,
    ):
        found = verifying.verify(model, runs, data.batches(model.schema.names, only=True), workers)
    for name, agreement in found.items():
        console.say(_account(name, agreement))
    if differences := [agreement.first_difference for agreement in found.values() if agreement.different]:
        console.tell(f"error: {output} does not answer as the model does. {differences[0]}")
        raise click.exceptions.Exit(1)


def _write(model: Model, target: str, output: str, table: str) -> None:
    if target == "weights":
        console.say(f"Saved {output}: {console.counted(weights.write(model, output), 'weight')}")
        for line in weights.formula(model):
            console.say(line)
    elif target == "sql":
        sql.write(model, output, table)
        console.say(f"Saved {output}: a query that reads the table {table} (--table names another)")
    else:
        javascript.write(model, output)
        console.say(f"Saved {output}: an ES module that exports predict({{column: value}})")


def _account(name: str, found: verifying.Agreement) -> str:
    line = f"{found.same:,} of {console.counted(found.rows, 'row')} agree in {name}"
    if found.tied:
        line += f", and {found.tied:,} more differ only by a rounding tie"
    line += f"; probabilities differ by at most {found.probability_gap:.2g}"
    return line + (
        f"; sure differs in {console.counted(found.sure_differs, 'row')}" if found.sure_differs else ""
    )
