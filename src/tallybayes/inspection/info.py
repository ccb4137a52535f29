"""What a model holds."""

from dataclasses import asdict
from typing import Any

from tallybayes.inspection.crosses import list_crosses
from tallybayes.inspection.targets import describe_targets
from tallybayes.inspection.top_features import find_top_features
from tallybayes.model.model import Model
from tallybayes.tally import Tally


def describe_model(model: Model, top: int | None = None) -> dict[str, Any]:
    """Return the fields of `info --json`. With `top`, add that many of each class's top features."""
    state, estimate = model.state, model.estimate
    fields = {
        "rows": to_count(model.n_rows),
        "classes": {label: to_count(rows) for label, rows in zip(state.classes, state.rows, strict=False)},
        "features": count_features(model),
        "rule": model.settings.rule,
        "estimated_accuracy": estimate.accuracy if estimate and model.classes else None,
        "tally_digest": state.digest if isinstance(state, Tally) else None,
        "columns": {column.inputs[0]: column.kind for column in model.schema.columns if column.flag_help},
        "crosses": list_crosses(model),
        "encoder": model.schema.encoder and asdict(model.schema.encoder),
        "multilabel": model.schema.multilabel,
        "precision": model.settings.precision,
        "targets": list(describe_targets(model)),
        "tuned_at_rows": to_count(estimate.model_rows) if estimate else None,
        "tuning_is_due": model.tuning_is_due,
        "refined": model.refinement is not None,
        "shrunk": model.is_shrunk,
    }
    if top is not None:
        fields["top"] = find_top_features(model, top)
    return fields


def count_features(model: Model) -> int:
    """Return how many words, pairs, subwords and values have weights. Numbers or vectors count as one."""
    sources = model.state.counts if isinstance(model.state, Tally) else model.scorer.columns
    return sum(
        column.n_features(source) for column, source in zip(model.schema.columns, sources, strict=True)
    )


def to_count(rows: float) -> float:
    """Return a sum of row weights, as an int if it is whole."""
    return int(rows) if rows == int(rows) else float(rows)
