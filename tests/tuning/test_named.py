"""Leave-one-out under the named rules, against counting again without the row."""

import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tallybayes import rules
from tallybayes.counting import Job
from tallybayes.features.schema import FAMILIES, Column, Schema
from tallybayes.io.memory import MemorySource
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.tuning import named, named_tokens
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.trial import Trial
from tallybayes.weights.named import scoring
from tallybayes.weights.sides import shares, sides, verdict

WORDS = ["card", "cards", "refund", "funds", "crash", "a", "!", ",", "猫", "late", "later", "app"]
COLUMNS = Column("plan", "category"), Column("seats", "number"), Column("text", "text")


def made_up(seed, multilabel, count=16):
    chance = random.Random(seed)
    return [
        {
            "text": " ".join(chance.choices([*WORDS, f"only{row}"], k=chance.randrange(7))),
            "plan": chance.choice(["free", "team", "!", None, f"only{row}"]),
            "seats": chance.choice([None, 1e9 + chance.random(), 1e9 + chance.random(), 1e9 + row % 3]),
            "label": ["abc"[row % 3], *chance.sample("abc", 1)][: row % 5] if multilabel else "abc"[row % 3],
            "weight": chance.choice([1, 1, 2, 0.25]),
        }
        for row in range(count)
    ]


def examples_of(rows, schema):
    [(_, examples, _)] = Job(schema).examples(MemorySource(rows).batches())
    return examples


def prior_bias(tally, settings):
    multilabel = tally.schema.multilabel
    prior = settings.shares(tally.classes, shares(sides(tally.rows, multilabel)))
    return verdict(rules.prior_bias(settings.rule, prior), multilabel)


def check(held, at, rest, whole, settings):
    """Row `at` has the scores that a model of the `rest` gives it, with the prior of the `whole`."""
    schema = whole.schema
    tally = Tally.of(examples_of(rest, schema), schema)
    scores, measures = scoring(tally, settings).score([cells[at : at + 1] for cells in held.trial.values])
    kept = [whole.classes.index(label) for label in tally.classes]
    expected = scores[0] - prior_bias(tally, settings) + prior_bias(whole, settings)[kept]
    found = held.scores[at, kept]
    if not schema.multilabel:
        expected, found = expected - expected.max(), found - found.max()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-5)
    np.testing.assert_allclose(held.measures[at], measures[0])


def check_every_row(rows, schema, settings):
    examples = examples_of(rows, schema)
    tally = Tally.of(examples, schema)
    held = named.held_out(tally, settings, Trial.of(examples, tally))
    for at in range(len(rows)):
        check(held, at, rows[:at] + rows[at + 1 :], tally, settings)
    return held


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("rule", rules.NAMED)
@pytest.mark.parametrize(
    ("families", "buckets", "alpha", "variance"),
    [(("words",), 0, 1, "class"), (FAMILIES, 0, 0.03, "shared"), (("pairs", "subwords"), 16, 0.5, "class")],
)
def test_scores_are_those_of_counting_again(rule, multilabel, families, buckets, alpha, variance):
    families = tuple(name for name in families if (rule, name) != ("bernoulli", "subwords"))
    schema = Schema(COLUMNS, families, buckets, multilabel, weight="weight")
    check_every_row(
        made_up(buckets + len(families), multilabel), schema, Settings(rule, alpha, "counted", variance)
    )


@pytest.mark.parametrize("rule", rules.NAMED)
def test_a_row_may_be_split_over_blocks_and_a_trial_over_parts(rule, monkeypatch):
    monkeypatch.setattr(named_tokens, "_BLOCK_COUNTS", 7)
    monkeypatch.setattr(named, "_PART_SCORES", 10)
    settings = Settings(rule, 0.2, {"a": 0.7, "b": 0.2, "c": 0.1})
    check_every_row(made_up(5, False), Schema(COLUMNS, ("words", "pairs")), settings)


@pytest.mark.parametrize("rule", rules.NAMED)
def test_copies_leave_together_whatever_their_labels(rule):
    rows = made_up(7, False)
    rows += [rows[0], rows[0], {**rows[0], "label": "b"}, {**rows[4], "label": "c"}]
    schema, settings = Schema(COLUMNS, ("words", "pairs"), weight="weight"), Settings(rule)
    examples = examples_of(rows, schema)
    tally = Tally.of(examples, schema)
    held = named.held_out(tally, settings, Sample.of(examples, schema).trial(schema, tally.classes))

    def contents(values):
        return list(zip(values[0].to_bytes(), map(repr, values[1]), values[2].to_bytes(), strict=True))

    for at, content in enumerate(contents(held.trial.values)):
        rest = [row for row, own in zip(rows, contents(examples.values), strict=True) if own != content]
        check(held, at, rest, tally, settings)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("rule", rules.NAMED)
def test_rows_that_were_never_counted_are_scored_as_they_are(rule, multilabel):
    schema, settings = Schema(COLUMNS, ("words", "pairs"), 0, multilabel), Settings(rule)
    rows = made_up(1, multilabel)
    tally = Tally.of(examples_of(rows, schema), schema)
    trial = Trial.of(examples_of(made_up(2, multilabel, 30), schema), tally)
    held = named.held_out(tally, settings, replace(trial, taken=np.zeros(30)))
    for at in range(30):
        check(held, at, rows, tally, settings)


@pytest.mark.parametrize("others", ["a", "ab"])
@pytest.mark.parametrize("rule", rules.NAMED)
def test_a_class_of_one_row_cannot_be_predicted_for_it(rule, others):
    rows = [{**row, "label": others[at % len(others)]} for at, row in enumerate(made_up(3, False, 6))]
    rows.append({"text": "card app unheard of", "label": "z"})
    held = check_every_row(rows, Schema(COLUMNS[2:], ("words",)), Settings(rule))
    assert held.scores[-1, -1] < held.scores[-1, :-1].min() - 1000


@pytest.mark.parametrize("variance", ["class", "shared"])
@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        [0, 4, 2, 6, 1, 1e12],
        [5, 5, 5, 5, 5, 7],
        [5] * 6,
        [1, 2, 3, 4, None, None],
        [None, 2, 3, 4, None, 5],
        [1] + [None] * 5,
    ],
)
def test_outliers_and_constants_leave_exactly(values, multilabel, variance):
    rows = [{"seats": x, "label": ["ab"[at % 2]]} for at, x in enumerate(values)]
    check_every_row(
        rows, Schema(COLUMNS[1:2], multilabel=multilabel), Settings("multinomial", variance=variance)
    )


@pytest.mark.parametrize("rule", ["ova", "bernoulli"])
def test_memory_does_not_follow_features_times_classes(rule):
    rows = [{"text": f"w{at} w{at // 2} common", "label": at // 2} for at in range(10_000)]
    rows[0]["text"] = " ".join(f"w{at}" for at in range(2000))
    schema = Schema(COLUMNS[2:], ("words",))
    examples = examples_of(rows, schema)
    tally = Tally.of(examples, schema)
    tracemalloc.start()
    held = named.held_out(tally, Settings(rule), Trial.of(examples, tally).head(20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert held.scores.shape == (20, 5000)
    assert peak < 2000 * 5000 * 8 / 4
