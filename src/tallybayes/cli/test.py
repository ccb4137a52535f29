"""`test`."""

from collections.abc import Iterator

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.counting import Rows
from tallybayes.errors import TallyError
from tallybayes.evaluation import Evaluation, evaluate
from tallybayes.io.files import FileSource


@click.command()
@options.model
@options.data
@options.label
@options.weight
@options.label_separator
@options.as_json
@click.option("--report", metavar="FILE.html", help="Also write a page of charts and mistakes.")
@options.reading
def test(
    path: str,
    specs: tuple[str, ...],
    label: str | None,
    weight: str | None,
    label_separator: str | None,
    as_json: bool,
    report: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Measure MODEL on labelled DATA that it has not learned."""
    if report == "-":
        raise TallyError("--report takes the name of a file, such as report.html")
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(report, data, [path])
    model = modelfile.load(path)
    with options.opened(data, label or model.schema.label):
        rows = Rows(data, thread_count(threads), label, weight, label_separator)
        if report is None:
            found = evaluate(model, rows)
        else:
            from tallybayes.report import write_report

            found = write_report(report, model, rows, path, specs)
    if as_json:
        console.say_json(found.to_dict())
    else:
        _say(found)
    if report is not None:
        console.tell(f"Saved {report}")


def _say(found: Evaluation) -> None:
    for name, figure in _figures(found):
        console.say(f"{name:<19}{figure}")
    console.say()
    console.say_table(
        ["class" if found.micro_f1 is None else "label", "rows", "precision", "recall", "F1"],
        (
            [label, f"{round(s.rows, 2):,}", f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}"]
            for label, s in found.per_class.items()
        ),
        numeric=range(1, 5),
    )


def _figures(found: Evaluation) -> Iterator[tuple[str, str]]:
    yield "Rows", f"{round(found.rows, 2):,}"
    if found.micro_f1 is None:
        yield "Accuracy", f"{found.accuracy:.1%}"
    else:
        yield "Accuracy", f"{found.accuracy:.1%} (all of a row's labels right)"
        yield "Micro-F1", f"{found.micro_f1:.3f}"
    yield "Macro-F1", f"{found.macro_f1:.3f}"
    yield "Log loss", f"{found.log_loss:.3f}"
    yield "Calibration error", f"{found.ece:.3f}"
    right = "" if found.precision is None else f", and {found.precision:.1%} of those are right"
    yield "Sure", f"{found.coverage:.1%} of rows{right}"
