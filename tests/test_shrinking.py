import json
import re

import numpy as np
import pytest
from modelfile import kinds

from tallybayes import Classifier, TallyError, _native, load, modelfile
from tallybayes._native import StringColumn
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.shrinking import shrink

ASKED = kinds.rows(40, seed=1)


def corpus(count, seed, classes=4):
    """Texts of common words that say nothing, telling words of each class, and words that never recur."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count).tolist()

    def word(label):
        kind, rank = random.random(), min(random.zipf(1.3), 400)
        if kind < 0.3:
            return f"t{label if random.random() < 0.6 else random.integers(classes)}x{rank}"
        return f"c{rank}" if kind < 0.9 else f"r{random.integers(10**9)}"

    return [" ".join(word(label) for _ in range(14)) for label in labels], labels


@pytest.fixture(scope="module")
def large():
    return Classifier(precision=0.9, threads=1).fit(*corpus(1500, 0))._model


@pytest.fixture(scope="module")
def small(large):
    return shrink(large, 12_000)


def words(model):
    vocabulary = model.scoring.columns[0].vocabulary
    return vocabulary.spellings(WORDS, vocabulary.keys(WORDS)).to_bytes()


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_with_room_to_spare_the_answers_stay(kind):
    asked = {name: cells[:40] for name, cells in kinds.rows().items()}
    asked["text"] = [*ASKED["text"][:-1], "refunds crashing unheard-of"]
    before, after = (kinds.classifier(kinds.model(name)) for name in (kind, f"shrunk {kind}"))
    np.testing.assert_allclose(after.predict_proba(asked), before.predict_proba(asked), atol=3e-3)
    assert after.answers(asked)["sure"] == before.answers(asked)["sure"]


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_the_least_size_that_the_error_names_is_met_and_so_is_any_above(kind):
    with pytest.raises(TallyError, match="cannot shrink the model to 10 bytes") as refusal:
        shrink(kinds.model(kind), 10)
    least = int(re.search(r"it takes ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    with pytest.raises(TallyError):
        shrink(kinds.model(kind), least - 1)
    for size in (least, least + 300):
        data = kinds.data(shrink(kinds.model(kind), size))
        assert len(data) <= size
        assert np.isfinite(kinds.classifier(modelfile.from_bytes(data)).predict_proba(ASKED)).all()


def test_more_room_is_used_and_brings_the_probabilities_closer(large):
    texts, errors = corpus(300, 1)[0], []
    for size in (3000, 12_000, 48_000):
        shrunk = shrink(large, size)
        assert 0.85 * size < len(kinds.data(shrunk)) <= size
        before, after = (kinds.classifier(model).predict_proba(texts) for model in (large, shrunk))
        errors.append(abs(before - after).mean())
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.01


def test_telling_and_common_words_outlast_those_seen_once(large, small):
    kept = set(words(small))
    assert {b"c1", b"t0x1", b"t3x2"} <= kept
    once = {word for word in words(large) if word.startswith(b"r")}
    assert len(kept & once) < len(once) / 10


def test_accuracy_calibration_and_sureness_survive(large, small):
    texts, labels = corpus(1500, 1)

    def figures(model):
        answers = kinds.classifier(model).answers(texts).to_pydict()
        right, sure = np.equal(answers["predicted"], labels), np.array(answers["sure"])
        return right.mean(), np.mean(answers["probability"]), sure.mean(), right[sure].mean()

    assert len(kinds.data(large)) > 20 * len(kinds.data(small))
    np.testing.assert_allclose(figures(small), figures(large), atol=0.04)


def test_sure_asks_for_fewer_known_words_but_still_for_some(large, small):
    assert 0 < small.policy.familiarity < large.policy.familiarity
    dropped = min(set(words(large)) - set(words(small))).decode()
    strange = "t0x1 " + " ".join(f"qq{at}" for at in range(30))
    sure = kinds.classifier(small).answers(["t0x1 t0x2 t0x3", "", dropped, strange])["sure"]
    assert sure.to_pylist() == [True, False, False, False]


def test_every_kept_feature_is_spelled_and_was_in_the_model(large, small):
    full, kept = (model.scoring.columns[0].vocabulary for model in (large, small))
    for family in (WORDS, PAIRS, SUBWORDS):
        assert len(kept.keys(family)) and np.isin(kept.keys(family), full.keys(family)).all()
    for family in (WORDS, SUBWORDS):
        assert np.array_equal(kept.spellings(family, kept.keys(family)).keys(), kept.keys(family))
    pairs = kept.keys(PAIRS)
    lefts = kept.spellings(PAIRS, pairs).to_bytes()
    assert lefts == full.spellings(PAIRS, pairs).to_bytes()
    rights = _native.right_of_pairs(pairs, np.frombuffer(b"".join(lefts), np.uint64))
    assert set(rights.tolist()) <= {_native.EDGE, *kept.keys(WORDS).tolist()}
    assert kept.spellings(WORDS, StringColumn.from_strings(["stranger"]).keys()).to_bytes() == [b""]


def test_an_explanation_adds_up():
    row = {"text": "refund the refunds again", "plan": "team", "seats": 2.5}
    explanation = kinds.classifier(kinds.model("shrunk mixed")).explain(row)
    assert "text: refund" in [part.feature for part in explanation.features]
    total = explanation.bias + sum(part.contribution for part in explanation.features)
    assert total == pytest.approx(explanation.margin, abs=1e-5)


def test_the_same_model_and_size_give_the_same_bytes(large, small):
    assert kinds.data(shrink(modelfile.from_bytes(kinds.data(large)), 12_000)) == kinds.data(small)


def test_weights_that_compress_too_well_still_load():
    labels = list(range(400))
    model = Classifier(rule="multinomial", text="text").fit(["a" * 300_000, *["b"] * 399], labels)._model
    data = kinds.data(shrink(model, 10**6))
    assert kinds.classifier(modelfile.from_bytes(data)).predict(["a" * 300_000])[0] == 0


def test_pairs_left_without_their_words_are_dropped():
    model = Classifier(rule="multinomial", features="words,pairs").fit(["a b", "c", "d"], ["x", "x", "y"])
    with_pairs = model._model.body.columns[0]
    orphaned = Classifier(rule="multinomial", features="words,pairs").fit(["c", "d"], ["x", "y"])._model
    orphaned.body.columns[0].counted = orphaned.body.columns[0].counted[0], with_pairs.counted[1]
    kept = modelfile.from_bytes(kinds.data(shrink(orphaned, 10**4))).scoring.columns[0].vocabulary
    assert len(kept.keys(WORDS)) == 2 and len(kept.keys(PAIRS)) == 4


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
    (tmp_path / "desk.tally").write_bytes(kinds.file("text"))
    assert cause in command("shrink", "desk.tally", *arguments, status=2).err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"desk.tally": kinds.file("text")}


def test_banking77_loses_at_most_half_a_point_at_500_kb(real_data):
    model = Classifier(threads=1).fit(real_data / "banking77" / "train.parquet")
    shrunk, test = kinds.classifier(shrink(model._model, 500_000)), real_data / "banking77" / "test.parquet"
    assert shrunk.score(test) >= model.score(test) - 0.005


def test_a_shrunk_model_is_not_saved_under_the_name_of_standard_output(command, examples, tmp_path):
    command("train", examples / "tickets.csv", "--label", "queue", "--rule", "ova", "-o", "m.tally")
    assert "give -o a name" in command("shrink", "m.tally", "-o", "-", "--size", "20kB", status=2).err
    assert not (tmp_path / "-").exists()
