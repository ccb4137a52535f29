"""The command `test`, which measures a model on labelled rows."""

import os
from collections.abc import Iterator

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.errors import TallyError, quote
from tallybayes.inspection.class_sizes import find_commonest_class, find_rarer_class
from tallybayes.inspection.metrics import Metrics, evaluate
from tallybayes.io.files import FileSource
from tallybayes.model.model import Model
from tallybayes.training.labelled_source import LabelledSource


@click.command()
@options.model
@options.data
@options.label
@options.weight
@options.label_separator
@options.as_json
@click.option("--report", metavar="FILE.html", help="Also write a page of charts and mistakes.")
@options.moved_encoder
@options.reading
def test(
    path: str,
    specs: tuple[str, ...],
    label: str | None,
    weight: str | None,
    label_separator: str | None,
    as_json: bool,
    report: str | None,
    encoder: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Measure MODEL on labelled DATA that it has not learned."""
    if report == "-":
        raise TallyError("--report takes the name of a file, such as report.html")
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(report, data, [path])
    model = modelfile.load(path, encoder)
    with options.start_reading(data, label or model.schema.label, remembered=model.schema.file_columns):
        rows = LabelledSource(data, thread_count(threads), label, weight, label_separator)
        if report is None:
            metrics = evaluate(model, rows)
        else:
            from tallybayes.inspection.report import write_report

            metrics = write_report(report, model, rows, os.path.basename(path))
    if as_json:
        console.print_json(metrics)
    else:
        _print_metrics(model, metrics)
    if report is not None:
        console.print_message(f"Saved {report}")


def _print_metrics(model: Model, metrics: Metrics) -> None:
    for name, figure in _list_figures(model, metrics):
        console.print_result(f"{name:<19}{figure}")
    console.print_result()
    console.print_table(
        ["label" if "micro_f1" in metrics else "class", "rows", "precision", "recall", "F1", "AUC", "AP"],
        (
            [
                label,
                f"{round(own['rows'], 2):,}",
                f"{own['precision']:.3f}",
                f"{own['recall']:.3f}",
                f"{own['f1']:.3f}",
                _format_figure(own["auc"]),
                _format_figure(own["average_precision"]),
            ]
            for label, own in metrics["per_class"].items()
        ),
        numeric=range(1, 7),
    )


def _list_figures(model: Model, metrics: Metrics) -> Iterator[tuple[str, str]]:
    yield "Rows", f"{round(metrics['rows'], 2):,}"
    meaning = " (all of a row's labels right)" if "micro_f1" in metrics else ""
    yield "Accuracy", f"{metrics['accuracy']:.1%}{meaning}"
    commonest, rarer = model.classes[find_commonest_class(model)], find_rarer_class(model)
    yield "Baseline", f"{metrics['baseline']:.1%} (always answering {quote(commonest)})"
    if "micro_f1" in metrics:
        yield "Micro-F1", f"{metrics['micro_f1']:.3f}"
    yield "Macro-F1", f"{metrics['macro_f1']:.3f}"
    whose = "" if rarer is None else f" (of {quote(rarer)})"
    yield "AUC", _format_figure(metrics["auc"])
    yield "Average precision", _format_figure(metrics["average_precision"]) + whose
    yield "Log loss", f"{metrics['log_loss']:.3f}"
    yield "Calibration error", f"{metrics['ece']:.3f}"
    right = "" if metrics["precision"] is None else f", and {metrics['precision']:.1%} of those are right"
    yield "Sure", f"{metrics['coverage']:.1%} of rows{right}"


def _format_figure(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
