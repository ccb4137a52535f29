"""A user's options for training, checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tallybayes._util.threads import thread_count
from tallybayes.errors import TallyError, checked_count, listed, notice
from tallybayes.features.inference import Layout
from tallybayes.features.labels import checked_separator
from tallybayes.features.schema import FAMILIES, Kind, Schema
from tallybayes.settings import Settings


@dataclass(frozen=True)
class Plan:
    layout: Layout
    settings: Settings
    refine: bool
    threads: int
    cluster: Any
    """None, `local`, a scheduler's address, or a Dask client."""

    @staticmethod
    def of(
        *,
        rule: Any = "auto",
        alpha: Any = 1.0,
        prior: Any = None,
        variance: Any = "class",
        features: Any = None,
        buckets: Any = None,
        precision: Any = None,
        refine: Any = False,
        label: Any = "label",
        text: Any = None,
        category: Any = None,
        number: Any = None,
        ignore: Any = None,
        weight: Any = None,
        multilabel: Any = False,
        label_separator: Any = None,
        threads: Any = None,
        cluster: Any = None,
    ) -> "Plan":
        """The arguments are those of `Classifier`. A list of names may be one string, with commas."""
        settings = Settings.checked(rule, alpha, prior, variance, precision)
        if rule == "auto" and (alpha != 1 or variance != "class"):
            notice("alpha and variance apply to the named rules only; 'auto' tunes its own smoothing")
        if refine and rule != "auto":
            raise TallyError(f"refining adds to the rule 'auto', and cannot be used with {rule!r}")
        label_separator = checked_separator(label_separator)
        named: dict[Kind, Any] = {"text": text, "category": category, "number": number}
        kinds = [(name, kind) for kind, names in named.items() for name in name_list(names)]
        roles = [
            str(label),
            *([] if weight is None else [str(weight)]),
            *name_list(ignore),
            *(n for n, _ in kinds),
        ]
        if twice := sorted({name for name in roles if roles.count(name) > 1}):
            raise TallyError(f"column {listed(twice)} is named for two purposes; give each column one")
        template = Schema(
            (),
            _families(features, settings.rule),
            0 if buckets is None else checked_count(buckets, "buckets", 2**32),
            bool(multilabel or label_separator),
            str(label),
            label_separator,
            None if weight is None else str(weight),
        )
        if template.buckets and "pairs" not in template.families:
            notice("buckets hold pairs, which this model does not use; add them with --features words,pairs")
        layout = Layout(template, dict(kinds), tuple(name_list(ignore)))
        return Plan(layout, settings, bool(refine), thread_count(threads), cluster)


def name_list(names: Any) -> list[str]:
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    if names is not None and not isinstance(names, Iterable):
        raise TallyError(f"{names!r} is not a name or a list of names")
    return [] if names is None else list(dict.fromkeys(map(str, names)))


def _families(features: Any, rule: str) -> tuple[str, ...]:
    if features is None:
        return FAMILIES if rule == "auto" else FAMILIES[:1]
    names = name_list(features)
    if not names or not set(names) <= set(FAMILIES):
        raise TallyError(f"the features are one or more of {', '.join(FAMILIES)}, not {features!r}")
    if rule == "bernoulli" and "subwords" in names:
        raise TallyError("bernoulli counts rows, and subwords are counted through words; use words or pairs")
    return tuple(family for family in FAMILIES if family in names)
