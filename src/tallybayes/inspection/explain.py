"""Why a model answers as it does: the margin between two classes, feature by feature."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes._util.typing import Label
from tallybayes.inspection.highlight import (
    Span,
    TokenAttribution,
    escape_html,
    highlight,
    spans_to_html,
    to_shade,
)
from tallybayes.kinds.values import Values
from tallybayes.linear import argmax_last
from tallybayes.model.model import Model

_NOTEBOOK_CHARACTERS = 10_000
_NOTEBOOK_FEATURES = 12


@dataclass(frozen=True)
class Contribution:
    """A word, a pair or a value, and what it adds to the margin."""

    feature: str
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """Why a row gets a label. `Classifier.explain` makes one, and a notebook shows it with the text shaded.

    The explanation is exact: `bias` plus the contributions of the `features` is `margin`, which is the score
    of `label` less that of `against`.
    """

    predicted: Label | list[Label]
    """The row's label or, with several labels a row, a list of them."""
    label: Label
    """The class that is explained. It is the row's first label, unless another was asked for."""
    against: Label | None
    """The class that it is compared with. None means the rows without the label, or no other class."""
    probability: float
    """The probability of `label`."""
    bias: float
    """What the margin would be with no evidence at all."""
    margin: float
    """The score of `label` less that of `against`."""
    features: list[Contribution]
    """Each has a `feature` and a `contribution`. The largest come first, whether for or against."""
    _passages: list[TokenAttribution] = field(default_factory=list, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `explain --json`."""
        return {
            "predicted": self.predicted,
            "label": self.label,
            "against": self.against,
            "probability": self.probability,
            "bias": self.bias,
            "margin": self.margin,
            "features": [
                {"feature": each.feature, "contribution": each.contribution} for each in self.features
            ],
        }

    def _repr_html_(self) -> str:
        """Show it in a notebook. The colours are translucent, to suit both a light theme and a dark one."""
        favoured, against = name_sides(self)
        legend = spans_to_html([Span(f"for {favoured}", 1), Span(" "), Span(f"for {against}", -1)])
        parts = [f"<p><b>{escape_html(state_answer(self))}</b><br>{legend}</p>"]
        for column, spans in highlight_texts(self, _NOTEBOOK_CHARACTERS):
            text = f"<small>{escape_html(column)}</small><br>{spans_to_html(spans)}"
            parts.append(f'<p style="white-space:pre-wrap;line-height:1.7">{text}</p>')
        rows = list_contributions(self, _NOTEBOOK_FEATURES)
        largest = max(abs(value) for _, value in rows)
        parts.append("<table>")
        for name, value in rows:
            figure = spans_to_html([Span(format_signed(value), to_shade(value, largest))])
            parts.append(f'<tr><td>{figure}</td><td style="text-align:left">{escape_html(name)}</td></tr>')
        parts.append(
            f'<tr><th>{format_signed(self.margin)}</th><th style="text-align:left">(margin)</th></tr>'
        )
        return f'<div style="max-width:48em">{"".join(parts)}</table></div>'


def explain_row(
    model: Model, values: Sequence[Values], against: object = None, label: object = None
) -> Explanation:
    """Explain the one row of `values`."""
    decisions, schema, classes = model.decide(values), model.schema, model.classes
    scores = decisions.scores[0]
    favoured = int(decisions.predicted()[0]) if label is None else model.find_class(label)
    rival = None if against is None else model.find_class(against)
    if rival is None and not schema.multilabel and len(classes) > 1:
        rival = int(argmax_last(np.where(np.arange(len(classes)) == favoured, -np.inf, scores)))
    signs = np.zeros(len(classes))
    signs[favoured] = 1
    if rival is not None or not schema.multilabel:  # A lone class is compared with itself.
        signs[favoured if rival is None else rival] -= 1

    contributions, attributions = [], []
    for column, weights, value in zip(schema.columns, model.scorer.columns, values, strict=True):
        cell = column.explain(weights, value, signs)
        contributions += [
            Contribution(schema.name_feature(column, name), margin)
            for name, margin in cell.contributions
            if margin
        ]
        if cell.token_shares is not None:
            attributions.append(TokenAttribution(column.name, cell.text, cell.token_shares))
    given = sorted(np.flatnonzero(decisions.given()[0]).tolist(), key=lambda index: (-scores[index], -index))
    return Explanation(
        predicted=[classes[index] for index in given] if schema.multilabel else classes[given[0]],
        label=classes[favoured],
        against=None if rival is None else classes[rival],
        probability=float(decisions.probabilities()[0, favoured]),
        bias=float((model.scorer.bias * signs).sum()),
        margin=float((scores * signs).sum()),
        features=sorted(contributions, key=lambda each: -abs(each.contribution)),
        _passages=attributions,
    )


def state_answer(explanation: Explanation) -> str:
    """Put the answer in one line."""
    predicted = explanation.predicted
    given = (", ".join(map(str, predicted)) or "no label") if isinstance(predicted, list) else predicted
    whose = "" if explanation.label == predicted else f" of {explanation.label}"
    return f"Predicted: {given} (probability{whose} {explanation.probability:.3f})"


def name_sides(explanation: Explanation) -> tuple[str, str]:
    """Return what a positive contribution speaks for, and what a negative one does."""
    label, against = explanation.label, explanation.against
    return str(label), f"not {label}" if against is None else str(against)


def list_contributions(explanation: Explanation, most: int) -> list[tuple[str, float]]:
    """Return the largest contributions, all the others as one, and the bias. They add up to the margin."""
    features = explanation.features
    shown = features if len(features) <= most + 1 else features[:most]
    rows = [(feature.feature, feature.contribution) for feature in shown]
    if others := features[len(shown) :]:
        rows.append((f"({len(others):,} more)", sum(feature.contribution for feature in others)))
    return [*rows, ("(bias)", explanation.bias)]


def highlight_texts(explanation: Explanation, most_characters: int) -> list[tuple[str, list[Span]]]:
    """Return each text column's name, and its text in shaded spans."""
    return highlight(explanation._passages, most_characters)


def format_signed(value: float) -> str:
    """A prior of 0, or a number far from any that was learned, makes a huge contribution."""
    return f"{value:+.3f}" if abs(value) < 1e6 else f"{value:+.3g}"
