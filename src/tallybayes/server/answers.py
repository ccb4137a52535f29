"""A model's answers and explanations, as the JSON of the servers."""

from typing import Any, TypeAlias

from tallybayes.inspection.explain import Explanation, explain_row, highlight_texts
from tallybayes.inspection.highlight import to_plain_text
from tallybayes.io.writers.output_columns import to_python
from tallybayes.kinds.values import take_rows
from tallybayes.model.model import Model
from tallybayes.model.predictions import predict_rows
from tallybayes.server.rows import Rows, read_values

SHOWN_CHARACTERS = 10_000

Answers: TypeAlias = list[dict[str, Any]]


def list_answers(model: Model, rows: Rows, threads: int, top: int) -> Answers:
    """Return the rows of the table that `Classifier.answers` would."""
    columns = predict_rows(model, read_values(model, rows, threads), threads, top).to_columns(model.classes)
    cells = zip(*map(to_python, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def list_explanations(
    model: Model, rows: Rows, threads: int, against: object, label: object
) -> list[dict[str, Any]]:
    """Return the fields of `explain --json` for each row, with its shaded `texts`."""
    values = read_values(model, rows, threads)
    each_row = (take_rows(values, slice(row, row + 1)) for row in range(len(values[0])))
    explanations = (explain_row(model, row, against, label) for row in each_row)
    return [{**each.to_dict(), "texts": shade_texts(each)} for each in explanations]


def shade_texts(explanation: Explanation) -> dict[str, list[tuple[str, float]]]:
    """Return each text column in pieces, each with a shade from −1 (against the label) to 1 (for it)."""
    return {
        column: [(to_plain_text(span.text), round(span.shade, 2)) for span in spans]
        for column, spans in highlight_texts(explanation, SHOWN_CHARACTERS)
    }
