"""The command `train`, which makes a new model."""

from collections.abc import Iterator
from typing import Any

import click

from tallybayes import modelfile
from tallybayes.cli import console, options, summary
from tallybayes.errors import count_of, quote_all
from tallybayes.inspection.targets import describe_targets
from tallybayes.io.files import FileSource
from tallybayes.kinds.crosses import can_be_crossed, can_have_crosses
from tallybayes.model.model import Model
from tallybayes.training.options import TrainOptions
from tallybayes.training.train import Trained, train_model

_TINY_CLASS = 5  # In rows.
_MOSTLY_COPIES = 0.8


@click.command()
@options.data
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.force
@options.columns
@options.rule
@options.targets
@click.option(
    "--refine", is_flag=True, help="Train further, for more accuracy. The model can then no longer learn."
)
@click.option("--interactions", is_flag=True, help="Search a table for columns that act together.")
@click.option("--like", metavar="MODEL", help="Use the columns and crosses of MODEL, so that the two merge.")
@click.option("--group", metavar="COL", help="Leave rows with the same COL out together, for the estimate.")
@click.option("--time", metavar="COL", help="Estimate on the latest fifth by COL, from the earlier rows.")
@click.option("--cluster", metavar="ADDRESS", help="Count on a Dask cluster; 'local' starts one.")
@options.reading
def train(
    specs: tuple[str, ...], output: str, force: bool, format: str | None, encoding: str, **given: Any
) -> None:
    """Count labelled DATA into a new model.

    DATA is files, folders, LABEL=PATH, or - for standard input.
    """
    train_options = TrainOptions.from_arguments(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_model_output(output, force, data)
    template = train_options.columns.template
    with options.start_reading(data, template.label, remembered=template.file_columns):
        trained = train_model(data, train_options)
    model = trained.model
    modelfile.save_guarded(model, output, force)
    console.print_result(summary.describe_size(model))
    for line in (
        *summary.describe_columns(model),
        *_describe_rows(trained),
        *summary.describe_estimate(model),
        *describe_targets(model),
        *_suggest_interactions(model, train_options),
    ):
        console.print_result(line)
    console.print_result(f"Saved {output}")


def _describe_rows(trained: Trained) -> Iterator[str]:
    """Point out what may make the model worse than it seems: tiny classes, and rows that repeat."""
    state = trained.model.state
    if tiny := [label for label, rows in zip(state.classes, state.rows, strict=False) if rows < _TINY_CLASS]:
        yield f"Tiny classes, with under {_TINY_CLASS} rows each: {quote_all(tiny, 8)}"
    if trained.sample is None:
        return
    rows, duplicates, conflicting = trained.sample.count_repeats()
    if duplicates:
        yield (
            f"In a sample of {count_of(rows, 'row')}: {count_of(duplicates, 'duplicate')}, "
            f"and {count_of(conflicting, 'identical row')} with different labels"
        )
    if state.schema.has_text and duplicates >= _MOSTLY_COPIES * rows:
        yield (
            f"Nearly all are copies of {count_of(rows - duplicates, 'distinct text')}. The estimate and "
            "the probabilities are for texts that are new to the model, and so may be low"
        )


def _suggest_interactions(model: Model, train_options: TrainOptions) -> Iterator[str]:
    """Mention the flag if it could be added, and the data is a table more than it is text."""
    if train_options.interactions or train_options.refine or train_options.is_like_another:
        return
    columns = model.schema.columns
    is_table = sum(map(can_be_crossed, columns)) > 2 * sum(column.is_text for column in columns)
    if model.recipe is not None and can_have_crosses(columns) and is_table:
        yield "If columns act together, --interactions may be more accurate"
