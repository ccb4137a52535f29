"""The command `predict`, which writes rows with their answers added."""

import sys

import click

from tallybayes import modelfile
from tallybayes._util.threads import ordered_map, thread_count
from tallybayes.cli import console, options
from tallybayes.inspection.answers import AnswerOptions, Answers, answer_rows
from tallybayes.inspection.unseen import UnseenValues
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.writers import Writer
from tallybayes.kinds.values import Values


@click.command()
@options.model
@click.argument("specs", metavar="[DATA]...", nargs=-1)
@options.writing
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
@click.option(
    "--above", type=float, metavar="P", help="With --keep, go by that label's probability being above P."
)
@click.option("--score", metavar="LABEL", help="Add score, the probability of this label, for ranking.")
@click.option(
    "--reasons",
    type=click.IntRange(0),
    default=0,
    metavar="K",
    help="Add the K strongest words or cells, as reason_1 and so on.",
)
@options.moved_encoder
@options.reading
def predict(
    path: str,
    specs: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    output_separator: str | None,
    top: int,
    keep: tuple[str, ...],
    above: float | None,
    score: str | None,
    reasons: int,
    prefix: str,
    encoder: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Write each row of DATA with predicted, probability and sure added.

    With no DATA, or -, it reads standard input.
    """
    data = FileSource(specs or ["-"], format=format, encoding=encoding)
    options.check_output(output, data, [path])
    model, n_threads = modelfile.load(path, encoder), thread_count(threads)
    asked = AnswerOptions.from_arguments(model, top, score, reasons, prefix, keep, above)
    unseen = UnseenValues(model)
    if not specs and options.is_typed(data):
        console.print_message("reading from the terminal: one text a line, and Ctrl-D to end")
    show_bar = output is not None or not sys.stdout.isatty()
    writer = Writer(output, output_format, output_separator)
    with options.start_reading(data, model.schema.label, show_bar, model.schema.file_columns), writer:
        # Threads read ahead, which would hold back the answers to a pipe that is fed a row at a time.
        # An encoder keeps them all busy with one batch.
        batches_ahead = n_threads if data.rereadable and model.schema.encoder is None else 1

        def answer(batch: Batch) -> tuple[Batch, list[Values], Answers]:
            values = model.read(batch, n_threads // batches_ahead)
            return batch, values, answer_rows(model, values, asked, n_threads // batches_ahead)

        for batch, values, answers in ordered_map(answer, data.batches(model.schema.inputs), batches_ahead):
            unseen.add(values)
            writer.write(batch, answers.columns, answers.is_kept)
    unseen.report()
