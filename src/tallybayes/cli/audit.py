"""`audit`."""

from typing import Any

import click

from tallybayes import auditing
from tallybayes.cli import console, options
from tallybayes.io.files import FileSource
from tallybayes.io.writers import OUTPUT_FORMATS, Writer
from tallybayes.plan import Plan


@click.command()
@options.data
@click.option("-o", "--output", metavar="FILE", help="Write here, in the format of the extension.")
@click.option("--output-format", type=click.Choice(OUTPUT_FORMATS), help="[default: that of DATA, or csv]")
@click.option("--prefix", metavar="TEXT", default="", help="Put this before the names of the added columns.")
@options.columns
@options.rule
@options.reading
def audit(
    specs: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    prefix: str,
    format: str | None,
    encoding: str,
    **given: Any,
) -> None:
    """Write the rows of labelled DATA, most doubtful label first.

    Each is judged by a model of all the other rows, and gets row, predicted, probability and words added.
    """
    plan = Plan.of(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data)
    with Writer(output, output_format) as writer:
        with options.opened(data, given["label"]):
            found = auditing.afresh(data, plan)
        for batch, added in found.batches():
            writer.write(batch, {prefix + name: cells for name, cells in added.items()})
    disputed = found.verdicts.disputed
    console.tell(
        f"The model would change the label of {disputed.sum():,} of {console.counted(len(disputed), 'row')}"
    )
