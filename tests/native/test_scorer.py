from dataclasses import replace

import naive
import numpy as np
import pytest

from tallybayes import Classifier
from tallybayes._native import StringColumn


@pytest.fixture(scope="module")
def tickets(examples):
    rows = naive.read_csv((examples / "tickets.csv").read_text(encoding="utf-8"))
    return [row["body"] for row in rows], [row["queue"] for row in rows]


@pytest.mark.parametrize("rule", ["auto", "ova", "bernoulli"])
@pytest.mark.parametrize("cache_bytes", [1, 4000])
def test_a_tiny_cache_gives_the_same_scores(tickets, rule, cache_bytes):
    texts, labels = tickets
    model = Classifier(rule=rule, features=None if rule == "auto" else "words,pairs")
    [weights] = model.fit(texts[:250], labels[:250])._model.scorer.columns
    asked = StringColumn.from_strings([*texts[200:], " ".join(texts), ""])
    cramped = replace(weights, cache_bytes=cache_bytes)
    for _ in range(2):
        np.testing.assert_array_equal(np.hstack(cramped.score(asked)), np.hstack(weights.score(asked)))


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_neither_threads_nor_neighbours_change_a_rows_scores(tickets, rule):
    texts, labels = tickets

    def fresh(threads):
        return Classifier(rule=rule, threads=threads).fit(texts[:250], labels[:250])

    alone = fresh(1)
    expected = np.concatenate([alone.decision_function([text]) for text in texts])
    for threads in (1, 2, 7):
        found = fresh(threads).decision_function(texts * 30)
        np.testing.assert_array_equal(found, np.tile(expected, (30, 1)))
