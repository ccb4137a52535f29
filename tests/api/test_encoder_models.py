"""Models whose texts are also embedded by an encoder, through `Classifier` and the command."""

import json
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support.encoders import make_tiny_encoder, real_encoder
from support.public import digest

from tallybayes import Classifier, TallyError, load

CLASSES = ["animal", "colour", "fruit"]
WIDTH = 6
LINE = "(meaning of text)"

# Words are random letters, so only the encoder knows which class one belongs to.
_random = np.random.default_rng(0)
WORDS = np.array(["".join(word) for word in _random.choice(list("abcdefghijklmnop"), (240, 7))]).reshape(
    3, 80
)
MEANINGS = {
    str(word): np.eye(WIDTH)[index] + _random.normal(0, 0.2, WIDTH)
    for index, words in enumerate(WORDS)
    for word in words
}


def make_rows(words, n_rows):
    random = np.random.default_rng(1)
    classes = np.arange(n_rows) % 3
    texts = [" ".join(random.choice(words[index], 3)) for index in classes]
    return pd.DataFrame({"text": texts, "label": [CLASSES[index] for index in classes]})


TRAIN, UNSEEN = make_rows(WORDS[:, :60], 60), make_rows(WORDS[:, 60:], 60)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return make_tiny_encoder(tmp_path_factory.mktemp("encoder"), words=MEANINGS)


@pytest.fixture(scope="module")
def model(encoder):
    """Tests must not change it."""
    return Classifier(encoder=encoder).fit(TRAIN)


@pytest.fixture
def files(command):
    """Rows, in the folder where the command runs."""
    TRAIN.to_csv("train.csv", index=False)
    UNSEEN.to_csv("unseen.csv", index=False)


def run_python(*arguments):
    """Run a new process, which has embedded nothing and has opened no encoder."""
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    "options", [{}, {"refine": True}, {"rule": "multinomial"}, {"precision": 0.8}], ids=str
)
def test_words_that_were_never_learned_are_known_by_their_meaning(encoder, options):
    assert Classifier(**options).fit(TRAIN).score(UNSEEN) < 0.6
    assert Classifier(encoder=encoder, **options).fit(TRAIN).score(UNSEEN) > 0.95


def test_the_words_still_count_where_the_encoder_cannot_tell_them_apart(tmp_path):
    blind = make_tiny_encoder(tmp_path, words=MEANINGS | {"yes": np.ones(WIDTH), "no": np.ones(WIDTH)})
    labels = ["yes", "no"] * 30
    found = Classifier(encoder=blind).fit(TRAIN["text"] + " " + labels, labels)
    assert found.score(UNSEEN["text"] + " " + labels, labels) > 0.95


def test_the_command_trains_the_same_model_and_predicts_with_no_flag(command, files, encoder, model):
    command("train", "train.csv", "--encoder", encoder, "-o", "m.tally")
    assert json.loads(command("info", "m.tally", "--json").out) == model.info()
    assert str(encoder) in command("info", "m.tally").out
    done = run_python("-m", "tallybayes", "predict", "m.tally", "unseen.csv", "-o", "answers.csv")
    assert done.returncode == 0, done.stderr
    assert pd.read_csv("answers.csv")["predicted"].tolist() == UNSEEN["label"].tolist()


def test_info_describes_the_encoder(encoder, model):
    found = model.info()["encoder"]
    assert re.fullmatch("[0-9a-f]{64}", found.pop("checksum"))
    assert found == {"name": str(encoder), "revision": None, "width": WIDTH}
    assert not Classifier().fit(TRAIN).info().get("encoder")


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"multilabel": True}, {"rule": "ova"}], ids=str)
def test_an_explanation_adds_up_with_the_meaning_as_one_line(encoder, options):
    found, texts = (
        Classifier(encoder=encoder, **options).fit(TRAIN),
        [TRAIN["text"][0], UNSEEN["text"][1], ""],
    )
    for text, scores in zip(texts, found.decision_function(texts), strict=True):
        why, score = found.explain(text), dict(zip(found.classes_, scores, strict=True))
        assert why.margin == pytest.approx(score[why.label] - score.get(why.against, 0))
        assert why.bias + sum(each.contribution for each in why.features) == pytest.approx(
            why.margin, abs=1e-6
        )
        meanings = [each.contribution for each in why.features if each.feature == LINE]
        assert [contribution > 0 for contribution in meanings] == ([True] if text else [])


def test_an_answer_does_not_depend_on_the_other_rows(model):
    texts = [*UNSEEN["text"][:4], "", None, " ".join(TRAIN["text"])]
    one_by_one = np.concatenate([model.decision_function({"text": [text]}) for text in texts])
    assert model.decision_function({"text": texts}) == pytest.approx(one_by_one)


def test_a_table_may_have_several_texts_and_vectors_of_its_own(encoder):
    def widen(rows):
        pictures = np.random.default_rng(0).normal(size=(len(rows), 4)).tolist()
        return rows.rename(columns={"text": "body"}).assign(subject="about this", picture=pictures)

    found = Classifier(encoder=encoder, text=["subject", "body"], vector="picture").fit(widen(TRAIN))
    assert found.score(widen(UNSEEN)) > 0.95
    assert np.array_equal(
        pickle.loads(pickle.dumps(found)).predict(widen(UNSEEN)), found.predict(widen(UNSEEN))
    )


def test_an_encoder_needs_a_column_of_text(encoder):
    with pytest.raises(TallyError, match=r"encoder.*text|text.*encoder"):
        Classifier(encoder=encoder).fit({"seats": [1.5, 2.5, 3.5, 4.5], "label": list("abab")})


def test_without_an_encoder_none_of_its_libraries_is_imported(files):
    done = run_python(
        "-c",
        "import sys; from tallybayes import Classifier, cli, load\n"
        "assert cli.run(['train', 'train.csv', '-o', 'm.tally']) == 0\n"
        "load('m.tally').predict(['some text'])\n"
        "Classifier().fit({'vector': [[0.5, 1.0], [1.0, 0.5]], 'label': ['a', 'b']}).info()\n"
        "print('imported:', *{'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules))",
    )
    assert done.stdout.splitlines()[-1:] == ["imported:"], done.stderr


# Changing and shipping a model


def test_learning_forgetting_and_merging_in_any_order_give_one_digest(encoder, model):
    def fit(rows, **options):
        return Classifier(encoder=encoder, **options).fit(rows)

    a, b = TRAIN[:25], TRAIN[25:]
    assert digest(fit(b).learn(a)) == digest(fit(a).merge(fit(b))) == digest(model)
    assert digest(fit(TRAIN[::-1], threads=1).learn(UNSEEN).forget(UNSEEN)) == digest(model)
    assert digest(model) != digest(Classifier().fit(TRAIN))
    tuned = fit(a).learn(b).tune(TRAIN)
    assert tuned.predict_proba(UNSEEN) == pytest.approx(model.predict_proba(UNSEEN), abs=1e-4)


def test_weights_and_relabelling_equal_copies_with_the_new_labels(encoder):
    weights, names = np.arange(60) % 4, {"animal": "fruit"}
    found = Classifier(encoder=encoder).fit(TRAIN, sample_weight=weights).relabel(names)
    copies = TRAIN.loc[TRAIN.index.repeat(weights)].replace({"label": names})
    assert digest(found) == digest(Classifier(encoder=encoder).fit(copies))
    assert found.score(UNSEEN.replace({"label": names})) > 0.95


def test_several_labels_a_row(encoder):
    def join(rows):
        others = rows.sample(frac=1, random_state=0).reset_index(drop=True)
        labels = [sorted({*pair}) for pair in zip(rows["label"], others["label"], strict=True)]
        return rows["text"] + " " + others["text"], labels

    assert Classifier(encoder=encoder).fit(*join(TRAIN)).evaluate(*join(UNSEEN))["micro_f1"] > 0.9


def test_audit_compare_and_the_report_know_the_meanings(command, files, tmp_path, encoder, model):
    rows = pd.DataFrame({"text": WORDS[:, :20].T.ravel(), "label": CLASSES * 20})  # No word occurs twice.
    rows.loc[30, "label"] = "fruit"
    rows.to_csv("rows.csv", index=False)
    command("audit", "rows.csv", "--text", "text", "--encoder", encoder, "-o", "doubts.csv")
    assert pd.read_csv("doubts.csv").loc[0, ["row", "predicted"]].tolist() == [31, "animal"]
    compared = json.loads(
        command("compare", "rows.csv", "--text", "text", "--encoder", encoder, "--json").out
    )
    assert next(entry["accuracy"] for entry in compared["rules"] if entry["rule"] == "auto") > 0.9
    assert model.report(UNSEEN, path="report.html")["accuracy"] > 0.95
    assert "fruit" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_saved_or_pickled_model_is_the_same_model(tmp_path, model):
    model.save(tmp_path / "m.tally")
    for copy in (load(tmp_path / "m.tally"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.decision_function(UNSEEN), model.decision_function(UNSEEN))
        assert digest(Classifier(**copy.get_params()).fit(TRAIN)) == digest(model)


def test_shrink_and_export_refuse_the_encoder_by_name(tmp_path, model):
    with pytest.raises(TallyError, match="encoder"):
        model.shrink("5kB")
    for to, name in [("weights", "out.csv"), ("sql", "out.sql"), ("js", "out.js")]:
        with pytest.raises(TallyError, match="encoder"):
            model.export(to, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_models_merge_only_if_their_encoders_are_the_same(tmp_path, encoder, model):
    other = make_tiny_encoder(tmp_path / "other", seed=1, words=MEANINGS)
    for different in (other, None):
        with pytest.raises(TallyError, match="encoder"):
            Classifier(encoder=different).fit(UNSEEN).merge(model)
    merged = Classifier(encoder=shutil.copytree(encoder, tmp_path / "copy")).fit(UNSEEN).merge(model)
    assert digest(merged) == digest(Classifier(encoder=encoder).fit(pd.concat([TRAIN, UNSEEN])))


# An encoder that has moved or changed


@pytest.fixture
def moved(command, files, tmp_path, encoder):
    """The new folder of the encoder of `m.tally`, which names the folder `old`."""
    command("train", "train.csv", "--encoder", shutil.copytree(encoder, tmp_path / "old"), "-o", "m.tally")
    return (tmp_path / "old").rename(tmp_path / "new")


def test_a_moved_encoder_is_an_error_that_says_how_to_mend_it(command, tmp_path, moved):
    done = run_python("-m", "tallybayes", "predict", "m.tally", "unseen.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert str(tmp_path / "old") in done.stderr
    assert "--encoder FOLDER" in done.stderr
    assert str(tmp_path / "old") in command("info", "m.tally").out


def test_a_model_can_be_pointed_at_the_moved_encoder(command, model, moved):
    flag = "--encoder", moved
    assert np.array_equal(load("m.tally", encoder=moved).predict_proba(UNSEEN), model.predict_proba(UNSEEN))
    command("predict", "m.tally", "unseen.csv", *flag, "-o", "answers.csv")
    assert pd.read_csv("answers.csv")["predicted"].tolist() == UNSEEN["label"].tolist()
    assert json.loads(command("test", "m.tally", "unseen.csv", *flag, "--json").out)["accuracy"] == 1
    assert LINE in command("explain", "m.tally", UNSEEN["text"][0], *flag).out
    assert load("m.tally", encoder=moved).audit(TRAIN).equals(model.audit(TRAIN))
    command("learn", "m.tally", "unseen.csv", *flag, "-o", "more.tally")
    command("forget", "more.tally", "unseen.csv", *flag)
    command("tune", "m.tally", "train.csv", *flag)
    assert digest(load("more.tally")) == digest(load("m.tally")) == digest(model)


def test_other_weights_under_the_same_name_are_an_error(tmp_path, moved):
    make_tiny_encoder(tmp_path / "old", seed=1, words=MEANINGS)
    done = run_python("-m", "tallybayes", "predict", "m.tally", "unseen.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert "other weights" in done.stderr


def test_a_model_cannot_be_pointed_at_other_weights(command, tmp_path, moved):
    other = make_tiny_encoder(tmp_path / "other", seed=1, words=MEANINGS)
    before = (tmp_path / "m.tally").read_bytes()
    for verb in ("predict", "learn", "tune"):
        assert "other weights" in command(verb, "m.tally", "train.csv", "--encoder", other, status=2).err
    assert (tmp_path / "m.tally").read_bytes() == before
    with pytest.raises(TallyError, match="other weights"):
        load("m.tally", encoder=other).predict(TRAIN)


def test_a_model_with_no_encoder_cannot_be_pointed_at_one(tmp_path, encoder):
    Classifier().fit(TRAIN).save(tmp_path / "m.tally")
    with pytest.raises(TallyError, match="encoder"):
        load(tmp_path / "m.tally", encoder=encoder)


def test_a_real_encoder_knows_synonyms_that_were_never_learned():
    texts = {
        "animal": ["my dog barks", "a cat sleeps", "the horse runs", "our rabbit hops"],
        "money": ["my invoice is wrong", "a refund please", "the payment failed", "our bill came"],
        "vehicle": ["my car stalls", "a truck honks", "the bus stops", "our van broke"],
    }
    rows = [{"text": text, "label": label} for label in texts for text in texts[label]]
    found = Classifier(encoder=real_encoder(), text="text").fit(rows)
    assert found.predict(["puppy", "reimbursement", "automobile"]).tolist() == list(texts)
    assert found.info()["encoder"]["width"] == 384
    assert re.fullmatch("[0-9a-f]{40}", found.info()["encoder"]["revision"])
