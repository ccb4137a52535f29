"""`Settings`: the user's choices about how counts become weights and answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats, Label
from tallybayes.errors import TallyError, quote_all
from tallybayes.features.label_types import cast_label
from tallybayes.kinds.interfaces import ClassicRule
from tallybayes.model.targets import Targets, is_number, split_precision

RULES = ("auto", *rules.CLASSIC)
PRIORS = ("counted", "uniform")
VARIANCES = ("class", "shared")

Prior: TypeAlias = str | Mapping[Label, float]
"""One of `PRIORS`, or each class's share."""


@dataclass(frozen=True)
class Settings:
    """The defaults here are those of `Classifier` and of the command."""

    rule: str = "auto"
    alpha: float = 1.0
    prior: Prior = "counted"
    variance: str = "class"
    precision: float | None = None
    """The share of sure answers that should be right."""
    targets: Targets = field(default_factory=Targets)

    @staticmethod
    def from_arguments(
        rule: Any,
        alpha: Any,
        prior: Any,
        variance: Any,
        precision: Any,
        recall: Any = None,
        cost: Any = None,
        reject: Any = None,
    ) -> "Settings":
        """Check a user's values. The prior may be None, a name, a mapping or a text such as `a=0.1,b=0.9`."""
        for name, value, choices in (("rule", rule, RULES), ("variance", variance, VARIANCES)):
            if not isinstance(value, str) or value not in choices:
                raise TallyError(f"there is no {name} {value!r}: choose from {', '.join(choices)}")
        if not is_number(alpha) or not 1e-100 <= float(alpha) <= 1e100:
            raise TallyError(f"alpha must be a number above 0, from 1e-100 to 1e100, not {alpha!r}")
        if prior is None:
            prior = "uniform" if rule == "complement" else "counted"
        plain, by_class = split_precision(precision)
        targets = Targets.from_arguments(by_class, recall, cost, reject)
        return Settings(rule, float(alpha), _check_prior(prior), variance, plain, targets)

    def to_target_arguments(self) -> dict[str, Any]:
        """Return the `precision`, `recall`, `cost` and `reject` that would ask for these targets."""
        targets, plain = self.targets, {} if self.precision is None else {None: self.precision}
        return {
            "precision": {**plain, **targets.precision} if targets.precision else self.precision,
            "recall": dict(targets.recall) or None,
            "cost": dict(targets.cost) or None,
            "reject": targets.reject,
        }

    @property
    def needs_tuning(self) -> bool:
        """Whether training must hold rows out. A classic rule need not, unless it has a target to meet."""
        return self.rule == "auto" or self.precision is not None or bool(self.targets)

    @cached_property
    def classic_rule(self) -> ClassicRule:
        """The rule with its settings. It has no meaning under `auto`."""
        return ClassicRule(self.rule, self.alpha, self.variance)

    def match_classes(self, classes: tuple[Label, ...], multilabel: bool) -> "Settings":
        """Return the settings with their labels matched to the classes, all of which a prior must name."""
        targets = self.targets.match(classes, multilabel)
        if isinstance(self.prior, str):
            return replace(self, targets=targets)
        if multilabel:
            raise TallyError("with several labels a row, the prior is 'counted' or 'uniform'")
        prior = {cast_label(label, classes[0]): share for label, share in self.prior.items()}
        if unknown := [label for label in prior if label not in classes]:
            raise TallyError(
                f"the prior names {quote_all(unknown)}, but the classes are {quote_all(classes)}"
            )
        if unnamed := [label for label in classes if label not in prior]:
            raise TallyError(f"the prior must name every class, and lacks {quote_all(unnamed)}")
        return replace(self, prior={label: prior[label] for label in classes}, targets=targets)

    def choose_prior(self, classes: tuple[Label, ...], counted: Floats) -> Floats:
        """Return the prior, given each class's share of the rows. An unnamed class keeps that share."""
        if isinstance(self.prior, str):
            return counted if self.prior == "counted" else np.full(counted.shape, 1 / len(counted))
        given = np.array([self.prior.get(label, np.nan) for label in classes])
        is_named = ~np.isnan(given)
        if not given[is_named].sum() > 0:
            return counted
        return np.where(is_named, given * counted[is_named].sum() / given[is_named].sum(), counted)


def _check_prior(prior: Any) -> Prior:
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
    shares = rules.check_prior([share for _, share in pairs], len(pairs))
    return dict(zip(dict(pairs), shares.tolist(), strict=True))
