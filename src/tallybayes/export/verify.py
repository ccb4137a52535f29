"""Checking that an exported file answers as its model does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tallybayes.errors import TallyError, quote_all
from tallybayes.export.prepare import prepare_batch
from tallybayes.export.runtimes import Answer, Runtime, answer_with_model
from tallybayes.io.batch import Batch
from tallybayes.kinds.values import take_rows
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model

_TIE = 1e-5  # Scores this close may swap, since weights are rounded to float32 on the way.


@dataclass
class Agreement:
    """How many of one runtime's rows have the model's labels, differ by a rounding tie, or really differ."""

    same: int = 0
    tied: int = 0
    different: int = 0
    first_difference: str = ""
    probability_gap: float = 0.0
    """The largest difference in the probability of a label that both gave."""
    sure_differs: int = 0

    @property
    def rows(self) -> int:
        return self.same + self.tied + self.different


def compare_answers(
    model: Model, runtimes: Mapping[str, Runtime], batches: Iterable[Batch], threads: int
) -> dict[str, Agreement]:
    agreements = {name: Agreement() for name in runtimes}
    for batch in batches:
        values = model.read(batch)
        if not batch.rows:
            continue
        expected = answer_with_model(model, values, threads)
        prepared = prepare_batch(model, batch, values)
        for name, run in runtimes.items():
            agreement = agreements[name]
            for row, (ours, theirs) in enumerate(zip(expected, run(prepared, values), strict=True)):
                if theirs is not None:
                    agreement.probability_gap = max(agreement.probability_gap, _measure_gap(ours, theirs))
                    agreement.sure_differs += ours.sure != theirs.sure
                if theirs is not None and set(theirs.classes) == set(ours.classes):
                    agreement.same += 1
                elif theirs is not None and _is_tie(
                    model.decide(take_rows(values, slice(row, row + 1))), theirs
                ):
                    agreement.tied += 1
                else:
                    agreement.different += 1
                    agreement.first_difference = agreement.first_difference or (
                        f"{batch.where(row)}: the model gives {_describe(model, ours)}, "
                        f"and {name} gives {_describe(model, theirs)}"
                    )
    if not any(agreement.rows for agreement in agreements.values()):
        raise TallyError("the data of --verify has no rows, so nothing was checked (verify= in Python)")
    return agreements


def _measure_gap(ours: Answer, theirs: Answer) -> float:
    expected = dict(zip(ours.classes, ours.probabilities, strict=True))
    found = zip(theirs.classes, theirs.probabilities, strict=True)
    return max((1.0 if p is None else abs(expected[c] - p) for c, p in found if c in expected), default=0.0)


def _is_tie(decisions: Decisions, theirs: Answer) -> bool:
    """Tell whether scores that differ from the one row's by rounding alone could give these labels."""
    if -1 in theirs.classes:
        return False
    given = np.isin(np.arange(decisions.scores.shape[1]), theirs.classes)
    nudge = np.where(given, 1, -1) * (_TIE / 2 + 1e-12 * abs(decisions.scores))
    return bool((replace(decisions, scores=decisions.scores + nudge).given()[0] == given).all())


def _describe(model: Model, answer: Answer | None) -> str:
    if answer is None:
        return "no answer, since it cannot read a number"
    if -1 in answer.classes:
        return "a label that the model lacks"
    return quote_all([model.classes[index] for index in answer.classes]) or "no label"
