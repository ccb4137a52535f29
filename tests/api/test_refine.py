"""Refining, as a user meets it."""

import tempfile

import numpy as np
import pytest
from support.refining import helped, log_loss, several, table, votes

from tallybayes import Classifier, TallyError, load


@pytest.mark.parametrize("make", [votes, table, several])
def test_refining_beats_counting_where_features_matter_only_together(make):
    plain, refined = (Classifier(refine=refine).fit(*make(1500)) for refine in (False, True))
    later = make(3000, seed=1)
    assert log_loss(refined, *later) < 0.9 * log_loss(plain, *later)
    assert refined.info()["estimated_accuracy"] == pytest.approx(refined.score(*later), abs=0.03)


def test_probabilities_are_calibrated():
    model, (X, y) = Classifier(refine=True).fit(*table(3000, missing=0)), table(10_000, 1, missing=0)
    p = model.predict_proba(X)[:, 1]
    assert helped(model)
    assert np.abs(np.bincount((p * 10).astype(int), p - y)).sum() / len(y) < 0.035


def test_explanations_add_up_to_the_margin():
    model, [text] = Classifier(refine=True).fit(*votes(600)), votes(1, seed=1)[0]
    second, first = np.sort(model.decision_function([text + " v1y33"])[0])[-2:]
    why = model.explain(text + " v1y33")
    assert why.bias + sum(f.contribution for f in why.features) == pytest.approx(first - second, abs=1e-4)


@pytest.mark.parametrize("copies", [1, 3])
def test_shuffled_labels_give_no_share_and_no_false_estimate(copies, caplog):
    shares = []
    for seed in range(5):
        texts, labels = votes(500, seed)
        labels = np.random.default_rng(seed + 99).permutation(labels)
        model = Classifier(refine=True).fit(texts * copies, np.tile(labels, copies))
        shares.append(helped(model))
        assert model.info()["estimated_accuracy"] < 0.42
        if not helped(model):
            plain = Classifier().fit(texts * copies, np.tile(labels, copies))
            assert model.predict_proba(texts) == pytest.approx(plain.predict_proba(texts), abs=1e-7)
    assert sum(shares) <= 1
    assert "its share is zero" in caplog.text


def test_a_chosen_prior_shifts_the_odds_by_bayes_rule():
    X, y = table(1500)
    counted, chosen = (Classifier(refine=True, prior=p).fit(X, y) for p in (None, {False: 0.1, True: 0.9}))
    shift = np.log(9) - np.log(y.mean() / (1 - y.mean()))
    assert helped(chosen)
    assert chosen.decision_function(X) - counted.decision_function(X) == pytest.approx(shift, abs=1e-3)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (["one row"], ["a"]),
        (["one class", "only one"], ["a", "a"]),
        (["xx xx yy", "xx", "yy zz"], ["A", "A", "B"]),
        (["", "", "", ""], [0, 1, 0, 1]),
        (["same"] * 40, [0, 1] * 20),
        (["xx", "yy", "zz"], [["a"], [], ["a", "b"]]),
        ({"x": [5.0] * 6, "y": [np.nan] * 5 + [1.0]}, [True, False] * 3),
    ],
)
def test_data_too_small_to_refine_keeps_the_blend(X, y, tmp_path):
    Classifier(refine=True).fit(X, y).save(tmp_path / "m.tally")
    assert load(tmp_path / "m.tally").predict_proba(X) == pytest.approx(
        Classifier().fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("options", [{"features": "pairs"}, {"features": "subwords"}, {"buckets": 500}])
def test_any_choice_of_features_survives_saving(options, tmp_path):
    X, y = votes(900)
    model = Classifier(refine=True, **options).fit(X, y)
    model.save(tmp_path / "m.tally")
    assert (load(tmp_path / "m.tally").predict_proba(X) == model.predict_proba(X)).all()
    assert model.score(*votes(500, seed=1)) > 0.45


def test_a_refined_model_refuses_edits_and_says_what_to_do():
    X, y = votes(300)
    model = Classifier(refine=True).fit(X, y)
    edits = {"learn": (X, y), "forget": (X, y), "merge": (model,), "relabel": ({"a": "z"},)}
    for name, arguments in edits.items():
        with pytest.raises(TallyError, match="Train again with --refine"):
            getattr(model, name)(*arguments)


def test_a_temporary_folder_that_cannot_be_written_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(TallyError, match="TMPDIR"):
        Classifier(refine=True).fit(*votes(30))
