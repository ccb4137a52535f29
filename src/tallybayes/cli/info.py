"""`info`."""

from collections.abc import Iterator
from typing import Any

import click

from tallybayes import modelfile, outputs, summary
from tallybayes.cli import account, console, options
from tallybayes.model import Model
from tallybayes.telling import telling


@click.command()
@options.model
@options.as_json
@click.option(
    "--top", type=click.IntRange(1, 10**6), metavar="K", help="List K features that tell each class apart."
)
def info(path: str, as_json: bool, top: int | None) -> None:
    """Describe MODEL."""
    outputs.check_standard_output([path])
    model = modelfile.load(path)
    fields = summary.info(model)
    if top is not None:
        fields["top"] = telling(model, top)
    if as_json:
        console.say_json(fields)
        return
    for line in _lines(model, fields):
        console.say(line)
    headings = ["label" if model.schema.multilabel else "class", "rows"]
    rows = [[label, f"{round(count, 2):,}"] for label, count in fields["classes"].items()]
    if top is not None:
        headings.append("telling features")
        rows = [[*row, " · ".join(names)] for row, names in zip(rows, fields["top"].values(), strict=True)]
    if rows:
        console.say()
        console.say_table(headings, rows, numeric=[1])


def _lines(model: Model, fields: dict[str, Any]) -> Iterator[str]:
    yield account.size(model)
    yield from account.columns(model)
    yield f"Features: {fields['features']:,}"
    if model.estimate is not None and model.classes:
        yield from account.estimate(model)
        made = "estimate was" if model.settings.precision is None else "estimate and threshold were"
        due = "; tuning is due: run tallybayes tune" if model.tuning_is_due else ""
        yield f"The {made} made at {console.counted(model.estimate.rows, 'row')}{due}"
    yield (
        "Shrunk: it holds weights and no counts" if fields["shrunk"] else f"Digest: {fields['tally_digest']}"
    )
