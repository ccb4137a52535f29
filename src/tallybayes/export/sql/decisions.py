"""The last part of a query: from scores to a label, a probability and `sure`, as `Decisions` makes them.

A rule that the model does not use adds no table to the query.
"""

from tallybayes._util.typing import Floats
from tallybayes.export.sql.dialects import Dialect, write_float
from tallybayes.model.decisions import NEVER_SURE
from tallybayes.model.label_calibration import MAX_EVIDENCE, OTHERS_FLOOR
from tallybayes.model.leads import LENGTH_POWER, MAX_GAP, RIVALS, Profiles
from tallybayes.model.model import Model


def list_templates(model: Model) -> list[str]:
    """Return the templates that follow `scores.sql`."""
    if model.schema.multilabel:
        return ["calibration.sql"] * (model.thresholds.calibration is not None) + ["several_labels.sql"]
    return ["leads.sql"] * (model.class_thresholds.min_leads is not None) + ["one_label.sql"]


def write_fields(model: Model, dialect: Dialect) -> dict[str, str]:
    thresholds, by_class, n_classes = model.thresholds, model.class_thresholds, len(model.classes)
    least = -NEVER_SURE if thresholds.min_confidence is None else thresholds.min_confidence

    def to_list(values: Floats | None, default: float) -> list[float]:
        return [default] * n_classes if values is None else values.tolist()

    classes = zip(
        range(n_classes),
        model.classes,
        to_list(by_class.cutoffs, 0.0),
        to_list(by_class.min_confidences, -NEVER_SURE if model.schema.multilabel else least),
        to_list(by_class.min_leads, 0.0),
        strict=True,
    )
    numbers = {
        "sharpness": model.inverse_temperature,
        "familiarity": thresholds.min_known_fraction,
        "threshold": least,
        "max_gap": MAX_GAP,
        "lead_power": LENGTH_POWER,
        "max_evidence": MAX_EVIDENCE,
        "others_floor": OTHERS_FLOOR,
        **({} if thresholds.calibration is None else thresholds.calibration._asdict()),
    }
    has_leads = by_class.min_leads is not None
    return {name: write_float(number) for name, number in numbers.items()} | {
        "classes": dialect.write_values(classes),
        "profiles": dialect.write_values(_list_profiles(by_class.profiles) or [(-1, 0, 0.0)]),
        "rank": _write_rank(model),
        "at_least_one": dialect.write_literal(thresholds.at_least_one),
        "ranked": "tb_ranked" if thresholds.calibration is None else "tb_calibrated",
        "readable": "tb_leading" if has_leads else "tb_readable",
        "last_rival": str(RIVALS + 1),
        "n_rivals": str(max(min(n_classes - 1, RIVALS), 1)),
    }


def _list_profiles(profiles: Profiles | None) -> list[tuple[int, int, float]]:
    """Return (class, neighbour, weight) for each weight that is not 0."""
    if profiles is None:
        return []
    where = profiles.weights.nonzero()
    return list(
        zip(
            where[0].tolist(), profiles.classes[where].tolist(), profiles.weights[where].tolist(), strict=True
        )
    )


def _write_rank(model: Model) -> str:
    """Write what a row's classes are put in order by, so that its label comes first."""
    if (shifts := model.class_thresholds.shifts) is None:
        return "score"
    cases = " ".join(f"WHEN {at} THEN {write_float(x)}" for at, x in enumerate(shifts.tolist()) if x)
    logit = f"score * {write_float(model.inverse_temperature)}"
    return f"{logit} + CASE class {cases} ELSE 0e0 END" if cases else logit
