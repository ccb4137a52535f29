"""A row's *lead*: how well its scores fit its likeliest class. Rows of unknown classes have small ones.

Such a row is a little like several classes, so its likeliest is not far ahead of the next few. And its
runners-up are seldom the usual neighbours of that class, which the class's *profile* lists.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from tallybayes._util.typing import Floats, Ints, Label

RIVALS = 10
"""The likeliest class is measured against so many of the next ones."""
LENGTH_POWER = 0.2
"""A longer row is further ahead, so a lead is divided by this power of the row's length."""
MAX_GAP = 1e4
"""No class counts as further behind than this. One whose prior is 0 would otherwise drown the others."""
PROFILE_SIZE = 21
"""The most classes that a profile lists, its own included."""

Profile: TypeAlias = Mapping[Label, float]
"""How far some classes usually score above the rest, in the rows of one class. Only the proportions count."""


class Profiles(NamedTuple):
    """Each class's profile, as a row of both arrays. Less its mean over all classes, it has length 1."""

    classes: Ints
    weights: Floats

    @staticmethod
    def normalise(classes: Ints, weights: Floats, n_classes: int) -> "Profiles":
        squares = (weights**2).sum(axis=1) - weights.sum(axis=1) ** 2 / n_classes
        scales = np.where(squares > 1e-12, squares.clip(1e-12) ** -0.5, 0)
        return Profiles(classes, weights * scales[:, None])

    @staticmethod
    def lay_out(profiles: Mapping[Label, Profile], labels: tuple[Label, ...]) -> "Profiles":
        """A class with no profile stands above all the others alike."""
        index, shape = {label: at for at, label in enumerate(labels)}, (len(labels), PROFILE_SIZE)
        classes, weights = np.zeros(shape, np.int64), np.zeros(shape)
        for at, label in enumerate(labels):
            profile = profiles.get(label) or {label: 1.0}
            classes[at, : len(profile)] = [index[each] for each in profile]
            weights[at, : len(profile)] = list(profile.values())
        return Profiles.normalise(classes, weights, len(labels))

    def measure_likeness(self, shapes: Floats, which: Ints) -> Floats:
        """Return the cosine between each row's shape and the profile that `which` names, or 0 if below."""
        cosines: Floats = (np.take_along_axis(shapes, self.classes[which], 1) * self.weights[which]).sum(
            axis=1
        )
        return cosines.clip(0)


def split_logits(logits: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """Return how far ahead each row's likeliest class is, and the row's *shape*.

    The shape is the logits less their mean, scaled to length 1. A lead is the first times the likeness of
    the second to a profile.
    """
    gaps = np.minimum(logits.max(axis=1, keepdims=True) - logits, MAX_GAP)
    n_rivals = min(logits.shape[1] - 1, RIVALS)
    ahead = np.partition(gaps, n_rivals, axis=1)[:, : n_rivals + 1].sum(axis=1) / max(n_rivals, 1)
    shapes = gaps.mean(axis=1, keepdims=True) - gaps
    shapes /= np.sqrt(np.einsum("rc,rc->r", shapes, shapes)).clip(1e-100)[:, None]
    return ahead / (1 + lengths) ** LENGTH_POWER, shapes
