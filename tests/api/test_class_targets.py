"""Precision, recall and cost for single classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import precision_score, recall_score
from support.decision_rows import LABELS, MEANS, SHARES, make_table, make_tags, to_rows

from tallybayes import Classifier, TallyError, load

LOW, MIDDLE, HIGH = LABELS
TRAIN, (TEST, TRUTH) = make_table(6000, 0), make_table(20_000, 1)
ALL = {"precision": {None: 0.85, HIGH: 0.7}, "recall": {MIDDLE: 0.6}, "cost": {HIGH: 3}, "reject": 0.02}


@pytest.fixture(scope="module")
def plain():
    return Classifier().fit(*TRAIN)


def measure_recall(model, label):
    return recall_score(label == TRUTH, model.predict(TEST) == label)


def answer(model):
    return model.answers(TEST).to_pandas()


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"prior": "uniform"}])
def test_a_recall_is_reached_with_little_to_spare(options):
    assert 0.9 <= measure_recall(Classifier(recall={HIGH: 0.9}, **options).fit(*TRAIN), HIGH) <= 0.95


def test_several_recalls_are_reached_together():
    model = Classifier(recall={HIGH: 0.7, MIDDLE: 0.6}).fit(*TRAIN)
    assert 0.69 <= measure_recall(model, HIGH) <= 0.78 and 0.59 <= measure_recall(model, MIDDLE) <= 0.68


def test_a_recall_that_is_met_already_changes_nothing(plain):
    assert answer(Classifier(recall={LOW: 0.5}).fit(*TRAIN)).equals(answer(plain))


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_a_cost_is_near_the_least_that_the_true_probabilities_allow(rule):
    model, costs = Classifier(rule=rule).fit(*TRAIN).tune(*TRAIN, cost={HIGH: 8}), np.array([1, 1, 8])
    ideal = LABELS[(costs * SHARES * np.exp(-((TEST["x"][:, None] - MEANS) ** 2) / 2)).argmax(axis=1)]
    ours, least = (
        np.where(TRUTH == HIGH, 8, 1)[each != TRUTH].sum() for each in (model.predict(TEST), ideal)
    )
    assert ours <= 1.03 * least


def test_every_answer_follows_the_label_and_the_probabilities_stay(plain):
    model = Classifier(cost={HIGH: 8}).fit(*TRAIN)
    probabilities, column = model.predict_proba(TEST), {label: at for at, label in enumerate(model.classes_)}
    np.testing.assert_array_equal(probabilities, plain.predict_proba(TEST))
    chosen = (probabilities * np.where(model.classes_ == HIGH, 8, 1)).argmax(axis=1)
    assert (model.predict(TEST) == model.classes_[chosen]).all()
    assert model.score(TEST, TRUTH) == pytest.approx((model.classes_[chosen] == TRUTH).mean())

    answers = model.answers(TEST, top=3).to_pandas()
    assert (answers["predicted"] == model.classes_[chosen]).all()
    assert (answers["probability_2"] >= answers["probability_3"]).all()
    for suffix in ("", "_2", "_3"):
        own = probabilities[np.arange(len(chosen)), answers[f"predicted{suffix}"].map(column).astype(int)]
        np.testing.assert_allclose(answers[f"probability{suffix}"], own)
    moved = int(np.flatnonzero(chosen != probabilities.argmax(axis=1))[0])
    why = model.explain(to_rows(TEST)[moved])
    assert (why.predicted, why.label) == (HIGH, HIGH) and why.margin < 0
    assert why.probability == pytest.approx(answers["probability"][moved])


def test_a_precision_for_one_class_changes_only_whether_that_class_is_sure(plain):
    ours, before = answer(Classifier(precision={HIGH: 0.85}).fit(*TRAIN)), answer(plain)
    assert ours.drop(columns="sure").equals(before.drop(columns="sure"))
    is_high = ours["predicted"] == HIGH
    assert ours["sure"][~is_high].all() and ours["sure"][is_high].mean() > 0.2
    assert (TRUTH[is_high & ours["sure"]] == HIGH).mean() >= 0.85 > (TRUTH[is_high] == HIGH).mean()


def test_a_plain_precision_holds_for_the_other_classes():
    answers = answer(Classifier(precision={None: 0.95, HIGH: 0.7}).fit(*TRAIN))
    is_right, is_high = answers["predicted"] == TRUTH, answers["predicted"] == HIGH
    assert is_right[answers["sure"] & ~is_high].mean() >= 0.95
    assert 0.7 <= is_right[answers["sure"] & is_high].mean() < 0.9


def test_a_plain_precision_names_the_classes_that_fall_short(caplog):
    answers = answer(Classifier(precision=0.8).fit(*TRAIN))
    assert (TRUTH[answers["sure"] & (answers["predicted"] == MIDDLE)] == MIDDLE).mean() < 0.7
    assert f"{MIDDLE!r} (" in caplog.text and "fall short" in caplog.text and LOW not in caplog.text


@pytest.mark.parametrize(
    ("options", "n_rows", "message"),
    [
        ({"precision": {MIDDLE: 0.95}}, 6000, "cannot be met"),
        ({"recall": {LOW: 0.95, MIDDLE: 0.95}}, 6000, "cannot all be met"),
        ({"recall": {HIGH: 0.99}}, 200, "cannot be shown"),
    ],
)
def test_a_target_out_of_reach_is_said_to_be(caplog, options, n_rows, message):
    model = Classifier(**options).fit(*make_table(n_rows, 0))
    assert message in caplog.text and len(set(model.predict(TEST))) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": 0.9}, "single classes"),
        ({"cost": {None: 2}}, "single classes"),
        ({"recall": {"nothing": 0.9}}, "names 'nothing', but the classes"),
        ({"recall": {HIGH: 1}}, "below 1"),
        ({"precision": {HIGH: "0.9"}}, "below 1"),
        ({"cost": {HIGH: 0}}, "must be a number"),
        ({"cost": {HIGH: float("nan")}}, "must be a number"),
        ({"reject": 5}, "below 1"),
    ],
)
def test_a_bad_target_is_refused(options, message):
    rows = make_table(50, 0)
    for attempt in (
        lambda: Classifier(**options).fit(*rows),
        lambda: Classifier().fit(*rows).tune(*rows, **options),
    ):
        with pytest.raises(TallyError, match=message):
            attempt()


def test_targets_outlast_saving_and_editing(tmp_path):
    model, more = Classifier(**ALL).fit(*TRAIN), make_table(50, 2)
    expected = answer(model)
    model.save(tmp_path / "m.tally")
    loaded = load(tmp_path / "m.tally")
    assert {name: loaded.get_params()[name] for name in ALL} == ALL
    for same in (
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(*TRAIN),
        loaded.learn(*more).forget(*more),
    ):
        assert answer(same)[["predicted", "sure"]].equals(expected[["predicted", "sure"]])
    for near in (model.shrink("100kB"), Classifier().fit(*more).merge(model)):
        assert (answer(near)[["predicted", "sure"]] == expected[["predicted", "sure"]]).mean().min() > 0.93


def test_targets_follow_a_new_name_and_leave_with_their_class(tmp_path):
    model, names = Classifier(**ALL).fit(*TRAIN), {HIGH: "0 first", MIDDLE: HIGH}
    before, after = answer(model), answer(model.relabel(names))
    assert after["predicted"].tolist() == [names.get(label, label) for label in before["predicted"]]
    assert after["sure"].equals(before["sure"]) and (model.recall, model.cost) == (
        {HIGH: 0.6},
        {"0 first": 3},
    )
    gone = TRAIN[1] == HIGH
    model.forget({name: cells[gone] for name, cells in TRAIN[0].items()}, ["0 first"] * gone.sum())
    model.save(tmp_path / "m.tally")
    assert (load(tmp_path / "m.tally").cost, load(tmp_path / "m.tally").precision) == (None, 0.85)


def test_tuning_adds_to_the_targets_that_a_model_has():
    model = Classifier(precision=0.85, recall={MIDDLE: 0.9}).fit(*TRAIN)
    model.tune(*TRAIN, **ALL | {"precision": {HIGH: 0.7}})
    assert answer(model).equals(answer(Classifier(**ALL).fit(*TRAIN)))


def test_the_command_takes_targets_and_says_what_they_cost(command, plain):
    pd.DataFrame({**TRAIN[0], "label": TRAIN[1]}).to_csv("rows.csv", index=False)
    flags = ["--precision", "0.85", "--precision", f"{HIGH}=0.7", "--cost", f"{HIGH}=3", "--reject", "0.02"]
    command("train", "rows.csv", "-o", "m.tally", *flags)
    printed = command("tune", "m.tally", "rows.csv", "--recall", f"{MIDDLE}=0.6").out
    model = load("m.tally")
    assert {name: model.get_params()[name] for name in ALL} == ALL
    [line] = (line for line in printed.splitlines() if line.startswith("For a recall of 60% on 'a=b'"))
    said = [float(word.strip("%,")) / 100 for word in line.partition(": ")[2].split() if "%" in word]
    pairs = [(score, each) for score in (recall_score, precision_score) for each in (model, plain)]
    found = [score(TRUTH == MIDDLE, each.predict(TEST) == MIDDLE) for score, each in pairs]
    assert said == pytest.approx(found, abs=0.05)
    assert "The precision of 85% is for the other classes only" in printed
    assert "LABEL=R" in command("tune", "m.tally", "rows.csv", "--recall", "high", status=2).err


def test_labels_that_are_not_text_are_named_as_they_are_written():
    model = Classifier(recall={"true": 0.9}).fit(TRAIN[0], TRAIN[1] == HIGH)
    assert recall_score(TRUTH == HIGH, model.predict(TEST)) >= 0.9


def test_each_of_several_labels_can_have_targets():
    train, (test, tags) = make_tags(3000, 0), make_tags(6000, 1)
    model = Classifier(recall={"t0": 0.95}, cost={"t1": 9}, precision={"t2": 0.8}).fit(*train)
    answers = model.answers(test).to_pydict()
    has, gets = (
        np.array([[f"t{at}" in row for at in range(3)] for row in each])
        for each in (tags, answers["predicted"])
    )
    assert 0.94 <= recall_score(has[:, 0], gets[:, 0]) <= 0.985
    assert (gets[:, 1] == (model.predict_proba(test)[:, 1] >= 0.1)).all()
    assert has[gets[:, 2] & answers["sure"], 2].mean() >= 0.8 > has[gets[:, 2], 2].mean()
    with pytest.raises(TallyError, match="--reject is for one label a row"):
        Classifier(reject=0.05).fit(*train)
