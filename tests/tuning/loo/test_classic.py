"""Leave-one-out under the classic rules, against counting again without the row."""

import random
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tallybayes import rules
from tallybayes._util.chunks import chunk_size
from tallybayes.features.schema import Schema
from tallybayes.io.memory import MemorySource
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.classes import contrast, normalise, one_vs_rest
from tallybayes.kinds.interfaces import FAMILIES, TextOptions
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.text import TextColumn
from tallybayes.kinds.tokens import row_features
from tallybayes.model.settings import Settings
from tallybayes.model.weights import make_classic_scorer
from tallybayes.tally import Tally
from tallybayes.training.count import CountSpec
from tallybayes.tuning.loo.classic import ClassicLOO
from tallybayes.tuning.loo.rows import HoldoutRows, HoldoutScores
from tallybayes.tuning.sample import Sample

WORDS = ["card", "cards", "refund", "funds", "crash", "a", "!", ",", "猫", "late", "later", "app"]
COLUMNS = CategoryColumn("plan"), NumberColumn("seats"), TextColumn("text")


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


def make_schema(columns, families, buckets=0, multilabel=False, weight=None):
    return Schema(columns, multilabel=multilabel, weight=weight).with_text_options(
        TextOptions(families, buckets)
    )


def leave_out(tally, settings, rows):
    return HoldoutScores(rows, ClassicLOO(tally, settings).score(rows))


def examples_of(rows, schema):
    [(_, examples, _)] = CountSpec(schema).extract(MemorySource(rows).batches())
    return examples


def prior_bias(tally, settings):
    multilabel = tally.schema.multilabel
    prior = settings.choose_prior(tally.classes, normalise(one_vs_rest(tally.rows, multilabel)))
    return contrast(rules.prior_bias(settings.rule, prior), multilabel)


def check(left_out, at, rest, whole, settings):
    """Row `at` has the scores that a model of the `rest` gives it, with the prior of the `whole`."""
    schema = whole.schema
    tally = Tally.from_examples(examples_of(rest, schema), schema)
    scores, known_and_total = make_classic_scorer(tally, settings).score(
        [cells[at : at + 1] for cells in left_out.rows.values]
    )
    kept = [whole.classes.index(label) for label in tally.classes]
    expected = scores[0] - prior_bias(tally, settings) + prior_bias(whole, settings)[kept]
    found = left_out.scores.by_class[at, kept]
    if not schema.multilabel:
        expected, found = expected - expected.max(), found - found.max()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-5)
    np.testing.assert_allclose(left_out.scores.known_and_total[at], known_and_total[0])


def check_every_row(rows, schema, settings):
    examples = examples_of(rows, schema)
    tally = Tally.from_examples(examples, schema)
    left_out = leave_out(tally, settings, HoldoutRows.from_examples(examples, tally))
    for at in range(len(rows)):
        check(left_out, at, rows[:at] + rows[at + 1 :], tally, settings)
    return left_out


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("rule", rules.CLASSIC)
@pytest.mark.parametrize(
    ("families", "buckets", "alpha", "variance"),
    [(("words",), 0, 1, "class"), (FAMILIES, 0, 0.03, "shared"), (("pairs", "subwords"), 16, 0.5, "class")],
)
def test_scores_are_those_of_counting_again(rule, multilabel, families, buckets, alpha, variance):
    families = tuple(name for name in families if (rule, name) != ("bernoulli", "subwords"))
    schema = make_schema(COLUMNS, families, buckets, multilabel, weight="weight")
    check_every_row(
        made_up(buckets + len(families), multilabel), schema, Settings(rule, alpha, "counted", variance)
    )


@pytest.mark.parametrize("rule", rules.CLASSIC)
def test_a_row_may_be_split_over_chunks_and_the_rows_over_parts(rule, monkeypatch):
    monkeypatch.setattr(row_features, "_CHUNK_COUNTS", 7)
    monkeypatch.setattr("tallybayes.kinds.values.chunk_size", partial(chunk_size, most_values=10))
    settings = Settings(rule, 0.2, {"a": 0.7, "b": 0.2, "c": 0.1})
    check_every_row(made_up(5, False), make_schema(COLUMNS, ("words", "pairs")), settings)


@pytest.mark.parametrize("rule", rules.CLASSIC)
def test_copies_leave_together_whatever_their_labels(rule):
    rows = made_up(7, False)
    rows += [rows[0], rows[0], {**rows[0], "label": "b"}, {**rows[4], "label": "c"}]
    schema, settings = make_schema(COLUMNS, ("words", "pairs"), weight="weight"), Settings(rule)
    examples = examples_of(rows, schema)
    tally = Tally.from_examples(examples, schema)
    left_out = leave_out(
        tally, settings, Sample.from_examples(examples, schema).to_holdout(schema, tally.classes)
    )

    def contents(values):
        return list(zip(values[0].to_bytes(), map(repr, values[1]), values[2].to_bytes(), strict=True))

    for at, content in enumerate(contents(left_out.rows.values)):
        rest = [row for row, own in zip(rows, contents(examples.values), strict=True) if own != content]
        check(left_out, at, rest, tally, settings)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("rule", rules.CLASSIC)
def test_rows_that_were_never_counted_are_scored_as_they_are(rule, multilabel):
    schema, settings = make_schema(COLUMNS, ("words", "pairs"), 0, multilabel), Settings(rule)
    rows = made_up(1, multilabel)
    tally = Tally.from_examples(examples_of(rows, schema), schema)
    uncounted = HoldoutRows.from_examples(examples_of(made_up(2, multilabel, 30), schema), tally)
    left_out = leave_out(tally, settings, replace(uncounted, removed_weight=np.zeros(30)))
    for at in range(30):
        check(left_out, at, rows, tally, settings)


@pytest.mark.parametrize("others", ["a", "ab"])
@pytest.mark.parametrize("rule", rules.CLASSIC)
def test_a_class_of_one_row_cannot_be_predicted_for_it(rule, others):
    rows = [{**row, "label": others[at % len(others)]} for at, row in enumerate(made_up(3, False, 6))]
    rows.append({"text": "card app unheard of", "label": "z"})
    left_out = check_every_row(rows, make_schema(COLUMNS[2:], ("words",)), Settings(rule))
    assert left_out.scores.by_class[-1, -1] < left_out.scores.by_class[-1, :-1].min() - 1000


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
        rows,
        make_schema(COLUMNS[1:2], FAMILIES, multilabel=multilabel),
        Settings("multinomial", variance=variance),
    )


@pytest.mark.parametrize("rule", ["ova", "bernoulli"])
def test_memory_does_not_follow_features_times_classes(rule):
    rows = [{"text": f"w{at} w{at // 2} common", "label": at // 2} for at in range(10_000)]
    rows[0]["text"] = " ".join(f"w{at}" for at in range(2000))
    schema = make_schema(COLUMNS[2:], ("words",))
    examples = examples_of(rows, schema)
    tally = Tally.from_examples(examples, schema)
    tracemalloc.start()
    left_out = leave_out(tally, Settings(rule), HoldoutRows.from_examples(examples, tally).head(20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert left_out.scores.by_class.shape == (20, 5000)
    assert peak < 2000 * 5000 * 8 / 4
