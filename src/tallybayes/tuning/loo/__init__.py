"""Leave-one-out: scoring rows as the model would if it had never counted them.

There is one protocol, `LeaveOneOut`, with two formulas behind it: `AutoLOO` and `ClassicLOO`. Both only add
up what each column works out for itself.
"""

from typing import Protocol

from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import Contributions, Scores
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe
from tallybayes.tally import Tally
from tallybayes.tuning.loo.auto import AutoLOO
from tallybayes.tuning.loo.classic import ClassicLOO
from tallybayes.tuning.loo.rows import HoldoutRows


class LeaveOneOut(Protocol):
    def score(self, rows: HoldoutRows) -> Scores:
        """Score each row without itself."""

    def find_reasons(self, rows: HoldoutRows, pairs: ClassPairs, most: int) -> list[list[Contributions]]:
        """Return, for each column and row, up to `most` features that add most to the row's margin."""


def make_leave_one_out(tally: Tally, settings: Settings, recipe: Recipe | None) -> LeaveOneOut:
    return ClassicLOO(tally, settings) if recipe is None else AutoLOO(tally, settings, recipe)
