"""The command `explain`, which shows what each word or value adds to an answer."""

import json
import sys
from collections.abc import Iterable

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import TallyError, quote_all
from tallybayes.inspection.explain import (
    Explanation,
    explain_row,
    format_signed,
    highlight_texts,
    list_contributions,
    name_sides,
    state_answer,
)
from tallybayes.inspection.highlight import AGAINST_COLOUR, FOR_COLOUR, Span, to_plain_text
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import escape_controls
from tallybayes.io.memory import MemorySource
from tallybayes.kinds.values import take_rows
from tallybayes.model.model import Model

_MAX_CHARACTERS = 4000
_MAX_FEATURES = 15


@click.command()
@options.model
@click.argument("text", required=False)
@click.option("--data", metavar="FILE", help="Explain each row of FILE, or of standard input for -.")
@click.option("--label", metavar="LABEL", help="The class to explain.  [default: the likeliest]")
@click.option("--against", metavar="LABEL", help="The class to compare it with.  [default: the best other]")
@options.as_json
@options.moved_encoder
@options.reading
def explain(
    path: str,
    text: str | None,
    data: str | None,
    label: str | None,
    against: str | None,
    as_json: bool,
    encoder: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Show why MODEL gives TEXT its label: what each word or value adds. A TEXT of - means --data -."""
    if (text is None) == (data is None):
        raise TallyError("give either a TEXT to explain or --data FILE")
    if text == "-":
        data = text
    n_threads = thread_count(threads)
    source = FileSource([] if data is None else [data], format=format, encoding=encoding)
    options.check_output(None, source, [path])
    model = modelfile.load(path, encoder)
    for asked in (label, against):
        if asked is not None:
            model.find_class(asked)
    if data is None:
        explanation = _explain_text(model, text, against, label)
        if as_json:
            console.print_json(explanation.to_dict())
        else:
            _print_explanation(explanation)
        return
    with options.start_reading(
        source, model.schema.label, not sys.stdout.isatty(), model.schema.file_columns
    ):
        for batch in source.batches(model.schema.inputs, only=True):
            values = model.read(batch, n_threads)
            for row in range(batch.rows):
                explanation = explain_row(model, take_rows(values, slice(row, row + 1)), against, label)
                if as_json:
                    print(json.dumps(explanation.to_dict(), allow_nan=False))
                else:
                    console.print_result(batch.where(row))
                    _print_explanation(explanation)
                    console.print_result()
            sys.stdout.flush()


def _explain_text(model: Model, text: str | None, against: str | None, label: str | None) -> Explanation:
    if len(model.schema.columns) > 1 and not model.schema.has_text:
        raise TallyError(
            f"the model reads the columns {quote_all(model.schema.inputs)}; give rows with --data"
        )
    return explain_row(model, model.read(MemorySource([text]).batch), against, label)


def _print_explanation(explanation: Explanation) -> None:
    console.print_result(state_answer(explanation))
    if explanation.against == explanation.label:
        console.print_result(
            "That class is compared with itself, so there is nothing to show; change --against"
        )
        return
    favoured, against = map(escape_controls, name_sides(explanation))
    _print_shaded([Span(f"+ for {favoured}", 1), Span("   "), Span(f"- for {against}", -1)])
    console.print_result()
    if texts := highlight_texts(explanation, _MAX_CHARACTERS):
        for column, spans in texts:
            _print_shaded([Span(f"{escape_controls(column)}: "), *spans])
        console.print_result()
    rows = [*list_contributions(explanation, _MAX_FEATURES), ("(margin)", explanation.margin)]
    console.print_table(
        ["adds", "feature"], ([format_signed(value), name] for name, value in rows), numeric=[0]
    )


def _print_shaded(spans: Iterable[Span]) -> None:
    """Print in colour, where standard output takes it. Dark letters on a tint suit any terminal's theme."""
    from rich.color import Color
    from rich.console import Console
    from rich.style import Style
    from rich.text import Text

    encoding, line = sys.stdout.encoding or "utf-8", Text()
    for span in spans:
        style = None
        if span.shade:
            depth = 0.2 + 0.65 * abs(span.shade)
            tint = (
                255 - depth * (255 - level) for level in (FOR_COLOUR if span.shade > 0 else AGAINST_COLOUR)
            )
            style = Style(color="black", bgcolor=Color.from_rgb(*tint), underline=span.shade < 0)
        text = to_plain_text(span.text).replace("\n", "\n  ")
        line.append(text.encode(encoding, "backslashreplace").decode(encoding), style)
    terminal = Console()
    with terminal.capture() as captured:
        terminal.print(line, soft_wrap=True)
    sys.stdout.write(captured.get())
