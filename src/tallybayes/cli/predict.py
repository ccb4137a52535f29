"""`predict`."""

import sys

import click

from tallybayes import modelfile
from tallybayes.answers import Answers
from tallybayes.cli import options
from tallybayes.parallel import thread_count
from tallybayes.sources.writing import OUTPUT_FORMATS, Writer


@click.command()
@options.model
@click.argument("specs", metavar="[DATA]...", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help="Write here, in the format of the extension.")
@click.option("--output-format", type=click.Choice(OUTPUT_FORMATS), help="[default: that of DATA, or csv]")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=1,
    metavar="K",
    help="Add the runners-up, as predicted_2 and so on.",
)
@click.option(
    "--keep", metavar="LABEL", multiple=True, help="Write only the rows given this label. May be repeated."
)
@click.option("--prefix", metavar="TEXT", default="", help="Put this before the names of the added columns.")
@options.reading
def predict(
    path: str,
    specs: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    top: int,
    keep: tuple[str, ...],
    prefix: str,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Write each row of DATA with predicted, probability and sure added.

    With no DATA, or -, it reads standard input.
    """
    options.check_output(output, [path, *specs])
    model, workers = modelfile.load(path), thread_count(threads)
    kept = [model.index_of(label) for label in keep]
    bar = output is not None or not sys.stdout.isatty()
    with (
        options.opened(specs, format, encoding, model.schema.label, bar) as data,
        Writer(output, output_format) as writer,
    ):
        for batch in data.batches(model.schema.names):
            answers = Answers.of(model, model.values(batch), workers, top)
            added = {prefix + name: cells for name, cells in answers.columns(model.classes).items()}
            writer.write(batch, added, answers.given(kept) if keep else None)
