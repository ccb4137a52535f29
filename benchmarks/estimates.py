"""The estimate on data as it really comes: with copies, groups, drift, rare classes, or few rows at first."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import show
from tallybayes import Classifier

HEADINGS = ["Training rows", "Estimate", "Test accuracy"]


def run(data: Path, scratch: Path) -> None:
    _near_copies(data)
    _copied_tables(data)
    _groups_and_times(data)
    _rare_class(data)
    _growth(data)


def _read(data: Path, name: str) -> list[pd.DataFrame]:
    """Return the training and the test rows, with their labels in `label`."""
    files = [next((data / name).glob(f"{part}.*")) for part in ("train", "test")]
    frames = [pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file) for file in files]
    return [frame.rename(columns={"income": "label"}) for frame in frames]


def _measure(train: pd.DataFrame, test: pd.DataFrame, **options: Any) -> list[str]:
    model = Classifier(**options).fit(train)
    tested = model.evaluate(test)
    shares = [model.info()["estimated_accuracy"], tested["accuracy"]]
    if "precision" in options:
        shares += [tested["coverage"], tested["precision"]]
    return ["" if share is None else f"{100 * share:.1f}" for share in shares]


def _near_copies(data: Path) -> None:
    whole, test = _read(data, "mr")
    rows = whole.sample(2000, random_state=0)

    def add_replies(rows: pd.DataFrame, share: float) -> pd.DataFrame:
        copied = rows.sample(frac=share, random_state=0)
        return pd.concat([rows, copied.assign(text="Re: " + copied.text)])

    def add_numbers(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(number=np.random.default_rng(0).random(len(rows)))

    cases = [
        ("2,000 rows", rows, test, {}),
        ("10% of them again with `Re: `", add_replies(rows, 0.1), test, {}),
        ("30% of them again", add_replies(rows, 0.3), test, {}),
        ("All of them again", add_replies(rows, 1), test, {}),
        ("All of them again, `--refine`", add_replies(rows, 1), test, {"refine": True}),
        ("All of them again, but for a number", add_numbers(pd.concat([rows, rows])), add_numbers(test), {}),
        ("All 8,530 rows, and all again with `Re: `", add_replies(whole, 1), test, {}),
    ]
    show(
        "Near copies of mr, with `--precision 0.9` (%)",
        [*HEADINGS, "Sure", "Right, of those"],
        ([name, *_measure(train, new, precision=0.9, **options)] for name, train, new, options in cases),
    )


def _copied_tables(data: Path) -> None:
    whole, test = _read(data, "tables/adult")
    rows = whole.sample(3000, random_state=0)
    rarer = rows[rows.label == rows.label.value_counts().idxmin()]
    cases = {
        "3,000 rows": rows,
        "Given twice": pd.concat([rows, rows]),
        "The rarer class oversampled to half": pd.concat(
            [rows, rarer.sample(len(rows) - 2 * len(rarer), replace=True, random_state=0)]
        ),
    }
    show("Copies of adult (%)", HEADINGS, ([name, *_measure(train, test)] for name, train in cases.items()))


def _groups_and_times(data: Path) -> None:
    def to_sentences(reviews: pd.DataFrame) -> pd.DataFrame:
        split = reviews.assign(text=[re.split(r"(?<=[.!?]) +", text) for text in reviews.text])
        return split.rename_axis("review").reset_index().explode("text")

    reviews, new_reviews = _read(data, "imdb")
    sentences, new = to_sentences(reviews.sample(300, random_state=1)), to_sentences(new_reviews)
    rows = [
        ["Sentences of 300 imdb reviews", *_measure(sentences, new, ignore="review")],
        ["The same, `--group review`", *_measure(sentences, new, group="review")],
    ]
    for name in ("hotel_bookings", "bird_strikes"):
        train, test = _read(data, f"tables/{name}")
        rows += [
            [name, *_measure(train, test)],
            ["The same, `--time date`", *_measure(train, test, time="date")],
        ]
    show("Groups and times (%)", HEADINGS, rows)


def _rare_class(data: Path) -> None:
    messages, test = _read(data, "sms_spam")
    ham, spam = (messages[messages.label == label] for label in ("ham", "spam"))
    comments = _read(data, "goemotions")[0].head(30_000 - len(ham)).assign(label="ham")
    draws = (pd.concat([ham, comments, spam.sample(30, random_state=seed)]) for seed in range(10))
    recalls = [Classifier().fit(rows).evaluate(test)["per_class"]["spam"]["recall"] for rows in draws]
    show(
        "30 spam texts among 30,000 others, ten draws",
        ["Least recall", "Greatest recall"],
        [[f"{min(recalls):.2f}", f"{max(recalls):.2f}"]],
    )


def _growth(data: Path) -> None:
    rows = []
    for name in ("mr", "trec", "tables/adult"):
        train, test = _read(data, name)
        orders = [train.sample(frac=1, random_state=seed) for seed in range(8)]
        at_once = min(Classifier().fit(order[:30]).learn(order[30:]).score(test) for order in orders)
        in_parts = Classifier().fit(orders[0][:30])
        for start in range(30, len(train), 100):
            in_parts.learn(orders[0][start : start + 100])
        shares = at_once, in_parts.score(test), Classifier().fit(train).score(test)
        rows.append([name.removeprefix("tables/"), *(f"{100 * share:.1f}" for share in shares)])
    show(
        "Fitted on 30 rows, and then taught the rest: test accuracy (%)",
        ["Data", "In one `learn`, worst of eight starts", "100 rows at a time", "Trained afresh"],
        rows,
    )
