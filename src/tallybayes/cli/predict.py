"""`predict`."""

import sys
from collections import Counter

import click
import numpy as np

from tallybayes import modelfile
from tallybayes._util.threads import ordered_map, thread_count
from tallybayes.answers import Answers
from tallybayes.cli import console, options
from tallybayes.counts import TokenCounts
from tallybayes.errors import notice, quoted
from tallybayes.features.rows import Values
from tallybayes.features.schema import WORDS
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.writers import OUTPUT_FORMATS, Writer
from tallybayes.model import Model
from tallybayes.tally import Tally
from tallybayes.weights.stored import located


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
    data = FileSource(specs or ["-"], format=format, encoding=encoding)
    options.check_output(output, data, [path])
    model, workers = modelfile.load(path), thread_count(threads)
    kept = [model.index_of(label) for label in keep]
    unseen = _Unseen(model)
    if not specs and options.is_typed(data):
        console.tell("reading from the terminal: one text a line, and Ctrl-D to end")
    bar = output is not None or not sys.stdout.isatty()
    with (
        options.opened(data, model.schema.label, bar),
        Writer(output, output_format) as writer,
    ):
        # Threads read ahead, which would hold back the answers of a pipe that is fed a row at a time.
        ahead = workers if data.rereadable else 1

        def answer(batch: Batch) -> tuple[Batch, list[Values], Answers]:
            values = model.values(batch)
            return batch, values, Answers.of(model, values, workers // ahead, top)

        for batch, values, answers in ordered_map(answer, data.batches(model.schema.names), ahead):
            unseen.add(values)
            added = {prefix + name: cells for name, cells in answers.columns(model.classes).items()}
            writer.write(batch, added, answers.given(kept) if keep else None)
    unseen.report()


class _Unseen:
    """Counts the category values that a model lacks, since `Gold` for `gold` would otherwise go unnoticed."""

    def __init__(self, model: Model) -> None:
        self._names = model.schema.names
        counts = model.body.columns if isinstance(model.body, Tally) else ()  # Shrinking drops seen values.
        self._known = {
            at: column.keys(WORDS)
            for at, column in enumerate(counts)
            if isinstance(column, TokenCounts) and model.schema.columns[at].kind == "category"
        }
        self._rows: Counter[int] = Counter()
        self._examples: dict[int, str] = {}

    def add(self, values: list[Values]) -> None:
        for at, known in self._known.items():
            seen, _ = located(known, values[at].keys())
            if len(rows := np.flatnonzero((values[at].sizes() > 0) > seen)):
                self._rows[at] += len(rows)
                self._examples.setdefault(at, convert.decode(values[at][rows[:1]])[0])

    def report(self) -> None:
        for at, rows in self._rows.most_common(5):
            notice(
                f"column {self._names[at]!r}: ignored a value that the model has not seen in "
                f"{console.counted(rows, 'row')}, such as {quoted(self._examples[at])}"
            )
