"""The command `pick`."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from support.encoders import make_tiny_encoder

from tallybayes import Classifier, load

TOPICS = [
    "refund card charge invoice",
    "parcel courier late box",
    "crash error bug freeze",
    "login password lock",
]


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def desk(command, examples):
    command("train", examples / "later.csv", "--label", "queue", "-o", "desk.tally")
    return "desk.tally"


def test_varied_rows_cover_small_topics_and_put_the_largest_first(command):
    random = np.random.default_rng(0)
    topics = random.permutation([0] * 200 + [1] * 20 + [2] * 20 + [3] * 20).tolist()
    rows = [{"text": " ".join(random.permutation(TOPICS[topic].split())), "topic": topic} for topic in topics]
    command("pick", write("rows.jsonl", rows), "--count", 4, "--ignore", "topic", "-o", "picked.csv")
    picked = [row["topic"] for row in read("picked.csv")]
    assert (picked[0], sorted(picked)) == ("0", ["0", "1", "2", "3"])


def test_an_encoder_decides_what_is_alike(command, tmp_path):
    pytest.importorskip("onnxruntime")
    words = {f"word{number}": np.eye(3)[min(number % 10, 2)] for number in range(40)}
    make_tiny_encoder(tmp_path / "encoder", words=words)
    rows = write("rows.jsonl", [{"text": word} for word in words])
    command(
        "pick", rows, "--count", 3, "--text", "text", "--encoder", tmp_path / "encoder", "-o", "picked.csv"
    )
    assert sorted(words[row["text"]].argmax() for row in read("picked.csv")) == [0, 1, 2]


def test_labels_in_the_data_are_copied_but_are_no_evidence(command, examples):
    tickets = read(examples / "tickets.csv")
    bare = [{name: cell for name, cell in row.items() if name != "queue"} for row in tickets]
    command("pick", write("all.jsonl", tickets), "--count", 20, "--label", "queue", "-o", "with.csv")
    command("pick", write("bare.jsonl", bare), "--count", 20, "-o", "without.csv")
    assert [tickets.index(row) for row in read("with.csv")] == [
        bare.index(row) for row in read("without.csv")
    ]


def test_a_model_picks_its_smallest_margins(command, desk, examples):
    tickets = read(examples / "tickets.csv")
    command("pick", examples / "tickets.csv", "--count", 40, "--model", desk, "-o", "picked.csv")
    scores = np.sort(load(desk).decision_function(examples / "tickets.csv"))
    smallest = np.argsort(scores[:, -1] - scores[:, -2])[:40]
    assert sorted(tickets.index(row) for row in read("picked.csv")) == sorted(smallest)


def test_with_several_labels_a_row_is_as_doubtful_as_its_least_certain_label(command, examples):
    model = Classifier(multilabel=True, rule="multinomial", label="queue").fit(examples / "later.csv")
    model.save("m.tally")
    command("pick", examples / "tickets.csv", "--count", 1, "--model", "m.tally", "-o", "picked.csv")
    doubts = abs(model.predict_proba(examples / "tickets.csv") - 0.5).min(axis=1)
    assert read("picked.csv") == [read(examples / "tickets.csv")[doubts.argmin()]]


def test_near_copies_and_learned_rows_come_last(command):
    unclear = "refund parcel " + " ".join(f"filler{number}" for number in range(40))
    learned, clear = ["refund card", "parcel box"], ["card card please", "a box", "my refund", "the parcel"]
    Classifier().fit(learned, ["a", "b"]).save("m.tally")
    texts = [*learned, *clear, unclear, unclear, f"filler0 {unclear}", f"{unclear} filler1"]
    rows = write("rows.jsonl", [{"text": text} for text in texts])
    assert (
        "Picked 10 of 10" in command("pick", rows, "--count", 99, "--model", "m.tally", "-o", "out.csv").err
    )
    picked = [row["text"] for row in read("out.csv")]
    assert unclear in picked[0]
    assert sorted(picked[1:5]) == sorted(clear)
    assert sorted(picked[7:9]) == sorted(learned)
    assert sorted(picked) == sorted(texts)


def test_random_rows_are_drawn_evenly_and_repeatably(command):
    rows = write("rows.jsonl", [{"number": number} for number in range(1000)])
    first, second = (command("pick", rows, "--count", 200, "--random").out for _ in range(2))
    numbers = {json.loads(line)["number"] for line in first.splitlines()}
    assert (first, len(numbers)) == (second, 200)
    assert all(35 <= count <= 65 for count in np.bincount([number // 250 for number in numbers]))


def test_no_rows_give_just_the_header(command, desk):
    Path("empty.csv").write_text("subject,body,plan,seats\n")
    for flags in ([], ["--random"], ["--model", desk]):
        assert command("pick", "empty.csv", "--count", 3, *flags).out == "subject,body,plan,seats\n"


def test_mistakes_are_refused_with_their_cause(command, desk, examples):
    Classifier().fit(["a"], ["only"]).save("one.tally")
    rows = write("rows.jsonl", [{"text": "a"}])
    for flags, cause in (
        (["--count", 0], "--count"),
        (["--count", 1, "--model", desk, "--encoder", "some/name"], "its own columns and encoder"),
        (["--count", 1, "--model", desk], "which the model reads"),
        (["--count", 1, "--model", "one.tally"], "one class"),
        (["--count", 1, "--text", "absent"], "'absent'"),
        (["--count", 1, "-o", rows], "also an input"),
    ):
        assert cause in command("pick", rows, *flags, status=2).err
