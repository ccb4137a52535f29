"""Predicting between edits. A model then keeps up what it has worked out, which must not drift."""

import pickle
import random
from datetime import timedelta

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB

from tallybayes import Classifier

WORDS = ["the", "then", "there", "other", "card", "cards", "refund", "crash", "late", "parcel", "fee"]
KINDS = {"text": ["body", "title"], "category": "plan", "number": "amount"}


def make_rows(n_rows, seed=0):
    rng = random.Random(seed)
    rows = [
        {
            "body": " ".join([*rng.choices(WORDS, k=rng.randint(0, 6)), f"rare{rng.randrange(n_rows)}"]),
            "title": rng.choice(["", *WORDS]),
            "plan": rng.choice([None, "free", "team", f"plan {rng.randrange(9)}"]),
            "amount": rng.choice([None, 0, 5, rng.gauss(index, 9)]),
        }
        for index in range(n_rows)
    ]
    return rows, ["abc"[(len(row["body"]) + rng.randrange(2)) % 3] for row in rows]


def reopen(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("rule", ["auto", "bernoulli"])
def test_a_model_that_is_edited_row_by_row_answers_as_its_file_does(rule, multilabel):
    rows, labels = make_rows(90)
    if multilabel:
        labels = [sorted({label, "abc"[index % 3]}) for index, label in enumerate(labels)]
    model = Classifier(rule=rule, features="words,pairs" if rule == "bernoulli" else None, **KINDS).fit(
        rows[:40], labels[:40]
    )
    probes = [*rows[::9], {"body": "the card", "amount": 150}]
    for index in range(40, 90):
        model.answers(probes)
        model.learn([rows[index]], [labels[index]], [(1, 0.3, 7)[index % 3]])
        if index % 2:
            model.forget([rows[index // 2 - 20]], [labels[index // 2 - 20]])
        if index % 10 == 9:
            fresh = reopen(model)
            assert model.decision_function(probes).tolist() == fresh.decision_function(probes).tolist()
            assert model.answers(probes) == fresh.answers(probes)


def test_bernoulli_matches_scikit_learn_after_many_rounds():
    rows, labels = make_rows(80)
    texts = [row["body"] for row in rows]
    model = Classifier(rule="bernoulli", alpha=0.5).fit(texts[:20], labels[:20])
    for text, label in zip(texts[20:], labels[20:], strict=True):
        model.predict([text])
        model.learn([text], [label])
    model.forget(texts[:10], labels[:10])
    words = CountVectorizer().fit(texts[10:])
    oracle = BernoulliNB(alpha=0.5).fit(words.transform(texts[10:]), labels[10:])
    expected = oracle.predict_proba(words.transform(texts))
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)


def test_bins_follow_a_histogram_that_is_coarsened_or_given_huge_weights():
    amounts = np.random.default_rng(0).normal(size=4100)
    labels = (amounts > 0.5).astype(int)
    model = Classifier(number="x").fit({"x": amounts[:300]}, labels[:300])
    model.learn({"x": amounts[300:400]}, labels[300:400])
    probes = {"x": np.linspace(-4, 4, 50)}
    steps = [(slice(start, start + 370), None) for start in range(400, 4100, 370)]
    steps += [(slice(1), [2.0**53]), (slice(1, 2), [0.3])]
    for part, weights in steps:
        model.predict(probes)
        model.learn({"x": amounts[part]}, labels[part], weights)
        expected = reopen(model).decision_function(probes)
        np.testing.assert_allclose(model.decision_function(probes), expected, rtol=1e-6)


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_a_row_gets_the_same_scores_whether_or_not_others_fill_its_empty_columns(rule):
    rows, labels = make_rows(60)
    model = Classifier(rule=rule, **KINDS).fit(rows, labels)
    sparse = [{"body": "the card"}, {"amount": 5}, {"title": "late", "plan": "team"}, {"body": None}]
    together = model.decision_function([*sparse, *rows])[: len(sparse)]
    assert [model.decision_function([row])[0].tolist() for row in sparse] == together.tolist()


def test_a_bare_text_goes_to_the_column_that_has_come_to_have_most_words():
    table = {"body": ["red green blue", "grey"], "title": ["grey", "red"]}
    model = Classifier(rule="multinomial", text=["body", "title"]).fit(table, ["a", "b"])
    assert model.predict(["red"]).tolist() == ["a"]
    model.learn({"body": [""], "title": ["one two three four"]}, ["a"])
    assert model.predict(["red"]).tolist() == ["b"]


def test_a_value_is_matched_in_another_spelling_for_just_as_long_as_it_is_learned():
    model = Classifier(rule="multinomial", category="wait").fit({"wait": ["1 days", "1 days"]}, ["a", "a"])
    model.learn({"wait": ["2 days"]}, ["b"])
    row = {"wait": [timedelta(days=3)]}
    unknown = model.predict_proba(row)
    model.learn({"wait": ["3 days"]}, ["b"])
    assert model.predict_proba(row).tolist() == model.predict_proba({"wait": ["3 days"]}).tolist()
    assert model.predict(row).tolist() == ["b"] and model.predict_proba(row)[0, 1] > 0.6
    model.forget({"wait": ["3 days"]}, ["b"])
    assert model.predict_proba(row).tolist() == unknown.tolist()
