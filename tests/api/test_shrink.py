import json
import pickle

import numpy as np
import pytest
from support import sample_models
from support.public import saved_bytes, shrunk_to
from support.shrinking import corpus

from tallybayes import Classifier, load


@pytest.fixture(scope="module")
def large():
    return Classifier(precision=0.9, threads=1).fit(*corpus(1500, 0))


@pytest.fixture(scope="module")
def small(large):
    return shrunk_to(large, 12_000)


def test_more_room_is_used_and_brings_the_probabilities_closer(large):
    texts, errors = corpus(300, 1)[0], []
    for size in (3000, 12_000, 48_000):
        shrunk = shrunk_to(large, size)
        assert 0.85 * size < len(saved_bytes(shrunk)) <= size
        before, after = (model.predict_proba(texts) for model in (large, shrunk))
        errors.append(abs(before - after).mean())
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.01


def test_accuracy_calibration_and_sureness_survive(large, small):
    texts, labels = corpus(1500, 1)

    def figures(model):
        answers = model.answers(texts).to_pydict()
        right, sure = np.equal(answers["predicted"], labels), np.array(answers["sure"])
        return right.mean(), np.mean(answers["probability"]), sure.mean(), right[sure].mean()

    assert len(saved_bytes(large)) > 20 * len(saved_bytes(small))
    np.testing.assert_allclose(figures(small), figures(large), atol=0.04)


def test_an_explanation_adds_up():
    row = {"text": "refund the refunds again", "plan": "team", "seats": 2.5}
    explanation = shrunk_to(sample_models.trained("mixed"), 10**6).explain(row)
    assert "text: refund" in [part.feature for part in explanation.features]
    total = explanation.bias + sum(part.contribution for part in explanation.features)
    assert total == pytest.approx(explanation.margin, abs=1e-5)


def test_the_same_model_and_size_give_the_same_bytes(large, small):
    assert saved_bytes(shrunk_to(pickle.loads(pickle.dumps(large)), 12_000)) == saved_bytes(small)


def test_weights_that_compress_too_well_still_load():
    labels = list(range(400))
    model = Classifier(rule="multinomial", text="text").fit(["a" * 300_000, *["b"] * 399], labels)
    assert shrunk_to(model, 10**6).predict(["a" * 300_000])[0] == 0


@pytest.fixture
def desk(command, examples):
    command("train", examples / "tickets.csv", "--label", "queue", "--precision", 0.9, "-o", "desk.tally")
    return "desk.tally"


def test_the_command_reports_the_loss_that_test_measures(command, desk, examples, tmp_path):
    later = examples / "later.csv"
    printed = command("shrink", desk, "-o", "small.tally", "--size", "4.5kB", "--data", later).out
    size = (tmp_path / "small.tally").stat().st_size
    assert 3500 < size <= 4500 and f"Saved small.tally: {size:,} bytes" in printed
    old, new = (
        json.loads(command("test", path, later, "--json").out)["accuracy"] for path in (desk, "small.tally")
    )
    assert f"Accuracy {old:.2%} {new:.2%} {100 * (new - old):+.2f} points" in " ".join(printed.split())
    info = load("small.tally").info()
    assert (
        info["shrunk"] and info["estimated_accuracy"] is None and f"Kept {info['features']:,} of" in printed
    )


def test_commands_that_need_counts_say_why_they_cannot_run(command, desk, examples):
    assert "check its precision" in command("shrink", desk, "-o", "small.tally", "--size", "20 KB").err
    later = examples / "later.csv"
    for name, *rest in [
        *([edit, later] for edit in ("learn", "forget", "tune")),
        ["relabel", "bug=fault"],
        ["merge", desk, "-o", "out"],
        ["shrink", "-o", "out", "--size", "10kB"],
    ]:
        assert "a shrunk model has no counts" in command(name, "small.tally", *rest, status=2).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(
            (["-o", "out", "--size", size], "--size takes")
            for size in ("", "big", "-1MB", "2 floppies", "1,5MB", "nan")
        ),
        (["-o", "out", "--size", "0"], "to 0 bytes"),
        (["-o", "out", "--size", "0.0003MB"], "to 300 bytes"),
        (["-o", "desk.tally", "--size", "1MB"], "is also an input"),
        (["-o", "out", "--size", "1MB", "--data", "absent.csv"], "absent.csv"),
        (["-o", "out", "--size", "1MB", "--data", "-"], "cannot be a pipe"),
    ],
)
def test_a_mistake_writes_nothing(arguments, cause, command, tmp_path):
    before = saved_bytes(sample_models.trained("text"))
    (tmp_path / "desk.tally").write_bytes(before)
    assert cause in command("shrink", "desk.tally", *arguments, status=2).err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"desk.tally": before}


def test_banking77_loses_at_most_half_a_point_at_500_kb(real_data):
    model = Classifier(threads=1).fit(real_data / "banking77" / "train.parquet")
    shrunk, test = shrunk_to(model, 500_000), real_data / "banking77" / "test.parquet"
    assert shrunk.score(test) >= model.score(test) - 0.005


def test_a_shrunk_model_is_not_saved_under_the_name_of_standard_output(command, examples, tmp_path):
    command("train", examples / "tickets.csv", "--label", "queue", "--rule", "ova", "-o", "m.tally")
    assert "give -o a name" in command("shrink", "m.tally", "-o", "-", "--size", "20kB", status=2).err
    assert not (tmp_path / "-").exists()
