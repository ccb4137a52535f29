"""`shrink`."""

import re
from collections.abc import Iterator
from fractions import Fraction

import click

from tallybayes import modelfile, outputs, shrinking, summary
from tallybayes._util import atomic
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.counting import Rows
from tallybayes.errors import TallyError, notice, quoted
from tallybayes.evaluation import Evaluation, evaluate
from tallybayes.io.files import FileSource
from tallybayes.model import Model

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *((?:[kmg]i?)?)b?")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_FIGURES = {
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
    most, workers = _bytes(size), thread_count(threads)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_model_output(output, force, data, [path])
    model = modelfile.load(path)

    def measured(candidate: Model) -> Evaluation:
        with options.opened(data, label or model.schema.label):
            if not data.rereadable:
                raise TallyError("--data is read twice, so it cannot be a pipe; save it to a file first")
            return evaluate(candidate, Rows(data, workers, label))

    before = measured(model) if specs else None  # First, so that a mistake in the data costs no wait.
    shrunk = shrinking.shrink(model, most)
    after = measured(shrunk) if specs else None
    with atomic.lock_file(output):
        outputs.check_model_target(output, force)  # A file may have appeared there in the meantime.
        taken = modelfile.save(shrunk, output)
    console.say(f"Kept {summary.features(shrunk):,} of {console.counted(summary.features(model), 'feature')}")
    if before is not None and after is not None:
        console.say_table(["", "before", "after", "change"], _changes(before, after), numeric=(1, 2, 3))
    elif model.settings.precision is not None:
        notice("the threshold for `sure` was set before shrinking; check its precision with --data")
    console.say(f"Saved {output}: {taken:,} bytes")


def _bytes(size: str) -> int:
    if (found := _SIZE.fullmatch(size.strip().lower())) is None:
        raise TallyError(
            f"--size takes bytes, kB, MB, GB, KiB, MiB or GiB, such as 500kB or 1.5MB, not {quoted(size)}"
        )
    return int(Fraction(found[1]) * _UNITS[found[2]])


def _changes(before: Evaluation, after: Evaluation) -> Iterator[tuple[str, str, str, str]]:
    for field, (name, is_share) in _FIGURES.items():
        old, new = getattr(before, field), getattr(after, field)
        if old is None or new is None:
            continue
        if is_share:
            yield name, f"{old:.2%}", f"{new:.2%}", f"{100 * (new - old):+z.2f} points"
        else:
            yield name, f"{old:.3f}", f"{new:.3f}", f"{new - old:+z.3f}"
