"""The command `pick`, which chooses the rows that are most worth labelling."""

from typing import Any

import click

from tallybayes import modelfile
from tallybayes.cli import console, options
from tallybayes.errors import TallyError, count_of
from tallybayes.io.files import FileSource
from tallybayes.io.source import DEFAULT_LABEL
from tallybayes.io.writers import Writer
from tallybayes.kinds import list_flags
from tallybayes.training.options import TrainOptions

unlabelled_columns = options.combine(
    click.option(
        "--label", metavar="COL", default=DEFAULT_LABEL, show_default=True, help="The column for the labels."
    ),
    *(options.column_list(f"--{kind}", meaning) for kind, meaning in list_flags().items()),
    click.option(
        "--encoder", metavar="NAME_OR_FOLDER", help="Also embed the text columns with this sentence encoder."
    ),
    options.column_list("--ignore", "Columns to leave out."),
)
"""Those of `options.columns` that apply to rows with no labels."""


@click.command()
@options.data
@click.option("--count", type=click.IntRange(1), metavar="N", required=True, help="How many rows to choose.")
@click.option("--model", "path", metavar="MODEL", help="Choose rows that this model can hardly decide.")
@click.option("--random", "at_random", is_flag=True, help="Draw rows evenly, to check a model on.")
@click.option("-o", "--output", metavar="FILE", help="Write here, in the format of the extension.")
@unlabelled_columns
@options.reading
def pick(
    specs: tuple[str, ...],
    count: int,
    path: str | None,
    at_random: bool,
    output: str | None,
    format: str | None,
    encoding: str,
    **given: Any,
) -> None:
    """Write the rows of DATA that are most worth labelling.

    They are a varied set or, with --model, those that it is least sure of. Neither is a fair test of a model:
    for that, label rows from --random, and give them to tune --holdout.
    """
    from tallybayes import picking
    from tallybayes.io.buffered import BufferedSource
    from tallybayes.picking.unlabelled import list_wanted

    train_options = TrainOptions.from_arguments(**given)
    spec, threads = train_options.columns, train_options.threads
    if path is not None and not at_random and (spec.encoder or list_wanted(spec)):
        raise TallyError(
            "a model has its own columns and encoder; with --model, leave out the flags for those"
        )
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data, [] if path is None else [path])
    model = None if path is None else modelfile.load(path)
    label, remembered = (model.schema.label, model.schema.file_columns) if model else (given["label"], ())
    with Writer(output) as writer:
        with options.start_reading(data, label, remembered=remembered):
            source = BufferedSource(data.batches(model.schema.inputs if model else list_wanted(spec)), label)
            n_rows = sum(batch.rows for batch in source.stored)
            if at_random:
                rows = picking.pick_at_random(n_rows, count)
            else:
                rows = picking.pick_rows(source, model or spec, count, threads)
        writer.sources = source.stored
        for _, batch in source.reorder(rows):
            writer.write(batch, {})
    console.print_message(f"Picked {len(rows):,} of {count_of(n_rows, 'row')}")
