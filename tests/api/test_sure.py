"""What a model is not sure of: unlikely answers, numbers far out, and rows of classes that it lacks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.decision_rows import make_table, make_topics

from tallybayes import Classifier, load

TRAIN, (TEST, TRUTH) = make_table(4000, 0), make_table(2000, 1)


def find_sure(model, rows):
    return model.answers(rows)["sure"].to_numpy()


def test_a_plain_precision_is_never_sure_below_one_half():
    model = Classifier(precision=0.6).fit(*make_topics(1500, 0))
    answers = model.answers(make_topics(1500, 1)[0]).to_pandas()
    assert (answers["probability"] < 0.5).any() and answers["sure"].mean() > 0.7
    assert answers["probability"][answers["sure"]].min() >= 0.5


@pytest.mark.parametrize(
    "options", [{}, {"precision": 0.8}, {"refine": True}, {"rule": "ova", "precision": 0.8}]
)
def test_a_number_far_out_is_not_sure_where_it_matters(options):
    full = Classifier(**options).fit(*TRAIN)
    for model in (full, full.shrink("50kB")):
        usual = find_sure(model, TEST)
        assert usual.mean() > 0.6
        assert not find_sure(model, {**TEST, "x": TEST["x"] * 0 + 999}).any()
        assert not find_sure(model, {**TEST, "x": TEST["x"] - 30}).any()
        if "rule" not in options:  # A classic rule gives the noise a weight for its square.
            assert find_sure(model, {**TEST, "noise": TEST["noise"] * 0 + 12}).mean() > usual.mean() - 0.05


def test_heavy_tails_and_the_next_year_cost_almost_no_coverage():
    def make(seed, years):
        random = np.random.default_rng(seed)
        labels = random.random(2000) < 0.4
        year = np.where(random.random(2000) < 0.2 + 0.6 * labels, *years)
        return {"amount": random.pareto(0.8, 2000) * (1 + 9 * labels), "year": year}, labels

    model = Classifier(number="amount,year").fit(*make(0, (2016, 2015)))
    assert find_sure(model, make(1, (2017, 2016))[0]).mean() > 0.995


def test_the_range_follows_what_is_learned_and_forgotten():
    model, far = Classifier().fit(*TRAIN), {"x": [50.0], "noise": [0.0]}
    assert find_sure(model.learn(far, [">high"]), far).all()
    assert not find_sure(model.forget(far, [">high"]), far).any()


def test_a_notice_counts_the_rows_that_are_far_out(command):
    Classifier().fit(*TRAIN).save("m.tally")
    pd.DataFrame(TEST).to_csv("usual.csv", index=False)
    pd.DataFrame({"x": [0, 999, None, -50], "noise": 0}).to_csv("far.csv", index=False)
    assert "far outside" not in command("predict", "m.tally", "usual.csv").err
    said = command("predict", "m.tally", "far.csv").err
    assert "column 'x': 2 rows have a value far outside the training range" in said
    assert "such as 999; 2 answers are not sure" in said


def test_a_model_saved_earlier_is_as_sure_as_it_was_until_it_is_tuned(examples):
    model = load(Path(__file__).parents[1] / "golden" / "auto-1.tally")
    later = pd.read_csv(examples / "later.csv")
    assert find_sure(model, later.assign(seats=1e15)).any()
    assert "checks_ranges" not in str(model.__getstate__()["model"])
    assert "checks_ranges" in str(model.tune(later, label="queue", holdout=True).__getstate__()["model"])


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_rejecting_gives_up_its_share_and_catches_unknown_classes(share):
    train, known, unknown = (
        make_topics(3000, 0),
        make_topics(3000, 1)[0],
        make_topics(500, 2, [12, 13, 14])[0],
    )
    model, plain = Classifier(reject=share).fit(*train), Classifier().fit(*train)
    assert 1 - find_sure(model, known).mean() == pytest.approx(share, rel=0.4)
    assert 1 - find_sure(model, unknown).mean() > 5 * share
    assert model.answers(known).drop_columns("sure") == plain.answers(known).drop_columns("sure")


def test_rejecting_uses_vectors():
    random = np.random.default_rng(0)
    centres = random.normal(size=(10, 24))

    def make(labels):
        return {"v": list(centres[labels] + 0.6 * random.normal(size=(len(labels), 24)))}

    labels = np.arange(1000) % 8
    model = Classifier(reject=0.05).fit(make(labels), labels)
    assert 0.92 < find_sure(model, make(labels)).mean() < 0.98
    assert find_sure(model, make(labels % 2 + 8)).mean() < 0.1


def test_a_precision_holds_beside_rejecting_and_a_new_class_can_be_sure():
    model, (texts, labels) = (
        Classifier(reject=0.05, precision=0.95).fit(*make_topics(3000, 0)),
        make_topics(3000, 1),
    )
    assert model.evaluate(texts, labels)["precision"] >= 0.95
    model.learn(*make_topics(250, 2, [12]))
    assert find_sure(model, make_topics(200, 3, [12])[0]).mean() > 0.6


def test_rejecting_keeps_to_its_share_with_few_rows_in_each_class():
    given_up = [
        1 - find_sure(Classifier(reject=0.1).fit(*make_topics(180, seed)), make_topics(500, 9)[0]).mean()
        for seed in range(5)
    ]
    assert 0.03 < np.mean(given_up) < 0.12


def test_one_class_cannot_reject(caplog):
    assert find_sure(Classifier(reject=0.1).fit(["a b", "a c"], ["x", "x"]), ["a"]).all()
    assert "no row will be rejected" in caplog.text
