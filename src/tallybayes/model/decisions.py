"""From scores to answers: labels, probabilities, and whether to be sure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Label
from tallybayes.linear import argmax_last, sigmoid, softmax
from tallybayes.model.label_calibration import LabelCalibration
from tallybayes.model.leads import Profile, Profiles, split_logits
from tallybayes.model.targets import move_labels

ANY_KNOWN_WORD = 2.0**-12
"""A known fraction that one known word exceeds, and that the punctuation among unknown words does not."""
NEVER_SURE = 1e300
"""A confidence that no row reaches."""


class ClassThresholds(NamedTuple):
    """The thresholds that differ by class, as arrays in the order of the classes. None means not in use."""

    cutoffs: Floats | None
    shifts: Floats | None
    min_confidences: Floats | None
    min_leads: Floats | None
    profiles: Profiles | None


@dataclass(frozen=True)
class DecisionThresholds:
    """When a model gives a label, and when it is sure."""

    min_confidence: float | None = None
    """A row is sure only if its `Decisions.confidence` is at least this."""
    min_known_fraction: float = ANY_KNOWN_WORD
    """A row is sure only if the model knows more than this share of its words and values."""
    default_cutoff: float = 0.0
    """With several labels a row, the log-odds from which a label is given."""
    cutoffs: Mapping[Label, float] = field(default_factory=dict)
    """The same, for the labels that have a cutoff of their own."""
    at_least_one: bool = False
    """Whether a row that reaches no cutoff gets its likeliest label."""
    calibration: LabelCalibration | None = None
    """With several labels a row, how each label's log-odds take the row's other labels into account."""
    shifts: Mapping[Label, float] = field(default_factory=dict)
    """With one label a row, what is added to some classes' logits in choosing the label, and nowhere else."""
    min_confidences: Mapping[Label, float] = field(default_factory=dict)
    """The log-odds that some labels need for a row that is given them to be sure.

    With one label a row, it takes the place of `min_confidence`. With several, the row must pass both.
    """
    default_min_lead: float | None = None
    """A row is sure only if its `Decisions.lead` is at least this."""
    min_leads: Mapping[Label, float] = field(default_factory=dict)
    """The same, for rows whose likeliest class has a least lead of its own."""
    profiles: Mapping[Label, Profile] = field(default_factory=dict)
    """What the leads of some classes are measured with."""
    checks_ranges: bool = False
    """Whether a row is unsure if one of its numbers is outside `Model.sure_ranges`."""
    frozen_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Those ranges by column, in a model that has no counts to work them out from."""

    @property
    def format_version(self) -> int:
        uses_classes = self.shifts or self.min_confidences or self.default_min_lead is not None
        return 2 if uses_classes or self.calibration or self.checks_ranges else 1

    def to_arrays(self, classes: tuple[Label, ...], multilabel: bool) -> ClassThresholds:
        def lay_out(values: Mapping[Label, float], default: float) -> Floats:
            return np.array([values.get(label, default) for label in classes])

        least = -NEVER_SURE if multilabel or self.min_confidence is None else self.min_confidence
        return ClassThresholds(
            lay_out(self.cutoffs, self.default_cutoff) if multilabel else None,
            lay_out(self.shifts, 0.0) if self.shifts else None,
            lay_out(self.min_confidences, least) if self.min_confidences else None,
            None if self.default_min_lead is None else lay_out(self.min_leads, self.default_min_lead),
            None if self.default_min_lead is None else Profiles.lay_out(self.profiles, classes),
        )

    def relabel(self, new_names: Mapping[Label, Label]) -> "DecisionThresholds":
        profiles = move_labels(self.profiles, new_names)
        return replace(
            self,
            cutoffs=move_labels(self.cutoffs, new_names),
            shifts=move_labels(self.shifts, new_names),
            min_confidences=move_labels(self.min_confidences, new_names),
            min_leads=move_labels(self.min_leads, new_names),
            profiles={label: move_labels(profile, new_names) for label, profile in profiles.items()},
        )


@dataclass(eq=False, slots=True)
class Decisions:
    """The answers for some rows. Each is worked out only when it is asked for."""

    scores: Floats
    """By row and class."""
    known_and_total: Floats
    """For each row, how many of its words and values the model knows, and how many it has."""
    inverse_temperature: float
    thresholds: DecisionThresholds
    by_class: ClassThresholds
    find_in_range: Callable[[], Flags] | None = None
    """Tells which rows have no number that is too far out to be sure of."""
    _calibrated: list[Floats] = field(default_factory=list, init=False)

    @property
    def cutoffs(self) -> Floats | None:
        """One for each label if a row may have several, and None if the classes compete."""
        return self.by_class.cutoffs

    def logits(self) -> Floats:
        """Return the scores on the scale of log-probabilities, in a new array."""
        if (calibration := self.thresholds.calibration) is None:
            return self.scores * self.inverse_temperature
        if not self._calibrated:
            self._calibrated.append(calibration.apply(self.scores * self.inverse_temperature))
        return self._calibrated[0].copy()

    def probabilities(self) -> Floats:
        return (softmax if self.cutoffs is None else sigmoid)(self.logits())

    def log_probabilities(self) -> Floats:
        """Return the logarithms of the probabilities, which stay finite even where those round to 0."""
        logits = self.logits()
        if self.cutoffs is None:
            logits -= logits.max(axis=1, keepdims=True)
            log_totals = np.log(np.exp(logits).sum(axis=1, keepdims=True))
        else:
            logits, log_totals = np.minimum(logits, 0), np.log1p(np.exp(-abs(logits)))
        logs: Floats = logits - log_totals
        return logs

    def best(self) -> Ints:
        """Return each row's likeliest class."""
        return argmax_last(self.scores)

    def predicted(self) -> Ints:
        """Return each row's first label. It is the likeliest, unless a recall or a cost favours another."""
        shifts = self.by_class.shifts
        return self.best() if shifts is None else argmax_last(self.logits() + shifts)

    def given(self) -> Flags:
        """Return which labels each row is given, by row and class."""
        given = np.zeros(self.scores.shape, bool) if self.cutoffs is None else self.logits() >= self.cutoffs
        if self.cutoffs is None or self.thresholds.at_least_one:
            without = np.flatnonzero(~given.any(axis=1))
            given[without, self.predicted()[without]] = True
        return given

    def confidence(self) -> Floats:
        """Return the log-odds of the row's label or, with several labels a row, of the least certain choice.

        Unlike probabilities, log-odds still differ between rows that are all nearly certain.
        """
        logits = self.logits()
        if self.cutoffs is not None:
            least: Floats = np.where(self.given(), logits, -logits).min(axis=1)
            return least
        if logits.shape[1] == 1:
            return np.zeros(len(logits))
        chosen = np.arange(len(logits)), self.predicted()
        own = logits[chosen]
        logits[chosen] = -np.inf
        rival = logits.max(axis=1)
        confidence: Floats = own - rival - np.log(np.exp(logits - rival[:, None]).sum(axis=1))
        return confidence

    def lead(self) -> Floats:
        """Return how well each row's scores fit its likeliest class. See `model.leads`."""
        assert self.by_class.profiles is not None
        ahead, shapes = split_logits(self.logits(), self.known_and_total[:, 1])
        return ahead * self.by_class.profiles.measure_likeness(shapes, self.best())

    def is_familiar(self) -> Flags:
        """Return which rows are enough like the training rows for the model to be sure of them at all."""
        known, total = self.known_and_total.T
        is_familiar: Flags = known > self.thresholds.min_known_fraction * total
        if self.find_in_range is not None:
            is_familiar &= self.find_in_range()
        if (min_leads := self.by_class.min_leads) is not None:
            is_familiar &= self.lead() >= min_leads[self.best()]
        return is_familiar

    def is_sure(self) -> Flags:
        is_sure, least = self.is_familiar(), self.thresholds.min_confidence
        if (by_class := self.by_class.min_confidences) is not None:
            if self.cutoffs is None:
                return is_sure & (self.confidence() >= by_class[self.predicted()])
            is_sure &= ~(self.given() & (self.logits() < by_class)).any(axis=1)
        return is_sure if least is None else is_sure & (self.confidence() >= least)
