"""The flags that several commands share, and what is made of them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import click

from tallybayes import outputs
from tallybayes.cli import console
from tallybayes.errors import TallyError
from tallybayes.io.detect import FORMATS
from tallybayes.io.files import FileSource
from tallybayes.settings import RULES, VARIANCES

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _columns(flag: str, meaning: str) -> Decorator:
    return click.option(
        flag, metavar="COL,…", multiple=True, callback=lambda *given: ",".join(given[2]), help=meaning
    )


model = click.argument("path", metavar="MODEL")
data = click.argument("specs", metavar="DATA...", nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Let the model replace a file that is not a model.")
precision = click.option(
    "--precision", type=float, metavar="P", help="Be sure only where a share P of answers are right."
)
label = click.option("--label", metavar="COL", help="The column of labels, if not the one used in training.")
weight = click.option(
    "--weight", metavar="COL", help="The column of weights, if not the one used in training."
)
label_separator = click.option(
    "--label-separator", metavar="TEXT", help="What stands between several labels in one cell."
)

reading = together(
    click.option(
        "--format", type=click.Choice(FORMATS), help="The format of DATA, if its name does not say."
    ),
    click.option(
        "--encoding", metavar="NAME", default="utf-8", show_default=True, help="The text encoding of DATA."
    ),
    click.option("--threads", type=int, metavar="N", help="How many threads to use.  [default: all cores]"),
)
"""Gives `format`, `encoding` and `threads`."""

columns = together(
    click.option("--label", metavar="COL", default="label", show_default=True, help="The column of labels."),
    _columns("--text", "Columns of text. Once any kind is named, only named columns are used."),
    _columns("--category", "Columns of categories."),
    _columns("--number", "Columns of numbers."),
    _columns("--ignore", "Columns to leave out."),
    click.option("--weight", metavar="COL", help="A column that says how much each row counts."),
    click.option(
        "--multilabel", is_flag=True, help="A row may have several labels. Lists of labels imply it."
    ),
    label_separator,
    click.option("--features", metavar="words,pairs,subwords", help="[default: all for auto, else words]"),
    click.option("--buckets", type=int, metavar="N", help="Hash pairs into N buckets, to bound memory."),
)
"""With `rule`, gives arguments of `Plan.of`."""

rule = together(
    click.option("--rule", type=click.Choice(RULES), default="auto", show_default=True),
    click.option("--alpha", type=float, default=1.0, show_default=True, help="A named rule's smoothing."),
    click.option(
        "--prior", metavar="counted|uniform|a=0.1,b=0.9", help="[default: counted; for complement, uniform]"
    ),
    click.option(
        "--variance",
        type=click.Choice(VARIANCES),
        default="class",
        show_default=True,
        help="Of numbers, under a named rule.",
    ),
)


@contextmanager
def opened(data: FileSource, label: str, bar: bool = True) -> Iterator[FileSource]:
    """Tell `data` the name of its label column, and show a progress bar while it is read."""
    data.label = label
    if not bar or is_typed(data):
        yield data
        return
    with console.progress("reading") as data.progress:
        yield data


def is_typed(data: FileSource) -> bool:
    """Tell whether some of the data is to be typed at a terminal."""
    return "-" in data.specs and sys.stdin is not None and sys.stdin.isatty()


def check_output(output: str | None, data: FileSource, models: Sequence[str] = ()) -> None:
    """Refuse an output that would destroy a model or an input. None and `-` mean standard output."""
    if output is not None and output != "-":
        outputs.check_output(output, chain(models, data.paths()))
    outputs.check_standard_output(chain(models, data.paths()))


def check_model_output(output: str, force: bool, data: FileSource, models: Sequence[str] = ()) -> None:
    """Refuse to write a model over the `data`, the `models` or, without `force`, any other kind of file."""
    if output == "-":
        raise TallyError("a model is written to a file; give -o a name")
    outputs.check_model_target(output, force, chain(models, data.paths()))
    outputs.check_standard_output(chain(models, data.paths()))
