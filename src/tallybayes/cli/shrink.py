"""The command `shrink`, which makes a small copy of a model."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import TallyError, count_of, notice
from tallybayes.inspection.info import count_features
from tallybayes.inspection.metrics import Metrics, evaluate
from tallybayes.io.files import FileSource
from tallybayes.model.model import Model
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.shrink.search import parse_size, shrink_model

# The heading of each metric, and whether it is shown as a percentage.
_METRICS = {
    "accuracy": ("Accuracy", True),
    "micro_f1": ("Micro-F1", False),
    "log_loss": ("Log loss", False),
    "ece": ("Calibration error", False),
    "coverage": ("Sure rows", True),
    "precision": ("Accuracy of those", True),
}


@click.command()
@options.model
@click.option("-o", "--output", metavar="OUT", required=True, help="The model file to write.")
@options.force
@click.option(
    "--size", metavar="SIZE", required=True, help="The most that OUT may take, such as 500kB or 2MB."
)
@click.option(
    "--data", "specs", metavar="DATA", multiple=True, help="Labelled rows on which to measure the loss."
)
@options.label
@options.reading
def shrink(
    path: str,
    output: str,
    force: bool,
    size: str,
    specs: tuple[str, ...],
    label: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Make a small copy of MODEL that predicts, explains and exports, but can no longer learn."""
    most_bytes, n_threads = parse_size(size), thread_count(threads)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_model_output(output, force, data, [path])
    model = modelfile.load(path)

    def measure(candidate: Model) -> Metrics:
        with options.start_reading(data, label or model.schema.label, remembered=model.schema.file_columns):
            if not data.rereadable:
                raise TallyError("--data is read twice, so it cannot be a pipe; save it to a file first")
            return evaluate(candidate, LabelledSource(data, n_threads, label))

    # This comes first, so that a mistake in the data costs no wait.
    before = measure(model) if specs else None
    with console.show_progress("shrinking"):
        shrunk = shrink_model(model, most_bytes)
    after = measure(shrunk) if specs else None
    n_bytes = modelfile.save_guarded(shrunk, output, force)
    console.print_result(f"Kept {count_features(shrunk):,} of {count_of(count_features(model), 'feature')}")
    if before is not None and after is not None:
        console.print_table(
            ["", "before", "after", "change"], _list_changes(before, after), numeric=(1, 2, 3)
        )
    elif model.settings.precision is not None:
        notice("the threshold for `sure` was set before shrinking; check its precision with --data")
    elif model.settings.targets:
        notice("the model's targets were set before shrinking; check that they still hold with `test`")
    console.print_result(f"Saved {output}: {n_bytes:,} bytes")


def _list_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    for key, (heading, is_percentage) in _METRICS.items():
        old, new = before.get(key), after.get(key)
        if old is None or new is None:
            continue
        if is_percentage:
            yield heading, f"{old:.2%}", f"{new:.2%}", f"{100 * (new - old):+z.2f} points"
        else:
            yield heading, f"{old:.3f}", f"{new:.3f}", f"{new - old:+z.3f}"
