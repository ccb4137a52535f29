"""Notices about rows and labels that are probably not what the user meant."""

import shlex

from tallybayes._util.typing import Label
from tallybayes.errors import count_of, notice, quote_all
from tallybayes.features.label_types import strip_point_zero
from tallybayes.features.schema import Schema
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.lookalikes import group_lookalikes
from tallybayes.kinds.number import NumberColumn
from tallybayes.model.model import Model
from tallybayes.tally import Tally

_MAX_LOOKALIKE_NOTICES = 5
_MAX_LEAK_NOTICES = 5


def report_skipped(n_rows: int) -> None:
    if n_rows:
        notice(f"skipped {count_of(n_rows, 'row')} with an empty label")


def report_lookalikes(classes: tuple[Label, ...]) -> None:
    """Give notice of labels that look like the debris of a format, or like one another, as 1 and 1.0 do."""
    from tallybayes.features.label_debris import describe_debris

    texts = [label for label in classes if isinstance(label, str)]
    if debris := describe_debris(texts):
        notice(debris)
    for *others, last in group_lookalikes(texts, strip_point_zero)[:_MAX_LOOKALIKE_NOTICES]:
        renames = " ".join(shlex.quote(f"{label}={last}") for label in others)
        notice(
            f"the labels {quote_all([*others, last])} look alike but are separate classes; "
            f"to join them, run: tallybayes relabel MODEL {renames}"
        )


def report_leaks(batch: Batch, schema: Schema) -> None:
    """Give notice of a column that is a copy of the labels, as when X still holds y."""
    columns = batch.columns
    copies = [name for name in schema.inputs if name in columns and not schema.multilabel]
    for rows in (slice(32), slice(None)):  # The first few rows clear nearly every column.
        if copies:
            labels = convert.to_strings(columns[schema.label][rows]).to_bytes()
            copies = [name for name in copies if convert.to_strings(columns[name][rows]).to_bytes() == labels]
    if copies and len(convert.factorise(convert.to_strings(columns[schema.label]))[0]) > 1:
        notice(
            f"column {quote_all(copies)} of X equals y, so it gives the answer away; drop it, or use ignore="
        )


def report_leaking_columns(model: Model) -> None:
    """Give notice of each column that gives the label away, as one that was filled in afterwards does."""
    from tallybayes.training.leaks import find_leaks

    for name, cause in list(dict(find_leaks(model)).items())[:_MAX_LEAK_NOTICES]:
        notice(
            f"column {name!r} gives the answer away: {cause}. If new rows will not have it, the estimate is "
            "too high; leave it out with --ignore (ignore= in Python)"
        )


def report_presence_columns(model: Model) -> None:
    """Give notice of columns that have one value or none, as in `{"refund": True}`, under a classic rule.

    Such a rule ignores a missing cell, and so learns nothing from them.
    """
    if model.settings.rule == "auto" or not isinstance(tally := model.state, Tally):
        return
    names = []
    for column, counts in tally.columns:
        if isinstance(column, CategoryColumn | NumberColumn):
            table = counts.histogram if isinstance(column, NumberColumn) else counts.table(WORDS)  # type: ignore[attr-defined]
            if len(table) == 1 and (table.totals(rows=True) < tally.rows).any():
                names.append(column.name)
    if names:
        outcome = "nothing separates the classes" if len(names) == len(tally.counts) else "that adds nothing"
        notice(
            f"column {quote_all(names, 3)}: a cell has one value or is missing, and the rule "
            f"{model.settings.rule!r} ignores missing cells, so {outcome}. Use the default rule, or fill "
            "those cells with false or 0"
        )


def report_if_tuning_is_due(model: Model) -> bool:
    """Give notice if the model has changed much since it was tuned, and return whether it has."""
    if (estimate := model.estimate) is None or not model.tuning_is_due:
        return False
    notice(
        f"tuning is due: the model was tuned at {count_of(round(estimate.model_rows), 'row')} and "
        f"{count_of(estimate.n_classes, 'class', 'classes')}, and now has {model.n_rows:,.0f} and "
        f"{len(model.classes)}. Run `tune` on rows that it has learned"
    )
    return True
