"""The command `audit`, which looks for wrong labels."""

from typing import Any

import click

from tallybayes.cli import console, options
from tallybayes.errors import count_of
from tallybayes.inspection.audit import audit_untrained
from tallybayes.io.files import FileSource
from tallybayes.io.writers import Writer
from tallybayes.training.options import TrainOptions


@click.command()
@options.data
@options.writing
@options.columns
@options.rule
@options.reading
def audit(
    specs: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    output_separator: str | None,
    prefix: str,
    format: str | None,
    encoding: str,
    **given: Any,
) -> None:
    """Write the rows of labelled DATA, most doubtful label first.

    Each is scored by a model of all the other rows, and gets row, predicted, probability and words added.
    """
    train_options = TrainOptions.from_arguments(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data)
    with Writer(output, output_format, output_separator) as writer:
        with options.start_reading(data, given["label"]):
            found = audit_untrained(data, train_options)
        writer.sources = found.source.stored
        for batch, added in found.batches(prefix):
            writer.write(batch, added)
    n_disputed, n_labelled = found.issues.is_disputed.sum(), found.issues.n_labelled
    console.print_message(
        f"The model would change the label of {n_disputed:,} of {count_of(n_labelled, 'row')}"
    )
