"""One set of formulas for one label a row and for several.

With one label, the classes compete. With several, each label is a two-class problem of its own, against the
rest of the rows. Either way the competitors run along the first axis, as `rules` has them.
"""

from typing import Any

import numpy as np

from tallybayes._util.typing import Floats


def sides(counts: Any, multilabel: bool) -> Any:
    """Counts by slot as counts by competitor: (classes, …), or (2, labels, …) with the rest first."""
    return np.stack([counts[-1:] - counts[:-1], counts[:-1]]) if multilabel else counts


def verdict(weights: Floats, multilabel: bool) -> Floats:
    """Weights by competitor as weights by class."""
    return weights[1] - weights[0] if multilabel else weights


def shares(counts: Floats) -> Floats:
    """Each competitor's share of the counts."""
    share: Floats = counts / counts.sum(axis=0)
    return share
