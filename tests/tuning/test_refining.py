"""Refining, as a user meets it."""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pytest

from tallybayes import Classifier, TallyError, load
from tallybayes.tuning import machine, refining, spill


def votes(rows, seed=0):
    """A word votes for the class, and one for a decoy. A third, useless alone, names the decoy."""
    rng = np.random.default_rng(seed)
    labels, decoys = rng.integers(0, 3, (2, rows))
    texts = []
    for label, decoy in zip(labels, decoys, strict=True):
        words = [f"v{label}y{rng.integers(4)}", f"v{decoy}y{rng.integers(4)}", f"not{decoy}"]
        texts.append(" ".join(rng.permutation([*words, *(f"n{word}" for word in rng.integers(0, 300, 4))])))
    return texts, np.array(["a", "b", "c"])[np.where(rng.random(rows) < 0.1, decoys, labels)]


def table(rows, seed=0, missing=0.05):
    """The class is whether a thing is large for its kind. Alone, the kind says nothing."""
    rng = np.random.default_rng(seed)
    excess, kind = rng.normal(size=rows), rng.integers(0, 4, rows)
    size = np.where(rng.random(rows) < missing, np.nan, excess + kind)
    return {"size": size, "kind": [f"k{k}" for k in kind]}, excess + 0.3 * rng.normal(size=rows) > 0


def several(rows, seed=0):
    texts, labels = votes(rows, seed)
    return texts, [[str(label), *["odd"] * ("y1" in text)] for text, label in zip(texts, labels, strict=True)]


def helped(model):
    return bool(model._model.refinement.bias.any())


def log_loss(model, X, y):
    p = model.predict_proba(X)
    if isinstance(y, list):
        truth = np.array([[label in labels for label in model.classes_] for labels in y])
        return -np.log(np.where(truth, p, 1 - p) + 1e-9).sum(axis=1).mean()
    return -np.log(p[model.classes_ == y[:, None]] + 1e-9).mean()


@pytest.mark.parametrize("make", [votes, table, several])
def test_refining_beats_counting_where_features_matter_only_together(make):
    plain, refined = (Classifier(refine=refine).fit(*make(1500)) for refine in (False, True))
    later = make(3000, seed=1)
    assert log_loss(refined, *later) < 0.9 * log_loss(plain, *later)
    assert refined._model.estimate.accuracy == pytest.approx(refined.score(*later), abs=0.03)


def test_probabilities_are_calibrated():
    model, (X, y) = Classifier(refine=True).fit(*table(3000, missing=0)), table(10_000, 1, missing=0)
    p = model.predict_proba(X)[:, 1]
    assert helped(model)
    assert np.abs(np.bincount((p * 10).astype(int), p - y)).sum() / len(y) < 0.035


@pytest.mark.parametrize("make", [votes, table, several])
def test_the_model_scores_rows_as_the_mix_that_was_fitted(make, monkeypatch):
    seen = {}
    finished = machine.Machine.refinement

    def spy(self, share, bias):
        self._marginal[:] = False
        seen.update(machine=self, share=share, bias=bias)
        return finished(self, share, bias)

    scaled = refining._scaled
    monkeypatch.setattr(machine.Machine, "refinement", spy)
    monkeypatch.setattr(
        refining, "_scaled", lambda recipe, share: scaled(recipe, seen.setdefault("blend", share))
    )
    X, y = make(1500)
    plain, refined = (Classifier(refine=refine).fit(X, y) for refine in (False, True))
    values = next(refined._values(X))
    expected = seen["blend"] * plain._model.decide(values).scores + seen["bias"]
    difference = (
        refined._model.decide(values).scores - expected - seen["share"] * seen["machine"].held_out(values)
    )
    assert seen["share"] > 0
    assert difference - (make is not several) * difference[:, :1] == pytest.approx(0, abs=1e-3)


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
        assert model._model.estimate.accuracy < 0.42
        if not helped(model):
            plain = Classifier().fit(texts * copies, np.tile(labels, copies))
            assert (model.predict_proba(texts) == plain.predict_proba(texts)).all()
    assert sum(shares) <= 1
    assert "its share is zero" in caplog.text


def test_a_chosen_prior_shifts_the_odds_by_bayes_rule():
    X, y = table(1500)
    counted, chosen = (Classifier(refine=True, prior=p).fit(X, y) for p in (None, {False: 0.1, True: 0.9}))
    shift = np.log(9) - np.log(y.mean() / (1 - y.mean()))
    assert helped(chosen)
    assert chosen.decision_function(X) - counted.decision_function(X) == pytest.approx(shift, abs=1e-3)


def test_rows_of_no_weight_and_the_unit_of_weight_change_nothing_in_the_machine():
    X, y = votes(900)
    weights = np.tile([1.0, 0, 2], 300)
    kept = np.flatnonzero(weights)
    whole = Classifier(refine=True).fit(X, np.where(weights > 0, y, "unseen"), weights)
    fewer = Classifier(refine=True).fit([X[at] for at in kept], y[kept], weights[kept])
    larger = Classifier(refine=True).fit(X, y, weights * 1024)
    assert helped(whole) and (whole.predict_proba(X) == fewer.predict_proba(X)).all()
    ours, theirs = (model._model.refinement.columns[0][0].weights for model in (whole, larger))
    assert ours / abs(ours).max() == pytest.approx(theirs / abs(theirs).max(), abs=1e-5)


def test_threads_batches_and_pipes_give_the_same_file(command, tmp_path, monkeypatch):
    rows = [json.dumps({"text": t, "label": label}) + "\n" for t, label in zip(*votes(900), strict=True)]
    for name, some in (("all", rows), ("one", rows[:333]), ("two", rows[333:])):
        (tmp_path / f"{name}.jsonl").write_text("".join(some))
    command("train", "all.jsonl", "--refine", "--threads", 1, "-o", "a.tally")
    monkeypatch.setattr(spill, "_PART_BYTES", 5000)
    command("train", "one.jsonl", "two.jsonl", "--refine", "--threads", 3, "-o", "b.tally")
    piped = [
        sys.executable,
        "-m",
        "tallybayes",
        "train",
        "-",
        "--format",
        "jsonl",
        "--refine",
        "-o",
        "c.tally",
    ]
    subprocess.run(piped, input="".join(rows), text=True, check=True, capture_output=True)
    assert helped(load("a.tally"))
    assert len({(tmp_path / f"{name}.tally").read_bytes() for name in "abc"}) == 1


def test_rows_sorted_by_label_train_as_well_in_many_blocks(monkeypatch):
    (X, y), later = votes(3000), votes(2000, seed=1)
    mixed = Classifier(refine=True).fit(X, y)
    monkeypatch.setattr(spill, "_STRIPE_WORDS", 256)
    monkeypatch.setattr(spill, "_BLOCK_STRIPES", 32)
    order = np.argsort(y, kind="stable")
    blocked = Classifier(refine=True).fit([X[at] for at in order], y[order])
    assert helped(blocked) and log_loss(blocked, *later) < log_loss(mixed, *later) + 0.01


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


def test_weights_that_cannot_fit_are_refused_before_tuning(monkeypatch):
    monkeypatch.setattr(machine, "memory_limit", lambda: 10_000)
    monkeypatch.delattr(refining.fitting, "fit")
    with pytest.raises(TallyError, match=r"features × 3 classes.*without --refine"):
        Classifier(refine=True).fit(*votes(300))


def test_a_temporary_folder_that_cannot_be_written_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(TallyError, match="TMPDIR"):
        Classifier(refine=True).fit(*votes(30))
