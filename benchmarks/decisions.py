"""Decisions: unknown classes, targets for one class, numbers far out, and several labels a row."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import accuracy, load, show
from benchmarks.tables import LABELS
from benchmarks.vectors import ENCODER
from tallybayes import Classifier, TallyError
from tallybayes.encoder.locate import find_encoder

RICH = ">50K"


def run(data: Path, scratch: Path) -> None:
    encoders = {"words": None, "with the encoder": ENCODER}
    try:
        find_encoder(ENCODER)
    except TallyError as error:
        print(f"\nSkipped the rows with an encoder: {error}", file=sys.stderr)
        encoders = {"words": None}
    show_rejection(data, encoders)
    show_class_targets(data)
    show_sure(data)
    show_several_labels(data)


def show_rejection(data: Path, encoders: dict[str, str | None]) -> None:
    """Every fifth class in sorted order, from the first, is left out of training."""
    rows = []
    for name in ("banking77", "hwu64"):
        texts, labels = (np.array(column, object) for column in load(data, name, "train"))
        tests, truth = load(data, name, "test")
        left_out = np.unique(labels)[::5]
        is_kept, is_unknown = ~np.isin(labels, left_out), np.isin(np.array(truth, object), left_out)
        for title, encoder in encoders.items():
            model = Classifier(reject=0.05, encoder=encoder).fit(texts[is_kept], labels[is_kept])
            unsure = ~model.answers(tests)["sure"].to_numpy()
            rows.append([name, title, percent(unsure[~is_unknown]), percent(unsure[is_unknown])])
    headings = ["Data", "Model", "Familiar rows given up, %", "Unknown rows caught, %"]
    show("`--reject 0.05`, with every fifth class left out", headings, rows)


def show_class_targets(data: Path) -> None:
    train, test = read_table(data, "adult")
    truth = test["label"].to_numpy()
    is_rich = truth == RICH

    def describe(title: str, model: Classifier, excess: str = "") -> list[str]:
        predicted = model.predict(test)
        says_rich = predicted == RICH
        found, right = percent(says_rich[is_rich]), percent(is_rich[says_rich])
        return [title, found, right, f"{accuracy(predicted, truth):.1f}", excess]

    rows = [
        describe("none", Classifier().fit(train)),
        describe(f"`--recall '{RICH}=0.9'`", Classifier(recall={RICH: 0.9}).fit(train)),
    ]
    for cost in (2, 5, 10):
        model = Classifier(cost={RICH: cost}).fit(train)
        paid = np.where(is_rich, cost, 1)[model.predict(test) != truth].sum()
        # The cost at each threshold on the model's probability, from calling no row rich to calling all.
        probabilities = model.predict_proba(test)[:, model.classes_.tolist().index(RICH)]
        ranks = np.unique(-probabilities, return_inverse=True)[1]
        least = cost * is_rich.sum() + min(
            np.cumsum(np.bincount(ranks, np.where(is_rich, -cost, 1))).min(), 0
        )
        rows.append(describe(f"`--cost '{RICH}={cost}'`", model, f"{100 * (paid / least - 1):.1f}"))
    headings = ["Target", "Recall, %", "Precision, %", "Accuracy, %", "Cost above the best in hindsight, %"]
    show(f"adult: targets for the class `{RICH}`", headings, rows)


def show_sure(data: Path) -> None:
    model = Classifier(precision=0.9).fit(*load(data, "banking77", "train"))
    texts, labels = load(data, "banking77", "test")
    rows = [
        describe_sure("banking77, `--precision 0.9`", "test rows", model, texts, labels),
        describe_sure("banking77, `--precision 0.9`", "`hello`", model, ["hello"], [None]),
    ]
    for name, change in (("adult", "age 999"), ("penguins", "lengths in cm")):
        train, test = read_table(data, name)
        model = Classifier(precision=0.95).fit(train)
        lengths = {column: test[column] / 10 for column in test if column.endswith("_mm")}
        changed = test.assign(age=999) if name == "adult" else test.assign(**lengths)
        for title, asked in (("test rows", test), (change, changed)):
            rows.append(describe_sure(f"{name}, `--precision 0.95`", title, model, asked, test["label"]))
    headings = ["Model", "Rows", "Sure, %", "Sure answers that are right, %", "Least probability when sure"]
    show("What a model is sure of", headings, rows)


def describe_sure(name: str, title: str, model: Classifier, rows: Any, labels: Any) -> list[str]:
    answers = model.answers(rows).to_pandas()
    sure = answers["sure"].to_numpy()
    if not sure.any():
        return [name, title, "0.0", "", ""]
    right = (answers["predicted"].to_numpy() == np.asarray(labels, object))[sure]
    return [name, title, percent(sure), percent(right), f"{answers['probability'][sure].min():.3f}"]


def show_several_labels(data: Path) -> None:
    rows = []
    for name in ("reuters_multilabel", "goemotions"):
        metrics = Classifier().fit(*load(data, name, "train")).evaluate(*load(data, name, "test"))
        rows.append(
            [name, *(f"{figure:.3f}" for figure in map(metrics.get, ("ece", "micro_f1", "macro_f1")))]
        )
    show("Several labels a row: the top label", ["Data", "Calibration error", "Micro-F1", "Macro-F1"], rows)


def read_table(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and the test rows, with their labels in the column `label`."""
    paths = (next((data / "tables" / name).glob(f"{part}.csv*")) for part in ("train", "test"))
    train, test = (pd.read_csv(path, skipinitialspace=True) for path in paths)
    return train.rename(columns={LABELS[name]: "label"}), test.rename(columns={LABELS[name]: "label"})


def percent(flags: Any) -> str:
    return f"{100 * np.mean(flags):.1f}"
