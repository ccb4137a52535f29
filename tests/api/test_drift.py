"""`predict` gives notice of rows that are unlike the training rows, and of no others."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from tallybayes import Classifier


def make_rows(seed, n_rows):
    random = np.random.default_rng(seed)
    is_yes = random.random(n_rows) < 0.3
    words = random.zipf(1.6, (n_rows, 8))
    cues = np.where(is_yes ^ (random.random(n_rows) < 0.05), "good", "bad")
    return {
        "text": [
            " ".join([cue, *(f"w{word}" for word in own)]) for cue, own in zip(cues, words, strict=True)
        ],
        "plan": random.choice(["free", "team", "firm"], n_rows),
        "age": random.normal(40, 10, n_rows).round(1),
        "day": np.datetime64("2024-01-01") + random.integers(0, 365, n_rows),
        "label": np.where(is_yes, "yes", "no"),
    }


@pytest.fixture(scope="module")
def model():
    return Classifier().fit(pa.table(make_rows(0, 3000)))


def predict(command, model, rows):
    model.save("m.tally")
    pyarrow.csv.write_csv(pa.table(rows), "rows.csv")
    return command("predict", "m.tally", "rows.csv", "-o", "out.csv").err


def test_ordinary_rows_pass_quietly_in_any_order(command, model):
    rows = pa.table(make_rows(1, 30_000))
    for some in rows[:200], rows[:1000], rows.sort_by("label"), rows.sort_by("age"):
        assert predict(command, model, some) == ""


def test_a_small_batch_and_a_single_day_pass_quietly(command, model):
    assert predict(command, model, {**make_rows(1, 150), "plan": ["team"] * 150}) == ""
    assert predict(command, model, {**make_rows(1, 500), "day": ["2025-03-03"] * 500}) == ""


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("plan", lambda cell: "team", "'plan' is 'team' in 100% of the rows, against 3"),
        ("plan", str.upper, "'plan' has a new value in 100%"),
        ("age", lambda cell: cell * 12, "'age' is at least"),
        ("age", lambda cell: "", "'age' is missing in 100% of the rows, against 0%"),
        ("text", lambda cell: cell.replace("w", "q"), "of the words in 'text' are unknown"),
        ("text", lambda cell: cell.replace("bad", "good"), "the class shares have moved"),
        ("text", lambda cell: cell.partition(" ")[2], "the mean probability of the predicted class"),
    ],
)
def test_the_notice_names_what_moved_and_what_to_do(command, model, name, change, said):
    rows = make_rows(1, 500)
    notice = predict(command, model, {**rows, name: list(map(change, rows[name]))})
    assert said in notice
    assert "pick DATA --random" in notice and "--holdout" in notice


@pytest.mark.parametrize("case", ["copies", "weights", "classic", "several labels", "uniform", "shrunk"])
def test_other_models_are_quiet_on_ordinary_rows(command, case):
    rows = pa.table(make_rows(0, 1000)).drop_columns("day")
    settings = {
        "classic": {"rule": "multinomial"},
        "several labels": {"multilabel": True},
        "uniform": {"prior": "uniform"},
    }
    weights = np.where(np.array(rows["label"]) == "yes", 9.5, 1.5) if case == "weights" else None
    model = Classifier(**settings.get(case, {})).fit(
        pa.concat_tables([rows] * (5 if case == "copies" else 1)), None, weights
    )
    assert "unlike" not in predict(
        command, model.shrink("30kB") if case == "shrunk" else model, make_rows(1, 1000)
    )


def test_shards_are_judged_together(command, model, tmp_path):
    model.save("m.tally")
    for folder, rows in ("same", make_rows(1, 4000)), ("moved", {**make_rows(1, 4000), "age": [99] * 4000}):
        (tmp_path / folder).mkdir()
        for start in range(0, 4000, 500):
            pyarrow.csv.write_csv(
                pa.table(rows).sort_by("label")[start : start + 500], f"{folder}/{start}.csv"
            )
        said = command("predict", "m.tally", folder, "-o", f"{folder}-out/").err
        assert said.count("unlike") == (folder == "moved")
