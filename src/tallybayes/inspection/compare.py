"""The rules side by side: each one's leave-one-out accuracy, from one count and on the same rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypedDict

import numpy as np

from tallybayes import rules
from tallybayes._util.progress import start_stage
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Label
from tallybayes.errors import notice
from tallybayes.features.schema import Schema
from tallybayes.io.source import Source
from tallybayes.kinds.crosses import can_have_crosses, count_crosses
from tallybayes.kinds.values import Values, take_rows
from tallybayes.model.model import Model
from tallybayes.model.settings import Settings
from tallybayes.tally import Tally
from tallybayes.training.first_pass import count_for_training
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.loo.classic import ClassicLOO
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores
from tallybayes.tuning.thresholds import fit_thresholds
from tallybayes.tuning.tune import tune

ALPHAS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)

_MAX_EXAMPLES = 5
_EXAMPLE_CHARACTERS = 200


class RuleResult(TypedDict):
    rule: str
    alpha: float | None
    """None for `auto`."""
    accuracy: float


class InteractionsResult(TypedDict):
    """What `auto` reaches with interactions."""

    crosses: int
    accuracy: float


class Disagreement(TypedDict):
    """A row that `multinomial` and `ova` label differently. With several labels a row, each is a list."""

    text: str
    label: Label | list[Label]
    multinomial: Label | list[Label]
    ova: Label | list[Label]


class Comparison(TypedDict):
    """The fields of `compare --json`."""

    rows: int
    """How many rows the rules were tested on."""
    rules: list[RuleResult]
    disagreement: float
    """The share of those rows that `multinomial` and `ova` label differently, at the default α."""
    examples: list[Disagreement]
    interactions: InteractionsResult | None
    """None if there are not two columns to cross."""


def compare_rules(source: Source, options: TrainOptions) -> Comparison:
    """Compare `auto`, which must be the options' rule, with each classic rule at each of `ALPHAS`."""
    with count_for_training(source, options, keep_sample=True, searches=True) as counted:
        tally, settings = counted.plain.tally, options.settings
        rows = counted.make_tuning_rows(counted.plain)
        crossed = None
        if counted.crossed is not None:
            crossed = tune(counted.crossed.tally, settings, counted.make_tuning_rows(counted.crossed))
    start_stage("comparing")
    recipe, held_out = fit_recipe(tally, settings, rows)
    held_out = held_out.keep_reserved()
    rows = held_out.rows  # These are as much of the sample as `auto` had time for.
    results = [
        RuleResult(rule="auto", alpha=None, accuracy=_test(Model(tally, settings, recipe), held_out)[0])
    ]

    text_options = replace(tally.schema.text_options, families=options.classic_families)
    classic_tally = replace(tally, schema=tally.schema.with_text_options(text_options))
    names = list(rules.CLASSIC)
    if "subwords" in text_options.families and tally.schema.has_text:
        notice("bernoulli is left out, since it cannot use subwords")
        names.remove("bernoulli")
    given = {}
    tried = ordered_map(lambda rule: _try_rule(classic_tally, rule, rows), names, options.threads)
    for rule, (by_alpha, labels) in zip(names, tried, strict=True):
        results += by_alpha
        given[rule] = labels
    differs = (given["multinomial"] != given["ova"]).any(axis=1)
    return Comparison(
        rows=round(rows.observations.sum()),
        rules=results,
        disagreement=round(float(np.average(differs, weights=rows.sample_weight)), 6),
        examples=list(_list_disagreements(tally, rows, differs, given)),
        interactions=_try_interactions(tally.schema, crossed, results[0]["accuracy"]),
    )


def _try_interactions(
    schema: Schema, crossed: Model | None, plain_accuracy: float
) -> InteractionsResult | None:
    if crossed is None:
        return (
            InteractionsResult(crosses=0, accuracy=plain_accuracy)
            if can_have_crosses(schema.columns)
            else None
        )
    assert crossed.estimate is not None
    return InteractionsResult(
        crosses=count_crosses(crossed.schema.columns), accuracy=crossed.estimate.accuracy
    )


def _try_rule(tally: Tally, rule: str, rows: HoldoutRows) -> tuple[list[RuleResult], Flags]:
    """Return the rule's accuracy at each α, and the labels that it gives at the default one."""
    settings = Settings.from_arguments(rule, Settings.alpha, None, Settings.variance, None)
    by_alpha = ClassicLOO(tally, settings).score_by_alpha(rows, ALPHAS)
    tested = [_test(Model(tally, settings), HoldoutScores(rows, scores)) for scores in by_alpha]
    results = [
        RuleResult(rule=rule, alpha=alpha, accuracy=accuracy)
        for alpha, (accuracy, _) in zip(ALPHAS, tested, strict=True)
    ]
    return results, tested[ALPHAS.index(Settings.alpha)][1]


def _test(model: Model, held_out: HoldoutScores) -> tuple[float, Flags]:
    """Return the accuracy that `train` would estimate from these scores, and each row's labels."""
    model = fit_thresholds(model, held_out)
    assert model.estimate is not None
    return model.estimate.accuracy, model.decide_from(held_out.scores).given()


def _list_disagreements(
    tally: Tally, rows: HoldoutRows, differs: Flags, given: dict[str, Flags]
) -> Iterator[Disagreement]:
    def to_labels(flags: Flags) -> Label | list[Label]:
        labels = [tally.classes[index] for index in np.flatnonzero(flags)]
        return labels if tally.schema.multilabel else labels[0]

    truth = rows.truth(len(tally.classes))
    for row in np.flatnonzero(differs)[:_MAX_EXAMPLES].tolist():
        yield Disagreement(
            text=_describe_row(tally.schema, take_rows(rows.values, slice(row, row + 1))),
            label=to_labels(truth[row]),
            multinomial=to_labels(given["multinomial"][row]),
            ova=to_labels(given["ova"][row]),
        )


def _describe_row(schema: Schema, values: list[Values]) -> str:
    """Put the start of one row on one line, with its texts first."""
    columns = sorted(zip(schema.columns, values, strict=True), key=lambda pair: not pair[0].is_text)
    cells = [schema.name_feature(column, column.describe(value)[0]) for column, value in columns]
    line = " ".join("; ".join(cells).split())
    return line if len(line) <= _EXAMPLE_CHARACTERS else line[: _EXAMPLE_CHARACTERS - 1] + "…"
