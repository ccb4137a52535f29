"""Why a model answers as it does: the margin between two classes, feature by feature."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.typing import Floats
from tallybayes.features import display
from tallybayes.features.rows import Values
from tallybayes.features.schema import PAIRS, WORDS, Column, Label, Schema
from tallybayes.linear import best
from tallybayes.model import Model
from tallybayes.passages import Passage, Piece, as_html, as_page_text, shade, shaded
from tallybayes.weights.scoring import NumberWeights, TokenWeights

_NOTEBOOK_CHARACTERS = 10_000
_NOTEBOOK_FEATURES = 12


@dataclass(frozen=True)
class Contribution:
    feature: str
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`bias` plus the `features`' contributions is `margin`: the score of `label` less that of `against`."""

    predicted: Label | list[Label]
    label: Label
    """The class that is explained: the likeliest, unless another was asked for."""
    against: Label | None
    """None for the rest of the rows, where a row may have several labels, or if there is no other class."""
    probability: float
    bias: float
    margin: float
    features: list[Contribution]
    """The largest first, whether for or against."""
    _passages: list[Passage] = field(default_factory=list, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The fields of `explain --json`."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {**fields, "features": [dict(vars(feature)) for feature in self.features]}

    def _repr_html_(self) -> str:
        """For a notebook. The colours are translucent, to suit a light theme and a dark one."""
        for_, against = sides(self)
        legend = as_html([Piece(f"for {for_}", 1), Piece(" "), Piece(f"for {against}", -1)])
        parts = [f"<p><b>{as_page_text(verdict(self))}</b><br>{legend}</p>"]
        for column, pieces in coloured(self, _NOTEBOOK_CHARACTERS):
            text = f"<small>{as_page_text(column)}</small><br>{as_html(pieces)}"
            parts.append(f'<p style="white-space:pre-wrap;line-height:1.7">{text}</p>')
        rows = terms(self, _NOTEBOOK_FEATURES)
        largest = max(abs(value) for _, value in rows)
        parts.append("<table>")
        for name, value in rows:
            figure = as_html([Piece(signed(value), shade(value, largest))])
            parts.append(f'<tr><td>{figure}</td><td style="text-align:left">{as_page_text(name)}</td></tr>')
        parts.append(f'<tr><th>{signed(self.margin)}</th><th style="text-align:left">(margin)</th></tr>')
        return f'<div style="max-width:48em">{"".join(parts)}</table></div>'


def verdict(explanation: Explanation) -> str:
    """The answer in a line."""
    predicted = explanation.predicted
    given = (", ".join(map(str, predicted)) or "no label") if isinstance(predicted, list) else predicted
    whose = "" if explanation.label == predicted else f" of {explanation.label}"
    return f"Predicted: {given} (probability{whose} {explanation.probability:.3f})"


def sides(explanation: Explanation) -> tuple[str, str]:
    """What a positive contribution speaks for, and what a negative one does."""
    label, against = explanation.label, explanation.against
    return str(label), f"not {label}" if against is None else str(against)


def terms(explanation: Explanation, most: int) -> list[tuple[str, float]]:
    """The largest contributions, the others as one, and the bias. They add up to the margin."""
    features = explanation.features
    shown = features if len(features) <= most + 1 else features[:most]
    rows = [(feature.feature, feature.contribution) for feature in shown]
    if others := features[len(shown) :]:
        rows.append((f"({len(others):,} more)", sum(feature.contribution for feature in others)))
    return [*rows, ("(bias)", explanation.bias)]


def signed(value: float) -> str:
    """A prior of 0, or a number far from any that was learned, makes a huge term."""
    return f"{value:+.3f}" if abs(value) < 1e6 else f"{value:+.3g}"


def coloured(explanation: Explanation, most: int) -> list[tuple[str, list[Piece]]]:
    """Each text column's name and up to `most` characters of its text, shaded on one scale."""
    return shaded(explanation._passages, most)


def explain(model: Model, values: list[Values], against: Any = None, label: Any = None) -> Explanation:
    """Explain the one row of `values`."""
    decisions, classes = model.decide(values), model.classes
    scores = decisions.scores[0]
    ours = int(decisions.best()[0]) if label is None else model.index_of(label)
    theirs = None if against is None else model.index_of(against)
    if theirs is None and not model.schema.multilabel and len(classes) > 1:
        theirs = int(best(np.where(np.arange(len(classes)) == ours, -np.inf, scores)))
    contrast = np.zeros(len(classes))
    contrast[ours] = 1
    if theirs is not None or not model.schema.multilabel:
        contrast[ours if theirs is None else theirs] -= 1
    features: list[tuple[str, float]] = []
    passages = []
    for column, weights, cells in zip(model.schema.columns, model.scoring.columns, values, strict=True):
        if isinstance(weights, NumberWeights):
            features += [(name, _margin(row, contrast)) for name, row in _number(column, weights, cells)]
        elif column.kind == "category":
            [name] = display.values(column, cells)
            features.append((name, _margin(weights.score(cells)[0, :-2], contrast)))
        else:
            found, passage = _text(model.schema, column, weights, cells.to_bytes()[0], contrast)
            features += found
            passages.append(passage)
    given = sorted(np.flatnonzero(decisions.chosen()[0]).tolist(), key=lambda at: (-scores[at], -at))
    return Explanation(
        [classes[at] for at in given] if model.schema.multilabel else classes[given[0]],
        classes[ours],
        None if theirs is None else classes[theirs],
        float(decisions.probabilities()[0, ours]),
        _margin(model.scoring.bias, contrast),
        _margin(scores, contrast),
        [Contribution(*pair) for pair in sorted(features, key=lambda pair: -abs(pair[1])) if pair[1]],
        passages,
    )


def _margin(weights: Floats, contrast: Floats) -> float:
    return float((weights * contrast).sum())


def _number(column: Column, weights: NumberWeights, cells: Floats) -> Iterator[tuple[str, Floats]]:
    [name] = display.values(column, cells)
    if np.isnan(cells[0]):
        yield name, weights.missing
        return
    yield name, weights.own(cells)[0]
    at = int(weights.bins(cells)[0])
    yield display.interval(column, *np.r_[-np.inf, weights.edges, np.inf][at : at + 2]), weights.steps[at]


def _text(
    schema: Schema, column: Column, weights: TokenWeights, text: bytes, contrast: Floats
) -> tuple[list[tuple[str, float]], Passage]:
    spellings = _native.tokenise(text)
    tokens, words = [display.readable(token) for token in spellings], StringColumn.from_bytes(spellings)
    keys = words.keys()
    scale = 1 / np.sqrt(max(len(set(spellings)), 1)) if weights.normalised else 1.0
    families = [(WORDS, keys, tokens)]
    if weights.reading.pairs and tokens:
        names = [" ".join(pair) for pair in pairwise([display.START, *tokens, display.END])]
        families.append((PAIRS, _native.pair_keys(keys, weights.reading.buckets), names))
    features: Counter[str] = Counter()
    by_family = [np.zeros(0)] * 3  # A word's row of weights already includes its subwords.
    for family, keys, names in families:
        found, firsts, places, times = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        margins = np.zeros(len(found))
        for start in range(0, len(found), step := max(2**20 // len(contrast), 1)):
            some = slice(start, start + step)
            rows = weights.rows(family, found[some], words[firsts[some]] if family == WORDS else None)
            margins[some] = (rows * contrast).sum(axis=1) * scale
        each = (margins / times if weights.distinct else margins)[places]
        for name, share in zip(names, each.tolist(), strict=True):
            features[display.in_text(schema, column, name)] += share
        by_family[family] = margins[np.argsort(firsts)]
    shares = _native.token_shares(text, weights.reading, weights.distinct, by_family)
    return list(features.items()), Passage(column.name, text, shares)
