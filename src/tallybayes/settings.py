"""How a model turns its counts into weights and answers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, listed
from tallybayes.features.labels import like
from tallybayes.features.schema import Label

RULES = ("auto", *rules.NAMED)
PRIORS = ("counted", "uniform")
VARIANCES = ("class", "shared")


@dataclass(frozen=True)
class Settings:
    rule: str = "auto"
    alpha: float = 1.0
    prior: str | Mapping[Label, float] = "counted"
    variance: str = "class"
    precision: float | None = None

    @staticmethod
    def checked(rule: Any, alpha: Any, prior: Any, variance: Any, precision: Any) -> "Settings":
        """Settings from a user's values. The prior may be None, a name, a mapping or `a=0.1,b=0.9`."""
        for name, value, choices in (("rule", rule, RULES), ("variance", variance, VARIANCES)):
            if not isinstance(value, str) or value not in choices:
                raise TallyError(f"there is no {name} {value!r}: choose from {', '.join(choices)}")
        if not _is_number(alpha) or not 1e-100 <= float(alpha) <= 1e100:
            raise TallyError(f"alpha must be a number above 0, from 1e-100 to 1e100, not {alpha!r}")
        if prior is None:
            prior = "uniform" if rule == "complement" else "counted"
        return Settings(rule, float(alpha), _checked_prior(prior), variance, checked_precision(precision))

    def for_classes(self, classes: tuple[Label, ...], multilabel: bool) -> "Settings":
        """With the prior's labels matched to the classes, all of which it must name."""
        if isinstance(self.prior, str):
            return self
        if multilabel:
            raise TallyError("with several labels a row, the prior is 'counted' or 'uniform'")
        prior = {like(label, classes[0]): share for label, share in self.prior.items()}
        if strangers := [label for label in prior if label not in classes]:
            raise TallyError(f"the prior names {listed(strangers)}, but the classes are {listed(classes)}")
        if unnamed := [label for label in classes if label not in prior]:
            raise TallyError(f"the prior must name every class, and lacks {listed(unnamed)}")
        return replace(self, prior={label: prior[label] for label in classes})

    def shares(self, classes: tuple[Label, ...], counted: Floats) -> Floats:
        """The prior, from each competitor's share of the rows. A class that it lacks keeps that share."""
        if isinstance(self.prior, str):
            return counted if self.prior == "counted" else np.full(counted.shape, 1 / len(counted))
        given = np.array([self.prior.get(label, np.nan) for label in classes])
        named = ~np.isnan(given)
        if not given[named].sum() > 0:
            return counted
        return np.where(named, given * counted[named].sum() / given[named].sum(), counted)


def checked_precision(precision: Any) -> float | None:
    if precision is not None and not (_is_number(precision) and 0 < precision < 1):
        raise TallyError(f"precision must be above 0 and below 1, such as 0.95, not {precision!r}")
    return None if precision is None else float(precision)


def _checked_prior(prior: Any) -> str | dict[Label, float]:
    if isinstance(prior, str) and prior in PRIORS:
        return prior
    pairs: list[Any] = []
    if isinstance(prior, str):
        pairs = [(part.rpartition("=")[0].strip(), part.rpartition("=")[2]) for part in prior.split(",")]
    elif isinstance(prior, Mapping):
        pairs = list(prior.items())
    if not pairs or any(label == "" for label, _ in pairs):
        raise TallyError(f"the prior is 'counted', 'uniform' or shares such as a=0.1,b=0.9, not {prior!r}")
    if len(dict(pairs)) < len(pairs):
        raise TallyError("the prior names a class twice")
    shares = rules.checked_prior([share for _, share in pairs], len(pairs))
    return dict(zip(dict(pairs), shares.tolist(), strict=True))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
