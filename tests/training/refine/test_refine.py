"""Refining: the mix that is fitted, and the rows that are spooled to disk."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest
from support.public import saved_bytes
from support.refining import helped, log_loss, several, table, votes

from tallybayes import Classifier, TallyError, load
from tallybayes.io.memory import MemorySource
from tallybayes.training import refine, spool
from tallybayes.training.refine import shuffled_file, svm


@pytest.mark.parametrize("make", [votes, table, several])
def test_the_model_scores_rows_as_the_mix_that_was_fitted(make, monkeypatch):
    seen = {}
    finished = svm.LinearSVM.to_refinement

    def spy(self, share, bias):
        self._is_marginal[:] = False
        seen.update(svm=copy.copy(self), share=share, bias=bias)
        return finished(self, share, bias)

    scaled = refine._scale_recipe
    monkeypatch.setattr(svm.LinearSVM, "to_refinement", spy)
    monkeypatch.setattr(
        refine, "_scale_recipe", lambda recipe, share: scaled(recipe, seen.setdefault("blend", share))
    )
    X, y = make(1500)
    plain, refined = (Classifier(refine=flag).fit(X, y) for flag in (False, True))
    values = refined._model.read(MemorySource(X).batch)
    expected = seen["blend"] * plain._model.decide(values).scores + seen["bias"]
    difference = (
        refined._model.decide(values).scores - expected - seen["share"] * seen["svm"].score_held_out(values)
    )
    assert seen["share"] > 0
    assert difference - (make is not several) * difference[:, :1] == pytest.approx(0, abs=1e-3)


def test_rows_of_no_weight_and_the_unit_of_weight_change_nothing_in_the_svm():
    X, y = votes(900)
    weights = np.tile([1.0, 0, 2], 300)
    kept = np.flatnonzero(weights)
    whole = Classifier(refine=True).fit(X, np.where(weights > 0, y, "unseen"), weights)
    fewer = Classifier(refine=True).fit([X[at] for at in kept], y[kept], weights[kept])
    larger = Classifier(refine=True).fit(X, y, weights * 1024)
    assert helped(whole) and (whole.predict_proba(X) == fewer.predict_proba(X)).all()
    ours, theirs = (model._model.refinement.columns[0][0].weights for model in (whole, larger))
    assert ours / abs(ours).max() == pytest.approx(theirs / abs(theirs).max(), abs=1e-5)


def test_threads_that_share_out_many_classes_and_blocks_give_the_same_file(monkeypatch):
    monkeypatch.setattr(shuffled_file, "_STRIPES_PER_BLOCK", 4)
    texts, labels = votes(1500)
    labels = [f"{label}{row % 17}" for row, label in enumerate(labels)]
    texts = [f"{text} part{row % 17}" for row, text in enumerate(texts)]
    one, three = (Classifier(refine=True, threads=threads).fit(texts, labels) for threads in (1, 3))
    assert helped(one) and saved_bytes(one) == saved_bytes(three)


def test_threads_batches_and_pipes_give_the_same_file(command, tmp_path, monkeypatch):
    rows = [json.dumps({"text": t, "label": label}) + "\n" for t, label in zip(*votes(900), strict=True)]
    for name, some in (("all", rows), ("one", rows[:333]), ("two", rows[333:])):
        (tmp_path / f"{name}.jsonl").write_text("".join(some))
    command("train", "all.jsonl", "--refine", "--threads", 1, "-o", "a.tally")
    monkeypatch.setattr(spool, "PART_BYTES", 5000)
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
    monkeypatch.setattr(shuffled_file, "_STRIPE_WORDS", 256)
    monkeypatch.setattr(shuffled_file, "_STRIPES_PER_BLOCK", 32)
    order = np.argsort(y, kind="stable")
    blocked = Classifier(refine=True).fit([X[at] for at in order], y[order])
    assert helped(blocked) and log_loss(blocked, *later) < log_loss(mixed, *later) + 0.01


def test_weights_that_cannot_fit_are_refused_before_tuning(monkeypatch):
    monkeypatch.setattr(svm, "find_memory_limit", lambda: 10_000)
    monkeypatch.delattr(refine, "fit_recipe")
    with pytest.raises(TallyError, match=r"features × 3 classes.*without --refine"):
        Classifier(refine=True).fit(*votes(300))
