"""The columns that `predict`, `answers` and `annotate` add: a prediction, and perhaps a score and reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats
from tallybayes.errors import TallyError, check_count
from tallybayes.io.writers.output_columns import OutputColumn
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.values import Values
from tallybayes.linear import argmax_last
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model
from tallybayes.model.predictions import Predictions, predict_rows

MAX_REASONS = 100


@dataclass(frozen=True)
class AnswerOptions:
    """What is asked about each row. Classes are given by index."""

    top: int = 1
    score: int | None = None
    reasons: int = 0
    prefix: str = ""
    keep: tuple[int, ...] = ()
    above: float | None = None
    """A row is kept if a class of `keep` has a probability above this or, without it, is predicted."""

    @staticmethod
    def from_arguments(
        model: Model,
        top: object = 1,
        score: object = None,
        reasons: object = 0,
        prefix: str = "",
        keep: Sequence[object] = (),
        above: float | None = None,
    ) -> "AnswerOptions":
        """Check a user's values, and match the labels among them to the model's classes."""
        if above is not None and not keep:
            raise TallyError("--above needs --keep LABEL, the class whose probability it is compared with")
        if above is not None and not 0 <= above < 1:
            raise TallyError(f"--above takes a probability from 0 to below 1, such as 0.8, not {above:g}")
        n_ranks = check_count(top, "top", limits.TOP)
        if n_ranks > 1 and model.schema.multilabel:
            raise TallyError(
                "--top is for one label a row, as is top= in Python; "
                "this model lists every label that it gives"
            )
        return AnswerOptions(
            n_ranks,
            None if score is None else model.find_class(score),
            0 if reasons in (0, None) else check_count(reasons, "reasons", MAX_REASONS),
            prefix,
            tuple(map(model.find_class, keep)),
            above,
        )


@dataclass(frozen=True, eq=False)
class Answers:
    predictions: Predictions
    columns: dict[str, OutputColumn]
    scores: Floats | None
    """Each row's probability of the scored class, if there is one."""
    is_kept: Flags | None
    """None if all the rows are."""


def answer_rows(model: Model, values: Sequence[Values], options: AnswerOptions, threads: int) -> Answers:
    """Score the rows once, and make the columns that the options ask for."""
    scores, is_kept = None, None
    added: dict[str, OutputColumn] = {}
    if options.score is None and options.above is None and not options.reasons:
        predictions = predict_rows(model, values, threads, options.top)
    else:
        predictions, probabilities, pairs = _decide(model, values, options, threads)
        if options.score is not None:
            added["score"] = scores = probabilities[:, -1].copy()
        if options.above is not None:
            is_kept = probabilities[:, : len(options.keep)].max(axis=1) > options.above
        if options.reasons:
            from tallybayes.inspection.reasons import find_reasons

            by_rank = find_reasons(model, values, pairs, options.reasons, threads)
            added.update({f"reason_{rank}": names for rank, names in enumerate(by_rank, 1)})
    if options.keep and is_kept is None:
        is_kept = predictions.has_any(options.keep)
    columns = predictions.to_columns(model.classes, options.prefix)
    columns.update({options.prefix + name: column for name, column in added.items()})
    return Answers(predictions, columns, scores, is_kept)


def _decide(
    model: Model, values: Sequence[Values], options: AnswerOptions, threads: int
) -> tuple[Predictions, Floats, ClassPairs]:
    """Return the predictions, the probabilities of the kept and scored classes, and the pairs to explain."""
    wanted = np.array([*options.keep, *([] if options.score is None else [options.score])], np.int64)

    def summarise(decisions: Decisions) -> tuple[Predictions, Floats, ClassPairs]:
        return (
            Predictions.from_decisions(decisions, options.top),
            decisions.probabilities()[:, wanted],
            _choose_pairs(decisions, options.score, model.schema.multilabel),
        )

    predictions, probabilities, pairs = zip(*model.map_decisions(summarise, values, threads), strict=True)
    joined = ClassPairs(*map(np.concatenate, zip(*pairs, strict=True)))
    return Predictions.concat(predictions), np.concatenate(probabilities), joined


def _choose_pairs(decisions: Decisions, scored: int | None, multilabel: bool) -> ClassPairs:
    """Set the scored class, or else the predicted one, against the best of the others.

    With several labels a row, it is the likeliest label that is given, against not having it. A row that is
    given none has nothing to explain.
    """
    n_rows, n_classes = decisions.scores.shape
    if scored is None:
        given = decisions.given()
        likeliest = argmax_last(np.where(given, decisions.scores, -np.inf))
        favoured = np.where(given.any(axis=1), likeliest, n_classes)
    else:
        favoured = np.full(n_rows, scored)
    if multilabel:
        return ClassPairs(favoured, np.full(n_rows, n_classes))
    others = np.where(np.arange(n_classes) == favoured[:, None], -np.inf, decisions.scores)
    return ClassPairs(favoured, argmax_last(others))
