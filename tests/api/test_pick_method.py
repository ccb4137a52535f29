"""`Classifier.pick`. tests/api/test_pick.py tests the choice itself, through the command."""

import csv

import numpy as np
import pytest

from tallybayes import Classifier, TallyError


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_it_picks_the_rows_that_the_command_does(command, examples):
    path, model = examples / "tickets.csv", Classifier(label="queue")
    tickets = read(path)
    command("pick", path, "--count", 12, "--label", "queue", "-o", "varied.csv")
    assert [tickets[row] for row in model.pick(path, 12)] == read("varied.csv")
    model.fit(examples / "later.csv").save("m.tally")
    command("pick", path, "--count", 12, "--model", "m.tally", "-o", "doubtful.csv")
    for rows in (path, tickets):
        assert [tickets[row] for row in model.pick(rows, 12)] == read("doubtful.csv")


def test_positions_ignore_the_index_of_a_frame():
    texts = ["refund my card"] * 5 + ["the app crashes"]
    frame = pytest.importorskip("pandas").DataFrame({"text": texts}, index=range(100, 106))
    for rows in (texts, frame, frame["text"]):
        assert sorted(texts[row] for row in Classifier().pick(rows, 2)) == sorted(set(texts))


def test_it_picks_among_numbers_and_vectors():
    groups = np.repeat([0, 1, 2], [30, 5, 5])
    vectors = np.eye(16)[groups] + np.random.default_rng(0).normal(0, 0.01, (40, 16))
    for rows in ({"vector": vectors}, np.column_stack([groups * 1.5, groups * -2.5])):
        assert sorted(groups[Classifier().pick(rows, 3)]) == [0, 1, 2]


def test_it_gives_every_row_if_there_are_too_few():
    for model in (Classifier(), Classifier().fit(["refund", "crash"], ["billing", "bug"])):
        assert sorted(model.pick(["a", "a", "", "b"], 9)) == [0, 1, 2, 3]
        assert sorted(model.pick(["", " ", ""], 2)) == [0, 1]
        assert model.pick([], 9).tolist() == []
        with pytest.raises(TallyError, match="count must be a whole number"):
            model.pick(["a"], 0)
