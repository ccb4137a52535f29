"""What a sentence encoder adds and what vectors cost, beside logistic regression on the same vectors."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import normalize

from benchmarks.measure import accuracy, calibration_error, cpu, in_turns, load, process, show
from tallybayes import Classifier, TallyError
from tallybayes.encoder.embedding import embed
from tallybayes.encoder.locate import find_encoder
from tallybayes.encoder.spec import EncoderSpec

ENCODER = "Xenova/all-MiniLM-L6-v2"
SETS = ("banking77", "hwu64", "trec", "mr", "subj", "sms_spam")
FEW_SHOT_SETS, FEW_SHOT_PARTS = ("banking77", "hwu64"), ("train_5", "train_10")
NAMES = ("Logistic regression", "auto", "encoder")
C_VALUES = (0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
STREAM_ROWS = 1_000_000


class Result(NamedTuple):
    """The figures for one training part. Each list is in the order of NAMES."""

    accuracies: list[float]
    errors: list[float]
    estimates: list[float]
    regression: LogisticRegression


def run(data: Path, scratch: Path) -> None:
    try:
        spec = find_encoder(ENCODER)
    except TallyError as error:
        print(f"\nSkipped the section `vectors`: {error}", file=sys.stderr)
        return
    texts, labels = load(data, "banking77", "train")
    # This comes first, while the cache of vectors is empty. All later uses of a text find it there.
    whole, in_runtime = _time_onnx_runtime(lambda: Classifier(encoder=ENCODER).fit(texts, labels))
    vectors = _embed_unit_length(spec, texts)

    full, few = {}, {}
    for name in SETS:
        full[name] = _evaluate(spec, data, name, "train")
        for part in FEW_SHOT_PARTS if name in FEW_SHOT_SETS else ():
            few[f"{name}, `{part}`"] = _evaluate(spec, data, name, part)
    _show_results("With an encoder", full)
    _show_results("Few examples", few)

    peer, y = full["banking77"].regression, np.array(labels)
    theirs, ours = in_turns(
        [lambda: clone(peer).fit(vectors, y), lambda: Classifier().fit({"vector": vectors}, y)], 3
    )
    show(
        "banking77: CPU seconds to fit, given the vectors",
        [NAMES[0], "auto", "auto / logistic regression"],
        [[f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}"]],
    )
    show(
        "banking77: CPU seconds to fit, with the encoder",
        ["`fit`", "In ONNX Runtime", "Share, %"],
        [[f"{whole:.1f}", f"{in_runtime:.1f}", f"{100 * in_runtime / whole:.1f}"]],
    )
    seconds, peak = process(sys.executable, "-m", "benchmarks.vector_stream", STREAM_ROWS, spec.width)
    show(
        "A stream of vectors",
        ["Rows", "Dimensions", "Seconds", "Peak MB"],
        [[f"{STREAM_ROWS:,}", spec.width, f"{seconds:.1f}", f"{peak:.0f}"]],
    )


def _time_onnx_runtime(work: Callable[[], Any]) -> tuple[float, float]:
    """The CPU seconds of some work, and those of them that are spent in `InferenceSession.run`.

    tallybayes runs each batch on the calling thread alone, so that thread's clock sees all of it.
    """
    from onnxruntime import InferenceSession

    original, times = InferenceSession.run, []

    def timed_run(*arguments: Any, **options: Any) -> Any:
        start = time.thread_time()
        outputs = original(*arguments, **options)
        times.append(time.thread_time() - start)
        return outputs

    with mock.patch.object(InferenceSession, "run", timed_run):
        whole, _ = cpu(work)
    return whole, sum(times)


def _embed_unit_length(spec: EncoderSpec, texts: list[str]) -> Any:
    return normalize(embed(spec, texts, os.cpu_count() or 1))


def _evaluate(spec: EncoderSpec, data: Path, name: str, part: str) -> Result:
    (texts, labels), (tests, truth) = load(data, name, part), load(data, name, "test")
    ours = Classifier().fit(texts, labels), Classifier(encoder=ENCODER).fit(texts, labels)
    peer, peer_estimate = _tune_regression(_embed_unit_length(spec, texts), labels)
    pairs = [(peer, _embed_unit_length(spec, tests)), *((model, tests) for model in ours)]
    return Result(
        [accuracy(model.predict(rows), truth) for model, rows in pairs],
        [calibration_error(model.predict_proba(rows), model.classes_, truth) for model, rows in pairs],
        [100 * peer_estimate, *(100 * model.info()["estimated_accuracy"] for model in ours)],
        peer,
    )


def _tune_regression(vectors: Any, labels: list[Any]) -> tuple[LogisticRegression, float]:
    """Logistic regression at the C of least cross-validated log loss, and its cross-validated accuracy.

    Choosing by accuracy would be noisy on few rows, and could leave the peer badly calibrated.
    """
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": C_VALUES},
        scoring=("neg_log_loss", "accuracy"),
        refit="neg_log_loss",
        cv=StratifiedKFold(5 if len(labels) < 1000 else 3, shuffle=True, random_state=0),
        error_score="raise",
    ).fit(vectors, labels)
    return search.best_estimator_, search.cv_results_["mean_test_accuracy"][search.best_index_]


def _show_results(title: str, results: dict[str, Result]) -> None:
    accuracies = np.array([result.accuracies for result in results.values()])
    errors = np.array([result.errors for result in results.values()])
    estimates = np.array([result.estimates for result in results.values()])
    sets = [*results, "**mean**"]
    chosen = [*(f"{result.regression.C:g}" for result in results.values()), ""]
    show(
        f"{title}: test accuracy (%) and calibration error",
        ["Set", *NAMES, *(f"Error, {name.lower()}" for name in NAMES), "C"],
        zip(sets, *_format_columns(accuracies, 2), *_format_columns(errors, 3), chosen, strict=True),
    )
    gaps = abs(estimates - accuracies)
    show(
        f"{title}: estimated accuracy (%) and its gap to test accuracy",
        ["Set", *NAMES, *(f"Gap, {name.lower()}" for name in NAMES)],
        zip(sets, *_format_columns(estimates, 1), *_format_columns(gaps, 1), strict=True),
    )


def _format_columns(figures: Any, digits: int) -> list[list[str]]:
    """Each column's cells, with its mean as the last."""
    return [[f"{x:.{digits}f}" for x in (*column, column.mean())] for column in figures.T]
