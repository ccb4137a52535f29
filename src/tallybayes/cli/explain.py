"""`explain`."""

import json
import sys
from collections.abc import Iterable

import click

from tallybayes import explaining, modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import TallyError, listed
from tallybayes.explaining import Explanation
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import escape_controls
from tallybayes.io.memory import MemorySource
from tallybayes.model import Model
from tallybayes.passages import AGAINST, FOR, Piece, as_plain_text

_CHARACTERS = 4000
_FEATURES = 15


@click.command()
@options.model
@click.argument("text", required=False)
@click.option("--data", metavar="FILE", help="Explain each row of FILE, or of standard input for -.")
@click.option("--label", metavar="LABEL", help="The class to explain.  [default: the likeliest]")
@click.option("--against", metavar="LABEL", help="The class to compare it with.  [default: the best other]")
@options.as_json
@options.reading
def explain(
    path: str,
    text: str | None,
    data: str | None,
    label: str | None,
    against: str | None,
    as_json: bool,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Show why MODEL gives TEXT its label: what each word or value adds. A TEXT of - means --data -."""
    if (text is None) == (data is None):
        raise TallyError("give either a TEXT to explain or --data FILE")
    if text == "-":
        data = text
    thread_count(threads)
    source = FileSource([] if data is None else [data], format=format, encoding=encoding)
    options.check_output(None, source, [path])
    model = modelfile.load(path)
    for asked in (label, against):
        if asked is not None:
            model.index_of(asked)
    if data is None:
        found = _of_text(model, text, against, label)
        console.say_json(found.to_dict()) if as_json else _say(found)
        return
    with options.opened(source, model.schema.label, not sys.stdout.isatty()):
        for batch in source.batches(model.schema.names, only=True):
            values = model.values(batch)
            for row in range(batch.rows):
                found = explaining.explain(model, [cells[row : row + 1] for cells in values], against, label)
                if as_json:
                    print(json.dumps(found.to_dict(), allow_nan=False))
                else:
                    console.say(batch.where(row))
                    _say(found)
                    console.say()
            sys.stdout.flush()


def _of_text(model: Model, text: str | None, against: str | None, label: str | None) -> Explanation:
    if len(model.schema.columns) > 1 and not model.schema.has_text:
        raise TallyError(f"the model reads the columns {listed(model.schema.names)}; give rows with --data")
    return explaining.explain(model, model.values(MemorySource([text]).batch), against, label)


def _say(found: Explanation) -> None:
    console.say(explaining.verdict(found))
    if found.against == found.label:
        console.say("That class is compared with itself, so there is nothing to show; change --against")
        return
    for_, against = map(escape_controls, explaining.sides(found))
    _say_shaded([Piece(f"+ for {for_}", 1), Piece("   "), Piece(f"- for {against}", -1)])
    console.say()
    if passages := explaining.coloured(found, _CHARACTERS):
        for column, pieces in passages:
            _say_shaded([Piece(f"{escape_controls(column)}: "), *pieces])
        console.say()
    rows = [*explaining.terms(found, _FEATURES), ("(margin)", found.margin)]
    console.say_table(
        ["adds", "feature"], ([explaining.signed(value), name] for name, value in rows), numeric=[0]
    )


def _say_shaded(pieces: Iterable[Piece]) -> None:
    """Print in colour, where standard output takes it. Dark letters on a tint suit any terminal's theme."""
    from rich.color import Color
    from rich.console import Console
    from rich.style import Style
    from rich.text import Text

    encoding, line = sys.stdout.encoding or "utf-8", Text()
    for piece in pieces:
        style = None
        if piece.shade:
            depth = 0.2 + 0.65 * abs(piece.shade)
            tint = (255 - depth * (255 - level) for level in (FOR if piece.shade > 0 else AGAINST))
            style = Style(color="black", bgcolor=Color.from_rgb(*tint), underline=piece.shade < 0)
        text = as_plain_text(piece.text).replace("\n", "\n  ")
        line.append(text.encode(encoding, "backslashreplace").decode(encoding), style)
    terminal = Console()
    with terminal.capture() as captured:
        terminal.print(line, soft_wrap=True)
    sys.stdout.write(captured.get())
