"""`train`."""

from collections.abc import Iterator
from typing import Any

import click

from tallybayes import modelfile, outputs, training
from tallybayes._util import atomic
from tallybayes.cli import account, console, options
from tallybayes.errors import listed
from tallybayes.io.files import FileSource
from tallybayes.plan import Plan

_TINY = 5
_MOSTLY = 0.8


@click.command()
@options.data
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.force
@options.columns
@options.rule
@options.precision
@click.option(
    "--refine", is_flag=True, help="Add discriminative training. The model can then no longer learn."
)
@click.option("--cluster", metavar="ADDRESS", help="Count on a Dask cluster; 'local' starts one.")
@options.reading
def train(
    specs: tuple[str, ...], output: str, force: bool, format: str | None, encoding: str, **given: Any
) -> None:
    """Count labelled DATA into a new model.

    DATA is files, folders, LABEL=PATH, or - for standard input.
    """
    plan = Plan.of(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_model_output(output, force, data)
    with options.opened(data, given["label"]):
        trained = training.train(data, plan)
    with atomic.lock_file(output):
        outputs.check_model_target(output, force)  # A file may have appeared there during training.
        modelfile.save(trained.model, output)
    model = trained.model
    for line in (account.size(model), *account.columns(model), *_oddities(trained), *account.estimate(model)):
        console.say(line)
    console.say(f"Saved {output}")


def _oddities(trained: training.Trained) -> Iterator[str]:
    body = trained.model.body
    if tiny := [label for label, rows in zip(body.classes, body.rows, strict=False) if rows < _TINY]:
        yield f"Tiny classes, with under {_TINY} rows each: {listed(tiny, 8)}"
    if trained.sample is not None:
        rows, repeats, clashing = trained.sample.repeats()
        if repeats:
            yield (
                f"In a sample of {console.counted(rows, 'row')}: {console.counted(repeats, 'duplicate')}, "
                f"and {console.counted(clashing, 'identical row')} with different labels"
            )
        if trained.model.schema.has_text and repeats >= _MOSTLY * rows:
            yield (
                f"Nearly all are copies of {console.counted(rows - repeats, 'distinct text')}. Each is "
                "left out with all its copies, so the estimate and the probabilities are for new texts, "
                "and may be low"
            )
