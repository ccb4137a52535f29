"""However a model came by its rows, it is the model of those rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.public import digest, header, saved_bytes

from tallybayes import Classifier, TallyError

HISTOGRAM_VALUES = 4096  # The most that a histogram holds.
COLUMNS = {"text": "body", "category": "plan", "number": "seats", "weight": "w"}
T = ["xx xx yy", "xx", "yy zz"], ["A", "A", "B"]
few = settings(max_examples=40)


def rows_of(labels):
    words = st.sampled_from(["aa", "aab", "baab", "c", "É", "猫", "!"])
    row = {
        "body": st.lists(words, max_size=5).map(" ".join),
        "plan": st.sampled_from([None, "p", "q", "r"]),
        "seats": st.sampled_from([None, 0.0, -0.0, 0.1, 3, -2.5, 1e12, 1e-9]),
        "w": st.sampled_from([1, 1, 1, 3, 0.1, 1000.5]),
        "label": labels,
    }
    return st.lists(st.fixed_dictionaries(row), min_size=1, max_size=5)


@st.composite
def jobs(draw):
    """A way to train, and some batches of rows."""
    rule = draw(st.sampled_from(["multinomial", "ova", "complement", "bernoulli"]))
    features = draw(st.sampled_from(["words", "pairs", "words,pairs" + ",subwords" * (rule != "bernoulli")]))
    buckets = draw(st.sampled_from([None, 5])) if "pairs" in features else None
    labels = st.sampled_from(draw(st.sampled_from([["A", "B", "C", "D"], [10, -1, 2]])))
    labels = st.lists(labels, min_size=1, max_size=3) if draw(st.booleans()) else labels

    def train(rows):
        return Classifier(rule=rule, features=features, buckets=buckets, **COLUMNS).fit(rows)

    return train, draw(st.lists(rows_of(labels), min_size=2, max_size=4))


def joined(batches):
    return [row for batch in batches for row in batch]


def assert_same(found, expected, rows):
    assert digest(found) == digest(expected)
    np.testing.assert_array_equal(found.predict_proba(rows), expected.predict_proba(rows))
    assert saved_bytes(found) == saved_bytes(expected)


@few
@given(jobs(), st.randoms())
def test_learning_in_any_order_is_counting_afresh(job, random):
    train, batches = job
    rows = joined(batches)
    model = train(batches[0])
    for batch in batches[1:]:
        model.predict(rows)  # Weights that were cached must not outlive the change.
        model.learn(batch)
    assert_same(model, train(random.sample(rows, len(rows))), rows)


@few
@given(jobs())
def test_merging_is_counting_afresh_and_leaves_the_others_alone(job):
    train, batches = job
    *others, last = map(train, batches)
    assert_same(last.merge(*others), train(joined(batches)), joined(batches))
    assert_same(others[0], train(batches[0]), batches[0])


@few
@given(jobs())
def test_forgetting_is_never_having_learned(job):
    train, batches = job
    rows = joined(batches)
    model = pickle.loads(pickle.dumps(train(rows)))
    for batch in batches[:-1]:
        model.predict(rows)
        model.forget(batch)
    assert_same(model, train(batches[-1]), rows)


@few
@given(jobs(), st.data())
def test_relabelling_is_counting_the_relabelled_rows(job, data):
    train, batches = job
    rows = joined(batches)
    model = train(rows)
    model.predict(rows)
    classes, several = model.classes_.tolist(), isinstance(rows[0]["label"], list)
    new = st.lists(st.sampled_from("ABXYZ"), min_size=len(classes), max_size=len(classes), unique=several)
    names = dict(zip(classes, data.draw(new), strict=True))
    renamed = [
        {**row, "label": [names[old] for old in row["label"]] if several else names[row["label"]]}
        for row in rows
    ]
    assert_same(model.relabel(names), train(renamed), rows)


@few
@given(jobs())
def test_a_refused_forget_changes_nothing_and_any_other_can_be_undone(job):
    train, (learned, other, *_) = job
    model = train(learned)
    try:
        model.forget(other)
    except TallyError as error:
        assert "has not learned" in str(error)
    else:
        pickle.loads(pickle.dumps(model))
        model.learn(other)
    assert_same(model, train(learned), learned)


def test_many_single_rows_are_counted_as_one_batch():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in row) for row in random.zipf(1.2, (600, 8))]
    labels = random.integers(0, 6, 600).tolist()
    options = {"rule": "ova", "features": "words,pairs,subwords"}
    model = Classifier(**options)
    for text, label in zip(texts, labels, strict=True):
        model.learn([text], [label]).predict([text])
    for text, label in zip(texts[:200], labels, strict=False):
        model.forget([text], [label])
    assert_same(model, Classifier(**options).fit(texts[200:], labels[200:]), texts)


def test_a_coarsened_histogram_is_the_one_thing_that_forgetting_does_not_restore():
    x = np.random.default_rng(0).normal(size=3 * HISTOGRAM_VALUES)
    y = (x > 0.3).astype(int)

    def train(part):
        return Classifier(rule="multinomial").fit(x[part], y[part])

    whole, few = train(slice(None)), train(slice(50))
    assert_same(train(slice(50)).merge(train(slice(50, 4000)), train(slice(4000, None))), whole, x)
    left = whole.forget(x[50:], y[50:])
    assert digest(left) == digest(few)
    np.testing.assert_array_equal(left.predict_proba(x), few.predict_proba(x))
    assert header(left)["counts"][0]["dropped"] > header(few)["counts"][0]["dropped"] == 0


@pytest.mark.parametrize(
    ("text", "label"), [("qq", "A"), ("zz", "A"), ("yy", "B"), ("xx", "C"), ("xx xx xx xx", "A")]
)
def test_rows_that_cannot_have_been_learned_are_not_forgotten(text, label):
    with pytest.raises(TallyError, match="has not learned"):
        Classifier(rule="multinomial").fit(*T).forget([text], [label])


def test_a_model_may_forget_everything_and_start_again():
    model = pickle.loads(pickle.dumps(Classifier().fit(*T).forget(*T)))
    with pytest.raises(TallyError, match="forgotten all its rows"):
        model.predict(["xx"])
    assert digest(model.learn(*T)) == digest(Classifier().fit(*T))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"features": "words"}, T[1], "features words,pairs,subwords and the other words"),
        ({"buckets": 8}, T[1], "no buckets and the other 8"),
        ({"category": "text"}, T[1], "'text' is text in one and category in the other"),
        ({"multilabel": True}, T[1], "several labels"),
        ({}, [1, 1, 2], "different types"),
    ],
)
def test_models_that_count_differently_do_not_merge(options, labels, message):
    with pytest.raises(TallyError, match=message):
        Classifier().fit(*T).merge(Classifier(**options).fit(T[0], labels))


def test_a_merged_model_has_the_settings_of_the_one_with_most_rows():
    small = Classifier(rule="ova", alpha=3).fit(["zz"], ["C"])
    expected = Classifier(rule="multinomial").fit(*T).learn(["zz"], ["C"])
    assert_same(small.merge(Classifier(rule="multinomial").fit(*T)), expected, T[0])


def test_a_prior_follows_its_classes():
    model = Classifier(rule="multinomial", prior={"A": 0.1, "B": 0.2, "C": 0.7}).fit(T[0], list("ABC"))
    np.testing.assert_allclose(model.relabel({"A": "Z", "B": "Z"}).predict_proba([""]), [[0.7, 0.3]])
    np.testing.assert_allclose(model.learn(["qq"], ["D"]).predict_proba([""]), [[0.525, 0.25, 0.225]])


@pytest.mark.parametrize(
    ("labels", "names", "message"),
    [
        (T[1], {"Q": "A"}, "no class 'Q'"),
        (T[1], {"A": 1}, "all text or all whole numbers"),
        (T[1], {"A": ""}, "cannot be a label"),
        (T[1], ["A", "B"], "takes a mapping"),
        ([["A"], ["A", "B"], ["B"]], {"A": "B"}, "count twice"),
    ],
)
def test_impossible_renames_are_refused(labels, names, message):
    with pytest.raises(TallyError, match=message):
        Classifier().fit(T[0], labels).relabel(names)


def test_true_and_false_do_not_merge_with_one_and_zero():
    numbers, flags = (Classifier(rule="ova").fit(["xx", "yy"], labels) for labels in ([0, 1], [False, True]))
    with pytest.raises(TallyError, match="different types"):
        numbers.merge(flags)
