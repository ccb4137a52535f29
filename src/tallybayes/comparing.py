"""The rules side by side: each one's leave-one-out accuracy, from one count and on the same rows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tallybayes import rules, training
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags
from tallybayes.counting import Source
from tallybayes.decisions import Decisions
from tallybayes.errors import notice
from tallybayes.features import display
from tallybayes.features.schema import FAMILIES, SUBWORDS, Label
from tallybayes.io.convert import decode
from tallybayes.model import Model
from tallybayes.plan import Plan
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import fitting, named
from tallybayes.tuning.assessment import assessed
from tallybayes.tuning.fitting import HeldOut
from tallybayes.tuning.trial import Trial

ALPHAS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
USUAL_ALPHA = Settings().alpha
_RIVALS = ("multinomial", "ova")
_EXAMPLES = 5
_EXAMPLE_CHARACTERS = 200


@dataclass(frozen=True)
class Result:
    rule: str
    alpha: float | None
    """None for `auto`."""
    accuracy: float


@dataclass(frozen=True)
class Example:
    """A row on which the two rules disagree. With several labels a row, each answer is a list."""

    text: str
    label: Label | list[Label]
    multinomial: Label | list[Label]
    ova: Label | list[Label]


@dataclass(frozen=True)
class Comparison:
    rows: int
    """How many rows were left out in turn."""
    rules: list[Result]
    disagreement: float
    """The share of them that `multinomial` and `ova` label differently, at `USUAL_ALPHA`."""
    examples: list[Example]

    def to_dict(self) -> dict[str, Any]:
        """The fields of `compare --json`."""
        return asdict(self)


def compare(source: Source, plan: Plan, families: tuple[str, ...]) -> Comparison:
    """Compare `auto`, as the plan has it, with the named rules on these of the plan's families."""
    counted = training.count(source, plan, True)
    tally, settings = counted.tally, plan.settings
    assert counted.sample is not None
    recipe, held = fitting.fit(tally, settings, counted.sample.trial(tally.schema, tally.classes))
    trial = held.trial  # As much of the sample as `auto` had time for.
    results = [Result("auto", None, _judged(Model(tally, settings, recipe), held)[0])]
    narrow = replace(tally, schema=replace(tally.schema, families=families))
    names = list(rules.NAMED)
    if FAMILIES[SUBWORDS] in families and tally.schema.has_text:
        notice("bernoulli is left out, since it cannot use subwords")
        names.remove("bernoulli")
    answers = {}
    for found, chosen in ordered_map(lambda rule: _tried(narrow, rule, trial), names, plan.threads):
        results += found
        answers[found[0].rule] = chosen
    first, second = (answers[rule] for rule in _RIVALS)
    differ = (first != second).any(axis=1)
    return Comparison(
        round(trial.copies.sum()),
        results,
        round(float(np.average(differ, weights=trial.masses)), 6),
        list(_examples(tally, trial, differ, first, second)),
    )


def _tried(tally: Tally, rule: str, trial: Trial) -> tuple[list[Result], Flags]:
    """The rule's accuracy at each α, and its answers at the usual one."""
    settings = Settings.checked(rule, USUAL_ALPHA, None, Settings().variance, None)
    model = Model(tally, settings)  # It gives the sharpness, which α does not change.
    judged = {
        alpha: _judged(model, held)
        for alpha, held in zip(ALPHAS, named.by_alpha(tally, settings, trial, list(ALPHAS)), strict=True)
    }
    return [Result(rule, alpha, accuracy) for alpha, (accuracy, _) in judged.items()], judged[USUAL_ALPHA][1]


def _judged(model: Model, held: HeldOut) -> tuple[float, Flags]:
    """The accuracy that `train` would estimate from these scores, and the labels that each row is given."""
    sharpness, model = model.scoring.sharpness, assessed(model, held)
    assert model.estimate is not None
    decisions = Decisions(held.scores, held.measures, sharpness, model.policy, model.cutoffs)
    return model.estimate.accuracy, decisions.chosen()


def _examples(tally: Tally, trial: Trial, differ: Flags, first: Flags, second: Flags) -> Iterator[Example]:
    truth = trial.truth(len(tally.classes))

    def labels(flags: Flags) -> Label | list[Label]:
        found = [tally.classes[at] for at in np.flatnonzero(flags)]
        return found if tally.schema.multilabel else found[0]

    for row in np.flatnonzero(differ)[:_EXAMPLES].tolist():
        yield Example(_shown(tally, trial, row), labels(truth[row]), labels(first[row]), labels(second[row]))


def _shown(tally: Tally, trial: Trial, row: int) -> str:
    """The start of a row, on one line, with its texts first."""
    texts, values = [], []
    for column, cells in zip(tally.schema.columns, trial.values, strict=True):
        if column.kind == "text":
            texts.append(display.in_text(tally.schema, column, decode(cells[row : row + 1])[0]))
        else:
            values += display.values(column, cells[row : row + 1])
    line = " ".join("; ".join(texts + values).split())
    return line if len(line) <= _EXAMPLE_CHARACTERS else line[: _EXAMPLE_CHARACTERS - 1] + "…"
