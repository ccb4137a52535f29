"""The commands that change a model: `learn`, `forget`, `merge`, `relabel` and `tune`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click

from tallybayes import modelfile
from tallybayes._util.atomic import lock_file
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options, summary
from tallybayes.errors import TallyError
from tallybayes.inspection.targets import describe_targets
from tallybayes.io.files import FileSource
from tallybayes.model.model import Model
from tallybayes.modelfile.overwrite import is_input
from tallybayes.training import update
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.notices import report_if_tuning_is_due

_output = click.option("-o", "--output", metavar="OUT", help="Write here, and leave MODEL as it is.")
_with_rows = options.combine(
    options.model,
    options.data,
    _output,
    options.force,
    options.label,
    options.weight,
    options.label_separator,
    options.moved_encoder,
    options.reading,
)


@click.command()
@_with_rows
def learn(**given: Any) -> None:
    """Add labelled DATA to MODEL, new classes and words too."""
    _change_by_rows(update.learn, **given)


@click.command()
@_with_rows
def forget(**given: Any) -> None:
    """Take rows that MODEL has learned out of it."""
    _change_by_rows(update.forget, **given)


@click.command()
@_with_rows
@options.targets
@click.option("--holdout", is_flag=True, help="DATA is rows that MODEL has not learned, such as later ones.")
def tune(holdout: bool, **given: Any) -> None:
    """Bring the probabilities, the threshold for sure and the accuracy estimate of MODEL up to date.

    DATA is rows that it has learned, unless --holdout is given. Its counts do not change.
    """
    targets = {name: given.pop(name) for name in ("precision", "recall", "cost", "reject")}
    model = _change_by_rows(partial(update.retune, holdout=holdout, **targets), **given)
    for line in (*summary.describe_estimate(model), *describe_targets(model)):
        console.print_result(line)


@click.command()
@click.argument("paths", metavar="MODEL...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OUT", required=True, help="The model file to write.")
@options.force
def merge(paths: tuple[str, ...], output: str, force: bool) -> None:
    """Add up the counts of several models."""
    _change(paths, FileSource([]), output, force, lambda *models: update.merge(models))


class _RelabelCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take `-1=0` for a pair. Click's `ignore_unknown_options` would find `-o` in `-1=other`."""
        end = args.index("--") if "--" in args else len(args)
        plain: list[str] = []
        pairs: list[str] = []
        for before, word in zip(["", *args], args[:end], strict=False):
            is_pair = re.match(r"-\d.*=", word) and before not in ("-o", "--output")
            (pairs if is_pair else plain).append(word)
        return super().parse_args(ctx, [*plain, "--", *args[end + 1 :], *pairs] if pairs else args)


@click.command(cls=_RelabelCommand)
@options.model
@click.argument("pairs", metavar="OLD=NEW...", nargs=-1, required=True)
@_output
@options.force
def relabel(path: str, pairs: tuple[str, ...], output: str | None, force: bool) -> None:
    """Rename classes. Those that come to share a name are joined."""

    def change(model: Model) -> Model:
        return update.relabel(model, _parse_renames(pairs, model), as_text=True)

    _change([path], FileSource([]), output, force, change)


def _change(
    paths: Sequence[str], data: FileSource, output: str | None, force: bool, change: Callable[..., Model]
) -> Model:
    """Load the models at `paths`, and save what `change` makes of them to `output` or else in place.

    The lock is held from reading to writing, so that no other command's change is lost.
    """
    output = paths[0] if output is None else output
    # If a file to be edited in place is not a model, loading it says so, and --force would be no help.
    options.check_model_output(output, force or is_input(output, paths), data)
    with lock_file(output):
        model = change(*map(modelfile.load, paths))
        modelfile.save(model, output)
    report_if_tuning_is_due(model)
    console.print_result(f"Saved {output}: {summary.describe_size(model)}")
    return model


def _change_by_rows(
    edit: Callable[[Model, LabelledSource], Model],
    path: str,
    specs: tuple[str, ...],
    output: str | None,
    force: bool,
    label: str | None,
    weight: str | None,
    label_separator: str | None,
    encoder: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> Model:
    data = FileSource(specs, format=format, encoding=encoding)

    def change(model: Model) -> Model:
        model = model if encoder is None else model.relocate_encoder(encoder)
        with options.start_reading(data, label or model.schema.label, remembered=model.schema.file_columns):
            return edit(model, LabelledSource(data, thread_count(threads), label, weight, label_separator))

    return _change([path], data, output, force, change)


def _parse_renames(pairs: Sequence[str], model: Model) -> dict[str, str]:
    """Split each OLD=NEW. A label may hold `=` itself, so the longest OLD that the model has is taken."""
    labels, renames = set(map(str, model.classes)), {}
    for pair in pairs:
        cuts = [at for at, character in enumerate(pair) if character == "="]
        if not cuts:
            raise TallyError(f"write each change as OLD=NEW, not {pair!r}")
        cut = next((at for at in reversed(cuts) if pair[:at] in labels), cuts[0])
        if pair[:cut] in renames:
            raise TallyError(f"{pair[:cut]!r} is renamed twice")
        renames[pair[:cut]] = pair[cut + 1 :]
    return renames
