"""The flags that several commands share, and what is made of them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import click

from tallybayes.cli import console
from tallybayes.errors import TallyError
from tallybayes.io.detect import FORMATS
from tallybayes.io.files import FileSource
from tallybayes.io.header import join_labels, parse_columns
from tallybayes.io.source import DEFAULT_ENCODING, DEFAULT_LABEL
from tallybayes.io.writers import OUTPUT_FORMATS
from tallybayes.kinds import list_flags
from tallybayes.model.settings import RULES, VARIANCES, Settings
from tallybayes.modelfile import overwrite

Decorator = Callable[[Any], Any]
_COLUMNS_KEY = "tallybayes.columns"


def combine(*decorators: Decorator) -> Decorator:
    """Make one decorator of several, in the order in which they would be written."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def column_list(flag: str, meaning: str) -> Decorator:
    """Make a flag that takes names with commas between them, and may be repeated."""
    return click.option(
        flag, metavar="COL,…", multiple=True, callback=lambda *given: ",".join(given[2]), help=meaning
    )


def _label_list(default: str | None, meaning: str) -> Decorator:
    """Make the flag `--label`, which may be repeated."""
    return click.option(
        "--label",
        metavar="COL,…",
        multiple=True,
        callback=lambda *given: join_labels(given[2]) if given[2] else default,
        help=meaning,
    )


def _by_class(flag: str, metavar: str, meaning: str) -> Decorator:
    """Make a flag that may be repeated, and gives numbers by label. One with no label has the key None."""

    def parse(_context: object, _option: object, texts: Sequence[str]) -> dict[str | None, float] | None:
        numbers: dict[str | None, float] = {}
        for text in texts:
            label, equals, number = text.rpartition("=")  # A label may hold `=` itself.
            if equals and label in numbers:
                raise click.BadParameter(f"{label!r} is named twice")
            try:
                numbers[label if equals else None] = float(number)
            except ValueError:
                raise click.BadParameter(f"write it as {metavar}, with a number, not {text!r}") from None
        return numbers or None

    return click.option(flag, metavar=metavar, multiple=True, callback=parse, help=meaning)


def _keep_columns(context: click.Context, _: object, names: str | None) -> None:
    context.meta[_COLUMNS_KEY] = parse_columns(names)


model = click.argument("path", metavar="MODEL")
data = click.argument("specs", metavar="DATA...", nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Let the model replace a file that is not a model.")
targets = combine(
    _by_class(
        "--precision",
        "[LABEL=]P",
        "The share of sure answers that should be right, such as 0.95: of all, or of those of one class.",
    ),
    _by_class("--recall", "LABEL=R", "The share of a class's rows that should be found, such as spam=0.9."),
    _by_class("--cost", "LABEL=N", "Missing this class costs N times as much as another mistake."),
    click.option(
        "--reject",
        type=float,
        metavar="SHARE",
        help="Give up this share of familiar rows as unsure, such as 0.05, to catch rows of no known class.",
    ),
)
"""It gives `precision`, `recall`, `cost` and `reject`."""
label = _label_list(None, "The column of labels, or a 0/1 column for each, if not as in training.")
weight = click.option(
    "--weight", metavar="COL", help="The column of weights, if not the one used in training."
)
moved_encoder = click.option(
    "--encoder", metavar="NAME_OR_FOLDER", help="Where the encoder of MODEL is, if it has moved."
)
label_separator = click.option(
    "--label-separator", metavar="TEXT", help="What stands between several labels in one cell."
)

reading = combine(
    click.option(
        "--columns",
        metavar="NAME,…",
        expose_value=False,
        callback=_keep_columns,
        help="Names for the columns of DATA that has no header, in order.",
    ),
    click.option(
        "--format", type=click.Choice(FORMATS), help="The format of DATA, if its name does not say."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        default=DEFAULT_ENCODING,
        show_default=True,
        help="The text encoding of DATA.",
    ),
    click.option("--threads", type=int, metavar="N", help="How many threads to use.  [default: all cores]"),
)
"""It gives `format`, `encoding` and `threads`. `start_reading` applies `--columns`."""

writing = combine(
    click.option("-o", "--output", metavar="FILE", help="Write here, in the format of the extension."),
    click.option(
        "--output-format", type=click.Choice(OUTPUT_FORMATS), help="[default: that of DATA, or csv]"
    ),
    click.option(
        "--output-separator",
        metavar="CHAR",
        help="Of CSV output. ';' also gives decimal commas, for European spreadsheets.  [default: ,]",
    ),
    click.option(
        "--prefix", metavar="TEXT", default="", help="Put this before the names of the added columns."
    ),
)
"""It gives `output`, `output_format`, `output_separator` and `prefix`."""

columns = combine(
    _label_list(
        DEFAULT_LABEL, f"The column of labels, or a 0/1 column for each.  [default: {DEFAULT_LABEL}]"
    ),
    *(column_list(f"--{kind}", meaning) for kind, meaning in list_flags().items()),
    click.option(
        "--encoder", metavar="NAME_OR_FOLDER", help="Also embed the text columns with this sentence encoder."
    ),
    column_list("--ignore", "Columns to leave out."),
    click.option("--weight", metavar="COL", help="A column that says how much each row counts."),
    click.option(
        "--multilabel", is_flag=True, help="A row may have several labels. Lists of labels imply it."
    ),
    label_separator,
    click.option("--features", metavar="words,pairs,subwords", help="[default: all for auto, else words]"),
    click.option("--buckets", type=int, metavar="N", help="Hash pairs into N buckets, to bound memory."),
)
"""With `rule`, it gives the arguments of `TrainOptions.from_arguments`."""

rule = combine(
    click.option(
        "--rule",
        type=click.Choice(RULES),
        default=Settings.rule,
        show_default=True,
        help="How counts become weights. auto tunes itself; the others are the classic rules.",
    ),
    click.option(
        "--alpha", type=float, default=Settings.alpha, show_default=True, help="A classic rule's smoothing."
    ),
    click.option(
        "--prior", metavar="counted|uniform|a=0.1,b=0.9", help="[default: counted; for complement, uniform]"
    ),
    click.option(
        "--variance",
        type=click.Choice(VARIANCES),
        default=Settings.variance,
        show_default=True,
        help="Of numbers, under a classic rule.",
    ),
)


@contextmanager
def start_reading(
    data: FileSource, label: str, show_bar: bool = True, remembered: tuple[str, ...] = ()
) -> Iterator[FileSource]:
    """Tell `data` the names of its columns, and show a progress bar until the block ends.

    `remembered` is a model's `file_columns`.
    """
    data.label, data.remembered_columns = label, remembered
    data.columns = click.get_current_context().meta.get(_COLUMNS_KEY, ())
    if not show_bar or is_typed(data):
        yield data
        return
    with console.show_progress("reading") as data.progress:
        yield data


def is_typed(data: FileSource) -> bool:
    """Tell whether some of the data is to be typed at a terminal."""
    return "-" in data.specs and sys.stdin is not None and sys.stdin.isatty()


def check_output(output: str | None, data: FileSource, models: Sequence[str] = ()) -> None:
    """Refuse an output that would destroy a model or an input. None and `-` mean standard output."""
    if output is not None and output != "-":
        overwrite.check_output(output, chain(models, data.paths()))
    overwrite.check_standard_output(chain(models, data.paths()))


def check_model_output(output: str, force: bool, data: FileSource, models: Sequence[str] = ()) -> None:
    """Refuse to write a model over the `data`, the `models` or, without `force`, any other kind of file."""
    if output == "-":
        raise TallyError("a model is written to a file; give -o a name")
    overwrite.check_model_target(output, force, chain(models, data.paths()))
    overwrite.check_standard_output(chain(models, data.paths()))
