"""The command `info`, which describes a model."""

from collections.abc import Iterator
from typing import Any

import click

from tallybayes import modelfile
from tallybayes._util import limits
from tallybayes.cli import console, options, summary
from tallybayes.errors import count_of
from tallybayes.inspection.crosses import CrossSummary
from tallybayes.inspection.info import describe_model
from tallybayes.inspection.targets import describe_targets
from tallybayes.model.model import Model
from tallybayes.modelfile.overwrite import check_standard_output

_LISTED_CROSSES = 10


@click.command()
@options.model
@options.as_json
@click.option(
    "--top",
    type=click.IntRange(1, limits.TOP),
    metavar="K",
    help="List K features that tell each class apart.",
)
def info(path: str, as_json: bool, top: int | None) -> None:
    """Describe MODEL."""
    check_standard_output([path])
    model = modelfile.load(path)
    fields = describe_model(model, top)
    if as_json:
        console.print_json(fields)
        return
    for line in _describe(model, fields):
        console.print_result(line)
    headings = ["label" if model.schema.multilabel else "class", "rows"]
    rows = [[label, f"{round(count, 2):,}"] for label, count in fields["classes"].items()]
    if top is not None:
        headings.append("top features")
        rows = [[*row, " · ".join(names)] for row, names in zip(rows, fields["top"].values(), strict=True)]
    if rows:
        console.print_result()
        console.print_table(headings, rows, numeric=[1])
    if crosses := fields["crosses"]:
        _print_crosses(crosses)


def _print_crosses(crosses: list[CrossSummary]) -> None:
    console.print_result()
    console.print_result("Crosses, each shown by its most telling values:")
    for cross in crosses[:_LISTED_CROSSES]:
        console.print_result(f"  {cross['example'] or ' × '.join(cross['columns'])}")
    if others := crosses[_LISTED_CROSSES:]:
        console.print_result(f"  and {len(others):,} more, which --json lists")


def _describe(model: Model, fields: dict[str, Any]) -> Iterator[str]:
    yield summary.describe_size(model)
    yield from summary.describe_columns(model)
    yield f"Features: {fields['features']:,}"
    if model.estimate is not None and model.classes:
        yield from summary.describe_estimate(model)
        yield from describe_targets(model)
        made = "estimate was" if model.settings.precision is None else "estimate and threshold were"
        due = "; tuning is due: run tallybayes tune" if model.tuning_is_due else ""
        yield f"The {made} made at {count_of(model.estimate.model_rows, 'row')}{due}"
    yield (
        "Shrunk: it holds weights and no counts"
        if fields["shrunk"]
        else f"Checksum of the counts: {fields['tally_digest']}"
    )
