"""Columns of vectors, through `Classifier` and the command."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import cluster as fixtures
from support.encoders import make_tiny_encoder
from support.public import digest, saved_bytes

from tallybayes import Classifier, TallyError, load

address = fixtures.address

CLASSES = np.array(["ant", "bee", "cow"])
CLASSIC_RULES = ["multinomial", "ova", "complement", "bernoulli"]
WIDTH = 8
LINE = "(vector embedding)"


def make_rows(n_rows, seed=0, noise=0.3, multilabel=False):
    """Return a dict of columns. Most of the noise is shared by all coordinates, as only a covariance sees."""
    random = np.random.default_rng(seed)
    members = random.random((n_rows, 3)) < 0.4 if multilabel else np.eye(3, dtype=bool)[np.arange(n_rows) % 3]
    vectors = members @ np.eye(3, WIDTH) + random.normal(0, noise, (n_rows, WIDTH))
    vectors += random.normal(0, 1, (n_rows, 1)) + np.resize([2, -2], WIDTH)
    labels = [CLASSES[row].tolist() if multilabel else CLASSES[row].item() for row in members]
    return {"embedding": vectors.astype(np.float32), "label": labels}


def add_text(rows, seed=0):
    """Add a column of words, which tell a little about the label."""
    random = np.random.default_rng(seed)
    hints = ["".join(label) if random.random() < 0.4 else "thing" for label in rows["label"]]
    return rows | {"text": [f"the {hint} is number w{random.integers(40)}" for hint in hints]}


def to_frame(rows):
    return pd.DataFrame(rows | {"embedding": rows["embedding"].tolist()})


def write(path, frame):
    if path.endswith(".parquet"):
        pyarrow.parquet.write_table(pa.Table.from_pandas(frame), path, row_group_size=25)
    elif path.endswith(".csv"):
        frame.to_csv(path, index=False)
    else:
        with open(path, "w") as file:
            file.writelines(json.dumps(row) + "\n" for row in frame.to_dict("records"))
    return path


def replace_cell(frame, row, cell):
    cells = frame["embedding"].tolist()
    cells[row] = cell
    return frame.assign(embedding=cells)


def scale_to_unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


TRAIN, LATER = to_frame(make_rows(150)), to_frame(make_rows(600, seed=1))
MIXED, MIXED_LATER = to_frame(add_text(make_rows(150))), to_frame(add_text(make_rows(300, seed=1), seed=1))


@pytest.fixture(scope="module")
def model():
    """Tests must not change it."""
    return Classifier().fit(TRAIN)


@pytest.fixture(scope="module")
def peer_accuracy():
    train, later = make_rows(150), make_rows(600, seed=1)
    peer = LinearDiscriminantAnalysis().fit(scale_to_unit(train["embedding"]), train["label"])
    return peer.score(scale_to_unit(later["embedding"]), later["label"])


# Reading


@pytest.mark.parametrize("named", [[], ["--vector", "embedding"]], ids=["inferred", "named"])
@pytest.mark.parametrize("path", ["rows.parquet", "rows.jsonl", "rows.csv"])
def test_every_file_gives_the_same_counts_and_answers(command, model, path, named):
    command("train", write(path, TRAIN), *named, "-o", "m.tally")
    info = json.loads(command("info", "m.tally", "--json").out)
    assert (info["columns"], info["tally_digest"]) == ({"embedding": "vector"}, digest(model))
    command("predict", "m.tally", path, "-o", "answers.jsonl")
    assert pd.read_json("answers.jsonl", lines=True)["predicted"].tolist() == model.predict(TRAIN).tolist()


TABLES = {
    "a matrix in a dict": lambda rows: rows,
    "a matrix of float64": lambda rows: rows | {"embedding": np.asfortranarray(rows["embedding"], float)},
    "lists in a dict": lambda rows: rows | {"embedding": rows["embedding"].tolist()},
    "a list of dicts": lambda rows: to_frame(rows).to_dict("records"),
    "pandas, of arrays": lambda rows: pd.DataFrame(rows | {"embedding": list(rows["embedding"])}),
    "polars": pl.DataFrame,
    "Arrow": lambda rows: pa.table(rows | {"embedding": list(rows["embedding"])}),
}


@pytest.mark.parametrize("table", TABLES)
def test_every_table_gives_the_same_counts_and_answers(model, table):
    rows = TABLES[table](make_rows(150))
    found = Classifier().fit(rows)
    assert (found.info()["columns"], digest(found)) == ({"embedding": "vector"}, digest(model))
    assert found.predict_proba(rows) == pytest.approx(model.predict_proba(TRAIN))


def test_a_bare_matrix_stays_a_table_of_numbers():
    rows = make_rows(30)
    columns = Classifier().fit(rows["embedding"], rows["label"]).info()["columns"]
    assert list(columns.values()) == ["number"] * WIDTH


def test_naming_the_vector_leaves_out_the_other_columns(model):
    assert digest(Classifier(vector="embedding").fit(MIXED)) == digest(model)


def test_only_the_direction_counts(model):
    rows = make_rows(150)
    rows["embedding"] *= 2.0 ** np.random.default_rng(0).integers(-20, 20, (150, 1))
    assert digest(Classifier().fit(rows)) == digest(model)
    assert model.decision_function(rows) == pytest.approx(model.decision_function(TRAIN))


BAD_CELLS = {
    "7 numbers": [0.5] * 7,
    "9 numbers": [0.5] * 9,
    "NaN": [0.5] * 7 + [float("nan")],
    "infinity": [float("-inf")] + [0.5] * 7,
}


@pytest.mark.parametrize("cause", BAD_CELLS)
def test_a_bad_vector_is_an_error_that_names_its_row(model, cause):
    rows, copy = replace_cell(TRAIN, 41, BAD_CELLS[cause]), pickle.loads(pickle.dumps(model))
    for call in (Classifier(vector="embedding").fit, copy.predict, copy.learn, copy.forget, copy.evaluate):
        with pytest.raises(TallyError, match=f"row 41, column 'embedding'.*{cause}"):
            call(rows)
    assert digest(copy) == digest(model)


@pytest.mark.parametrize("cause", ["7 numbers", "NaN"])
@pytest.mark.parametrize("path", ["rows.parquet", "rows.csv"])
def test_one_bad_vector_does_not_turn_the_column_into_text(command, path, cause):
    cell = BAD_CELLS[cause]
    rows = replace_cell(TRAIN, 41, cell)
    if path.endswith(".csv"):
        write(path, rows)
    else:
        pyarrow.parquet.write_table(pa.table(rows.to_dict("list")), path)
    assert f"{path}, row 42, column 'embedding'" in command("train", path, "-o", "m.tally", status=2).err


@pytest.mark.parametrize("named", [None, "embedding"])
def test_a_vector_that_is_too_wide_is_refused(named):
    with pytest.raises(TallyError, match="4,096"):
        Classifier(vector=named).fit({"embedding": np.eye(4, 4097) + 0.5, "label": list("abab")})


@pytest.mark.parametrize("missing", [None, [], [0.0] * WIDTH])
def test_a_missing_vector_adds_nothing_to_an_answer(missing):
    rows = MIXED.iloc[[*range(150), *range(0, 60, 3)]]
    both, words = Classifier(rule="multinomial").fit(rows), Classifier(rule="multinomial", text="text")
    asked = replace_cell(MIXED_LATER[:2], 0, missing)
    expected = words.fit(rows).predict_proba(asked)
    assert both.predict_proba(asked)[0] == pytest.approx(expected[0], abs=1e-6)
    assert both.predict_proba(asked)[1] != pytest.approx(expected[1], abs=1e-3)


def test_a_missing_vector_moves_no_mean():
    missing = pd.DataFrame({"embedding": [None] * 40, "label": "ant"})
    found, expected = (
        Classifier(rule="multinomial", prior="uniform").fit(rows)
        for rows in (pd.concat([missing, TRAIN]), TRAIN)
    )
    assert found.info()["classes"]["ant"] == 90
    assert found.decision_function(LATER) == pytest.approx(expected.decision_function(LATER), abs=1e-5)


# Accuracy


@pytest.mark.parametrize(
    "options", [{}, {"refine": True}, *({"rule": rule} for rule in CLASSIC_RULES)], ids=str
)
def test_vectors_alone_are_as_accurate_as_discriminant_analysis(options, peer_accuracy):
    allowance = 0.05 if "rule" in options else 0.02  # A classic rule does not tune its ridge.
    assert peer_accuracy > 0.9
    assert Classifier(**options).fit(TRAIN).score(LATER) > peer_accuracy - allowance


def test_the_estimate_and_the_probabilities_hold_on_later_rows(model):
    found = model.evaluate(LATER)
    assert model.info()["estimated_accuracy"] == pytest.approx(found["accuracy"], abs=0.04)
    assert found["ece"] < 0.05


@pytest.mark.parametrize("refine", [False, True])
def test_words_and_vectors_together_beat_either(refine):
    train, later = (to_frame(add_text(make_rows(450, seed, noise=0.8), seed)) for seed in (2, 3))
    either = [
        Classifier(**named).fit(train).score(later) for named in ({"text": "text"}, {"vector": "embedding"})
    ]
    assert Classifier(refine=refine).fit(train).score(later) > max(either) + 0.03


@pytest.mark.parametrize(("copies", "refine"), [(1, False), (3, False), (3, True)])
def test_random_vectors_with_random_labels_get_an_honest_estimate(copies, refine):
    random = np.random.default_rng(0)
    vectors, labels = random.normal(size=(200, 150)), random.permutation(200) % 2
    rows = {"embedding": np.tile(vectors, (copies, 1)), "label": np.tile(labels, copies)}
    found = Classifier(refine=refine).fit(rows)
    assert found.info()["estimated_accuracy"] < 0.6
    assert found.predict_proba({"embedding": random.normal(size=(200, 150))}).max(axis=1).mean() < 0.65


def test_one_row_a_class_is_enough():
    found = Classifier().fit({"embedding": np.eye(3) + 0.1, "label": CLASSES})
    assert found.predict({"embedding": np.eye(3)[::-1] + 0.2}).tolist() == ["cow", "bee", "ant"]


def test_two_columns_of_vectors_both_count():
    def make_pairs(seed):
        first, second = (make_rows(450, each, noise=0.8) for each in (seed, seed + 1))
        return first | {"picture": second["embedding"][:, :5]}

    both, one = Classifier().fit(make_pairs(2)), Classifier(vector="embedding").fit(make_pairs(2))
    assert both.score(make_pairs(4)) > one.score(make_pairs(4)) + 0.03


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"rule": "multinomial"}], ids=str)
def test_several_labels_a_row(options):
    train, later = (make_rows(300, seed, noise=0.15, multilabel=True) for seed in (0, 1))
    found = Classifier(**options).fit(train)
    assert found.evaluate(later)["micro_f1"] > 0.95


def test_sure_answers_have_the_precision_that_was_asked_for():
    train, later = (make_rows(1500, seed, noise=0.6) for seed in (0, 1))
    found = Classifier(precision=0.9).fit(train).evaluate(later)
    assert found["accuracy"] < 0.85
    assert found["precision"] > 0.88
    assert found["coverage"] > 0.3


# Changing a model


@pytest.mark.parametrize("multilabel", [False, True])
def test_learning_forgetting_and_merging_in_any_order_give_one_digest(multilabel):
    rows = replace_cell(to_frame(add_text(make_rows(90, multilabel=multilabel))), 50, None)
    rows["weight"] = np.random.default_rng(0).choice([0.1, 1, 2.7, 1e6], 90)
    rows = rows.sort_values("label", key=lambda labels: labels.map(str), ascending=False)
    a, b, c = rows[:40], rows[40:41], rows[41:]

    def fit(rows, **options):
        named = {"vector": "embedding", "text": "text", "weight": "weight"}
        return Classifier(rule="multinomial", **named, **options).fit(rows)

    whole, extra = fit(rows), c.assign(label=[["dog"] if multilabel else "dog"] * len(c))
    for found in (
        fit(rows[::-1], threads=1),
        fit(a).learn(c).learn(b),
        fit(c).merge(fit(a).learn(b)),
        fit(a).learn(extra).learn(b).merge(fit(c)).forget(extra),
        fit(rows).forget(a).learn(a),
    ):
        assert digest(found) == digest(whole)
        assert found.decision_function(rows) == pytest.approx(whole.decision_function(rows), rel=1e-5)
    assert digest(whole.forget(b).forget(a)) == digest(fit(c))


def test_the_commands_learn_forget_and_merge(command, model):
    command("train", write("a.parquet", TRAIN[:70]), "-o", "a.tally")
    command("train", write("b.csv", TRAIN[70:]), "-o", "b.tally")
    command("merge", "b.tally", "a.tally", "-o", "merged.tally")
    command("learn", "a.tally", "b.csv", "-o", "learned.tally")
    assert digest(load("merged.tally")) == digest(load("learned.tally")) == digest(model)
    command("forget", "merged.tally", write("a.jsonl", TRAIN[:70]))
    assert digest(load("merged.tally")) == digest(load("b.tally"))


def test_threads_and_a_cluster_give_the_counts_of_one_thread(command, address):
    rows = to_frame(make_rows(600)).assign(weight=np.resize([0.3, 1, 7.1, 2], 600))
    paths = write("a.parquet", rows[:400]), write("b.jsonl", rows[400:])
    expected = Classifier(weight="weight", threads=1).fit(rows)
    for where in (["--threads", 3], ["--cluster", address]):
        command("train", *paths[::-1], "--weight", "weight", *where, "-o", "m.tally")
        assert digest(load("m.tally")) == digest(expected)


def test_a_cluster_embeds_texts_as_a_local_run_does(tmp_path, address):
    options = {"text": "text", "vector": "embedding", "encoder": make_tiny_encoder(tmp_path)}
    assert digest(Classifier(**options, cluster=address).fit(MIXED)) == digest(
        Classifier(**options).fit(MIXED)
    )


def test_a_weight_counts_as_so_many_copies():
    weights = np.arange(150) % 4
    weighted = Classifier().fit(TRAIN, sample_weight=weights)
    copied = Classifier().fit(TRAIN.loc[TRAIN.index.repeat(weights)])
    assert digest(weighted) == digest(copied)
    assert np.mean(weighted.predict(LATER) == copied.predict(LATER)) > 0.98


def test_a_class_that_is_learned_later_is_predicted():
    found = Classifier().fit(TRAIN[TRAIN["label"] != "ant"]).learn(TRAIN[TRAIN["label"] == "ant"])
    assert found.score(LATER) > 0.88


@pytest.mark.parametrize("learned", [[1.0, 0.0], None], ids=["another vector", "no vector"])
def test_forgetting_rows_that_the_counts_disprove_is_refused(learned):
    rows = {"embedding": [[0.0, 1.0], [0.1, 1.0], learned, learned], "label": list("aabb")}
    found = Classifier(vector="embedding").fit(rows)
    before = digest(found)
    with pytest.raises(TallyError, match="learn"):
        found.forget({"embedding": [[-1.0, 0.0]], "label": ["b"]})
    assert digest(found) == before


def test_forgetting_a_whole_class_by_other_vectors_is_refused():
    found = Classifier().fit(TRAIN)
    with pytest.raises(TallyError, match="learn"):
        found.forget(LATER[LATER["label"] == "ant"][:50])


def test_vectors_of_different_widths_do_not_merge(model):
    rows = make_rows(30)
    with pytest.raises(TallyError, match="embedding"):
        Classifier().fit(rows | {"embedding": rows["embedding"][:, :5]}).merge(model)


@pytest.mark.parametrize("names", [{"ant": "zebra"}, {"ant": "cow"}], ids=["renamed", "joined"])
def test_relabelling_equals_training_with_the_new_labels(names):
    found = Classifier().fit(TRAIN).relabel(names)
    assert digest(found) == digest(Classifier().fit(TRAIN.replace({"label": names})))
    assert found.score(LATER.replace({"label": names})) > 0.88


def test_tuning_after_learning_gives_the_model_of_training_at_once(model):
    found = Classifier().fit(TRAIN[:12]).learn(TRAIN[12:]).tune(TRAIN)
    assert found.info() == model.info()
    assert found.predict_proba(LATER) == pytest.approx(model.predict_proba(LATER), abs=1e-4)


def test_tuning_on_later_rows_estimates_the_accuracy_on_them(model):
    noisier = make_rows(600, seed=1, noise=0.7)
    found = Classifier().fit(TRAIN).tune(noisier, holdout=True, precision=0.9)
    assert digest(found) == digest(model)
    assert found.info()["estimated_accuracy"] == pytest.approx(found.score(noisier), abs=0.03)


# Inspecting and shipping

OPTIONS = [{}, {"refine": True}, {"multilabel": True}, *({"rule": rule} for rule in CLASSIC_RULES)]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_an_explanation_adds_up_with_the_vector_as_one_line(options):
    found, rows = Classifier(**options).fit(MIXED), replace_cell(MIXED_LATER[:4], 3, None)
    for row, scores in zip(rows.to_dict("records"), found.decision_function(rows), strict=True):
        why, score = found.explain(row), dict(zip(found.classes_, scores, strict=True))
        assert why.margin == pytest.approx(score[why.label] - score.get(why.against, 0))
        assert why.bias + sum(each.contribution for each in why.features) == pytest.approx(
            why.margin, abs=1e-6
        )
        lines = [each.feature for each in why.features if "embedding" in each.feature]
        assert lines == ([] if row["embedding"] is None else [LINE])


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_saved_or_pickled_model_is_the_same_model(tmp_path, options):
    found = Classifier(**options).fit(MIXED)
    found.save(tmp_path / "m.tally")
    for copy in (load(tmp_path / "m.tally"), pickle.loads(pickle.dumps(found))):
        assert np.array_equal(copy.decision_function(MIXED_LATER), found.decision_function(MIXED_LATER))
        assert saved_bytes(copy) == saved_bytes(found)
    assert load(tmp_path / "m.tally").get_params()["vector"] == ["embedding"]


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"rule": "multinomial"}], ids=str)
def test_an_audit_puts_the_wrong_label_first(options):
    rows = make_rows(90, noise=0.1)
    rows["label"][30] = "cow"
    for auditor in (Classifier(**options), Classifier(**options).fit(rows)):
        first = auditor.audit(rows).to_pylist()[0]
        assert (first["row"], first["label"], first["predicted"]) == (31, "cow", "ant")


def test_compare_scores_every_rule_with_the_vectors(model):
    found = Classifier().compare(TRAIN)["rules"]
    assert {entry["rule"] for entry in found} == {"auto", *CLASSIC_RULES}
    for entry in found:
        assert entry["accuracy"] == pytest.approx(model.score(LATER), abs=0.06)


@pytest.mark.parametrize("rows", [TRAIN, MIXED], ids=["alone", "with words"])
def test_the_commands_that_inspect(command, tmp_path, rows):
    command("train", write("rows.parquet", rows), "-o", "m.tally")
    later = write("later.csv", MIXED_LATER)
    tested = json.loads(command("test", "m.tally", later, "--json", "--report", "report.html").out)
    assert tested["accuracy"] == pytest.approx(load("m.tally").score(MIXED_LATER), abs=1e-6)
    assert "cow" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert LINE in command("explain", "m.tally", "--data", write("one.jsonl", rows[:1])).out
    assert "embedding" in command("info", "m.tally", "--top", 3).out
    command("audit", "rows.parquet", "-o", "doubts.csv")
    assert sorted(pd.read_csv("doubts.csv")["row"]) == list(range(1, 151))


@pytest.mark.parametrize(
    "arguments",
    [
        ["shrink", "--size", "5kB", "-o", "out.tally"],
        ["export", "--to", "weights", "-o", "out.csv"],
        ["export", "--to", "sql", "-o", "out.sql"],
        ["export", "--to", "js", "-o", "out.js"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_shrink_and_export_refuse_the_column_by_name(command, tmp_path, arguments):
    Classifier(rule="multinomial").fit(MIXED).save("m.tally")
    message = command(arguments[0], "m.tally", *arguments[1:], status=2).err
    assert "'embedding'" in message
    assert "vector" in message
    assert not (tmp_path / arguments[-1]).exists()
