"""`TrainOptions`: a user's arguments for training, checked. The command and `Classifier` both come here."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tallybayes._util import limits
from tallybayes._util.threads import thread_count
from tallybayes.encoder.spec import resolve_name
from tallybayes.errors import TallyError, check_count, notice, quote_all
from tallybayes.features.context import list_context_columns
from tallybayes.features.inference import ColumnSpec
from tallybayes.features.labels import check_separator
from tallybayes.features.schema import Schema
from tallybayes.io.source import DEFAULT_LABEL
from tallybayes.kinds import KINDS
from tallybayes.kinds.interfaces import FAMILIES, TextOptions
from tallybayes.model.settings import Settings
from tallybayes.training.like import copy_columns


@dataclass(frozen=True)
class TrainOptions:
    columns: ColumnSpec
    settings: Settings
    classic_families: tuple[str, ...]
    """The families of features that a classic rule would use, whichever rule was asked for."""
    refine: bool
    threads: int
    cluster: Any
    """None, `local`, a scheduler's address, or a Dask client."""
    interactions: bool = False
    """Whether to search for crosses."""
    is_like_another: bool = False
    """Whether the template of `columns` is another model's whole schema, so that nothing is inferred."""

    @staticmethod
    def from_arguments(
        *,
        rule: object = Settings.rule,
        alpha: object = Settings.alpha,
        prior: object = None,
        variance: object = Settings.variance,
        features: object = None,
        buckets: object = None,
        precision: object = None,
        recall: object = None,
        cost: object = None,
        reject: object = None,
        refine: object = False,
        interactions: object = False,
        like: object = None,
        encoder: object = None,
        label: object = DEFAULT_LABEL,
        ignore: object = None,
        weight: object = None,
        group: object = None,
        time: object = None,
        multilabel: object = False,
        label_separator: object = None,
        threads: object = None,
        cluster: object = None,
        **names_by_kind: object,
    ) -> "TrainOptions":
        """Check the arguments of `Classifier`. `names_by_kind` are `text` and the other `KINDS`."""
        settings = Settings.from_arguments(rule, alpha, prior, variance, precision, recall, cost, reject)
        is_auto = settings.rule == "auto"
        if is_auto and (settings.alpha, settings.variance) != (Settings.alpha, Settings.variance):
            notice("alpha and variance apply to the classic rules only; 'auto' tunes its own smoothing")
        if refine and not is_auto:
            raise TallyError(f"refining adds to the rule 'auto', and cannot be used with {rule!r}")
        if interactions and not is_auto:
            raise TallyError(f"interactions add to the rule 'auto', and cannot be used with {rule!r}")
        if interactions and refine:
            raise TallyError("refining and interactions cannot be used together; choose one")
        separator = check_separator(label_separator)
        columns = [KINDS[kind](name) for kind, names in names_by_kind.items() for name in parse_names(names)]
        template = Schema(
            tuple(columns),
            multilabel=bool(multilabel or separator),
            label=str(label),
            label_separator=separator,
            weight=None if weight is None else str(weight),
            group=None if group is None else str(group),
            time=None if time is None else str(time),
        )
        ignored = parse_names([*parse_names(ignore), *list_context_columns(template)])
        roles = Counter([template.label, template.weight, *ignored, *(column.name for column in columns)])
        if twice := sorted(name for name, times in roles.items() if name is not None and times > 1):
            raise TallyError(f"column {quote_all(twice)} is named for two purposes; give each column one")

        classic_families = FAMILIES[:1] if features is None else _check_families(features, settings.rule)
        text_options = TextOptions(
            FAMILIES if is_auto and features is None else classic_families,
            0 if buckets is None else check_count(buckets, "buckets", limits.BUCKETS),
        )
        if text_options.buckets and "pairs" not in text_options.families:
            notice(
                "buckets hold pairs, which this model does not use; add them with --features words,pairs "
                "(features= in Python)"
            )
        location = None if encoder is None else resolve_name(encoder)
        spec = ColumnSpec(template.with_text_options(text_options), tuple(ignored), location)
        if like is not None:
            spec = copy_columns(like, spec, names_features=features is not None or buckets is not None)
            if spec.template.has_text:
                classic_families = _check_families(spec.template.text_options.families, settings.rule)
        return TrainOptions(
            spec,
            settings,
            classic_families,
            bool(refine),
            thread_count(threads),
            cluster,
            bool(interactions),
            is_like_another=like is not None,
        )


def parse_names(names: object) -> list[str]:
    """Read None, a list of names, or one string of names with commas between them. Repeats are dropped."""
    if names is None:
        return []
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    if not isinstance(names, Iterable):
        raise TallyError(f"{names!r} is not a name or a list of names")
    return list(dict.fromkeys(map(str, names)))


def _check_families(features: object, rule: str) -> tuple[str, ...]:
    names = parse_names(features)
    if not names or not set(names) <= set(FAMILIES):
        raise TallyError(f"the features are one or more of {', '.join(FAMILIES)}, not {features!r}")
    if rule == "bernoulli" and "subwords" in names:
        raise TallyError("bernoulli counts rows, and subwords are counted through words; use words or pairs")
    return tuple(family for family in FAMILIES if family in names)
