"""Whether an exported file answers as its model does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from tallybayes.decisions import Decisions
from tallybayes.errors import TallyError, listed
from tallybayes.export.runtimes import Answer, Run, answers_of
from tallybayes.io.batch import Batch
from tallybayes.model import Model

_TIE = 1e-5  # Scores this close may swap, since weights are rounded to float32 on the way.


@dataclass
class Agreement:
    """One runtime's rows, by how their labels compare with the model's."""

    same: int = 0
    tied: int = 0
    different: int = 0
    first_difference: str = ""
    probability_gap: float = 0.0
    """The largest, over the labels that both gave."""
    sure_differs: int = 0

    @property
    def rows(self) -> int:
        return self.same + self.tied + self.different


def verify(
    model: Model, runtimes: Mapping[str, Run], batches: Iterable[Batch], threads: int
) -> dict[str, Agreement]:
    found = {name: Agreement() for name in runtimes}
    for batch in batches:
        values = model.values(batch)
        if not batch.rows:
            continue
        expected = answers_of(model, values, threads)
        for name, run in runtimes.items():
            agreement = found[name]
            for row, (ours, theirs) in enumerate(zip(expected, run(batch, values), strict=True)):
                if theirs is not None:
                    agreement.probability_gap = max(agreement.probability_gap, _gap(ours, theirs))
                    agreement.sure_differs += ours.sure != theirs.sure
                if theirs is not None and set(theirs.labels) == set(ours.labels):
                    agreement.same += 1
                elif theirs is not None and _is_tie(model.decide([v[row : row + 1] for v in values]), theirs):
                    agreement.tied += 1
                else:
                    agreement.different += 1
                    agreement.first_difference = agreement.first_difference or (
                        f"{batch.where(row)}: the model gives {_named(model, ours)}, "
                        f"and {name} gives {_named(model, theirs)}"
                    )
    if not any(agreement.rows for agreement in found.values()):
        raise TallyError("the data of --verify has no rows, so nothing was checked")
    return found


def _gap(ours: Answer, theirs: Answer) -> float:
    expected = dict(zip(ours.labels, ours.probabilities, strict=True))
    pairs = zip(theirs.labels, theirs.probabilities, strict=True)
    gaps = (1.0 if p is None else abs(expected[label] - p) for label, p in pairs if label in expected)
    return max(gaps, default=0.0)


def _is_tie(decisions: Decisions, theirs: Answer) -> bool:
    """Whether scores that differ from the one row's by rounding alone could give these labels."""
    if -1 in theirs.labels:
        return False
    given = np.isin(np.arange(decisions.scores.shape[1]), theirs.labels)
    nudge = np.where(given, 1, -1) * (_TIE / 2 + 1e-12 * abs(decisions.scores))
    nudged = Decisions(
        decisions.scores + nudge, decisions.measures, decisions.sharpness, decisions.policy, decisions.cutoffs
    )
    return bool((nudged.chosen()[0] == given).all())


def _named(model: Model, answer: Answer | None) -> str:
    if answer is None:
        return "no answer, since it cannot read a number"
    if -1 in answer.labels:
        return "a label that the model lacks"
    return listed([model.classes[at] for at in answer.labels]) or "no label"
