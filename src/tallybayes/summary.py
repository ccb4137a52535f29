"""What a model holds."""

from typing import Any

from tallybayes.counts import TokenCounts
from tallybayes.model import Model
from tallybayes.tally import Tally
from tallybayes.weights.scoring import TokenWeights, Vocabulary


def info(model: Model) -> dict[str, Any]:
    """The fields of `info --json`."""
    body, made = model.body, model.estimate
    return {
        "rows": whole(body.total),
        "classes": {label: whole(rows) for label, rows in zip(body.classes, body.rows, strict=False)},
        "features": features(model),
        "rule": model.settings.rule,
        "estimated_accuracy": made.accuracy if made and model.classes else None,
        "tally_digest": body.digest if isinstance(body, Tally) else None,
        "columns": {column.name: column.kind for column in model.schema.columns},
        "multilabel": model.schema.multilabel,
        "precision": model.settings.precision,
        "tuned_at_rows": whole(made.rows) if made else None,
        "tuning_is_due": model.tuning_is_due,
        "refined": model.refinement is not None,
        "shrunk": not isinstance(body, Tally),
    }


def features(model: Model) -> int:
    """How many words, pairs, subwords and values have weights. A number column counts as one."""
    return sum(
        1 if known is None else sum(len(known.keys(family)) for family in model.schema.used(column))
        for column, known in zip(model.schema.columns, vocabularies(model), strict=True)
    )


def vocabularies(model: Model) -> list[Vocabulary | None]:
    """Each column's features, or None for a number. A model with no classes has these too."""
    if isinstance(model.body, Tally):
        return [counts if isinstance(counts, TokenCounts) else None for counts in model.body.columns]
    return [c.vocabulary if isinstance(c, TokenWeights) else None for c in model.scoring.columns]


def whole(rows: float) -> float:
    """A sum of weights, as an int if it is whole."""
    return int(rows) if rows == int(rows) else float(rows)
