"""The test report: one HTML page that needs no script, no network and no other file."""

import os
from collections.abc import Sequence
from importlib.resources import files

from tallybayes._util.atomic import replace_file
from tallybayes.errors import import_extra
from tallybayes.inspection import explain, highlight
from tallybayes.inspection.class_sizes import find_rarer_class
from tallybayes.inspection.metrics import Metrics, sum_and_rank
from tallybayes.inspection.report import charts
from tallybayes.inspection.report.error_analysis import ErrorAnalysis
from tallybayes.inspection.report.verdict import judge_model
from tallybayes.inspection.top_features import find_top_features
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import escape_controls
from tallybayes.kinds.crosses import count_crosses
from tallybayes.model.model import Model
from tallybayes.training.labelled_source import LabelledSource

_TOP_FEATURES = 8
_LONGEST_NAME, _LONGEST_CROSS = 60, 400  # In characters. A cross that is cut short would say something else.


def write_report(path: str | os.PathLike[str], model: Model, rows: LabelledSource, title: str) -> Metrics:
    """Test the model on the rows, reading them once, and write the page."""
    jinja2 = import_extra("jinja2", "report")
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__name__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        text=lambda value: highlight.to_plain_text(escape_controls(str(value))),
        count=lambda value: f"{round(value, 2):,}".removesuffix(".0"),
        percent=lambda value: f"{value:.1%}",
        shaded=highlight.spans_to_html,
    )
    sources = [os.fspath(spec) for spec in rows.source.specs] if isinstance(rows.source, FileSource) else []
    errors = ErrorAnalysis(model)
    sums, curves = sum_and_rank(model, rows, errors.add)
    metrics = sums.to_metrics(curves)
    per_class, rarer = metrics["per_class"], find_rarer_class(model)
    weakest_first = sorted(per_class.items(), key=lambda item: (item[1]["f1"], -item[1]["rows"]))
    page = templates.get_template("page.html").render(
        title=title,
        sources=sources,
        folder=_find_shared_folder(sources),
        model=model,
        metrics=metrics,
        errors=errors,
        classes=[*weakest_first, *((label, None) for label in model.classes if label not in per_class)],
        top_features=find_top_features(model, _TOP_FEATURES),
        reliability=charts.plot_reliability(sums.reliability),
        tradeoff=charts.plot_tradeoff(*errors.trace_tradeoff(metrics["rows"]), metrics),
        verdict=judge_model(model, metrics),
        rarer=rarer,
        precision_recall=charts.plot_precision_recall(
            [curve for label, curve in curves.items() if rarer in (None, label)]
        ),
        longest_name=_LONGEST_CROSS if count_crosses(model.schema.columns) else _LONGEST_NAME,
        charts=charts,
        explain=explain,
    )
    with replace_file(path) as file:
        file.write(page.encode())
    return metrics


def _find_shared_folder(sources: Sequence[str]) -> str:
    """Return the folder that all the sources are in, if there is one. The page does not show it."""
    folders = {os.path.dirname(source.rstrip(os.sep)) for source in sources}
    return os.path.join(folders.pop(), "") if len(folders) == 1 else ""
