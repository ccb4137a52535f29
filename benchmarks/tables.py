"""Mixed tables and mail, with only the label column named."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.measure import accuracy, show
from tallybayes import Classifier
from tallybayes.io.files import FileSource

LABELS = {
    "adult": "income",
    "house_votes_84": "party",
    "mushroom": "class",
    "penguins": "species",
    "titanic": "Survived",
}
PARTS = ("train", "test")


def run(data: Path, scratch: Path) -> None:
    files = {name: [next((data / "tables" / name).glob(f"{part}.csv*")) for part in PARTS] for name in LABELS}
    rows = {
        name: [*_peers(*files[name], label), _ours(*files[name], label)] for name, label in LABELS.items()
    }
    means = [fmean(column) for column in zip(*rows.values(), strict=True)]
    show(
        "Tables: test accuracy (%)",
        ["Table", "GaussianNB", "Logistic regression", "Gradient boosting", "auto"],
        ([name, *(f"{x:.1f}" for x in row)] for name, row in [*rows.items(), ("**mean**", means)]),
    )
    cluttered = _ours(*_cluttered(files["adult"], scratch), LABELS["adult"])
    show(
        "Clutter and mail: test accuracy (%)",
        ["Data", "auto", "Beside"],
        [
            [
                "adult with a copied column, a random one and a timestamp",
                f"{cluttered:.2f}",
                f"{rows['adult'][-1]:.2f} without",
            ],
            ["spam_email, from gzipped mboxes", *_mail(data / "spam_email")],
        ],
    )


def _ours(train: Path, test: Path, label: str) -> float:
    return 100 * Classifier().fit(train, label=label).score(test)


def _peers(train_file: Path, test_file: Path, label: str) -> list[float]:
    """On one-hot categories and standardised numbers."""
    train, test = (pd.read_csv(file, skipinitialspace=True) for file in (train_file, test_file))
    labels, truth = train.pop(label), test.pop(label)
    numbers = list(train.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    models = GaussianNB(), LogisticRegression(max_iter=2000), HistGradientBoostingClassifier(random_state=0)
    return [
        accuracy(make_pipeline(columns, model).fit(train, labels).predict(test), truth) for model in models
    ]


def _cluttered(files: list[Path], scratch: Path) -> list[Path]:
    random, now = np.random.default_rng(0), 1_700_000_000
    for part, file in zip(PARTS, files, strict=True):
        frame = pd.read_csv(file, dtype=str, keep_default_na=False)
        times = now + np.cumsum(random.integers(1, 600, len(frame)))
        now = times[-1]
        frame.assign(twin=frame["relationship"], noise=random.normal(size=len(frame)), created=times).to_csv(
            scratch / f"{part}.csv", index=False
        )
    return [scratch / f"{part}.csv" for part in PARTS]


def _mail(folder: Path) -> tuple[str, str]:
    train, test = (
        [f"{label}={folder / part / label}.mbox.gz" for label in ("ham", "spam")] for part in PARTS
    )

    def read(specs: list[str]) -> Any:
        frame = pd.concat(
            pd.DataFrame({n: np.asarray(c, object) for n, c in b.columns.items()})
            for b in FileSource(specs).batches()
        )
        labels = frame.pop("label")
        return frame.fillna("").agg(" ".join, axis=1), labels

    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()).fit(*read(train))
    return (
        f"{100 * Classifier().fit(train).score(test):.1f}",
        f"{100 * svm.score(*read(test)):.1f} for tf-idf LinearSVC",
    )
