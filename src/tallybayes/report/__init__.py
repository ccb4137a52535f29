"""`test --report`: one HTML page that needs no script, no network and no other file."""

import os
from collections.abc import Sequence
from importlib.resources import files

from tallybayes import explaining, passages
from tallybayes._util import atomic
from tallybayes.counting import Rows
from tallybayes.errors import require
from tallybayes.evaluation import Evaluation, evaluate
from tallybayes.io.format_value import escape_controls
from tallybayes.model import Model, Shrunk
from tallybayes.report import charts
from tallybayes.report.findings import Findings
from tallybayes.telling import telling

_TELLING = 8


def write_report(path: str, model: Model, rows: Rows, name: str, sources: Sequence[str]) -> Evaluation:
    """Test the model called `name` on the rows of `sources`, reading them once, and write the page."""
    jinja2 = require("jinja2", "report")
    folder = files(__name__)
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda file: (folder / file).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        text=lambda value: passages.as_plain_text(escape_controls(str(value))),
        count=lambda value: f"{round(value, 2):,}".removesuffix(".0"),
        percent=lambda value: f"{value:.1%}",
        shaded=passages.as_html,
    )
    findings = Findings(model)
    found = evaluate(model, rows, findings.add)
    weakest = sorted(found.per_class.items(), key=lambda item: (item[1].f1, -item[1].rows))
    page = templates.get_template("page.html").render(
        name=os.path.basename(name),
        sources=sources,
        folder=_shared_folder(sources),
        model=model,
        shrunk=isinstance(model.body, Shrunk),
        found=found,
        findings=findings,
        classes=[*weakest, *((label, None) for label in model.classes if label not in found.per_class)],
        telling=telling(model, _TELLING),
        reliability=charts.reliability(found),
        tradeoff=charts.tradeoff(*findings.tradeoff(found.rows), found),
        charts=charts,
        explaining=explaining,
    )
    with atomic.replace_file(path) as file:
        file.write(page.encode())
    return found


def _shared_folder(sources: Sequence[str]) -> str:
    """The folder that all the sources are in, if there is one. A reader of the page need not see it."""
    folders = {os.path.dirname(source.rstrip(os.sep)) for source in sources}
    return os.path.join(folders.pop(), "") if len(folders) == 1 else ""
