"""Python has all that the command has, with the same results."""

import json
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from support.public import digest, saved_bytes

from tallybayes import Classifier, TallyError, load


@pytest.fixture(scope="module")
def tickets(examples):
    return pyarrow.csv.read_csv(examples / "tickets.csv")


@pytest.fixture(scope="module")
def later(examples):
    return pd.read_csv(examples / "later.csv")


@pytest.fixture(scope="module")
def desk(tickets):
    return Classifier(precision=0.9).fit(tickets, label="queue")


@pytest.fixture
def saved(desk, command):
    desk.save("desk.tally")
    return "desk.tally"


def test_evaluate_returns_the_fields_of_test(desk, saved, later, command, examples):
    expected = json.loads(command("test", saved, examples / "later.csv", "--json").out)
    assert desk.evaluate(later.drop(columns="queue"), later["queue"]) == expected
    assert desk.evaluate(examples / "later.csv") == expected
    assert desk.score(later) == expected["accuracy"]


def test_evaluate_weighs_rows_and_has_micro_f1_only_for_several_labels():
    texts, labels = ["red", "blue", "red blue"], [["r"], ["b"], ["r", "b"]]
    assert "micro_f1" in Classifier().fit(texts, labels).evaluate(texts, labels)
    metrics = Classifier().fit(["red", "blue"], [1, 2]).evaluate(["red", "red"], [1, 2], sample_weight=[3, 1])
    assert "micro_f1" not in metrics
    assert (metrics["rows"], metrics["accuracy"], list(metrics["per_class"])) == (4, 0.75, [1, 2])


@pytest.mark.parametrize("features", [None, "words,pairs"])
def test_compare_returns_the_fields_of_compare_and_changes_nothing(features, tickets, command, examples):
    flags = ["--features", features] if features else []
    expected = json.loads(
        command("compare", examples / "tickets.csv", "--label", "queue", "--json", *flags).out
    )
    untrained = Classifier(features=features, rule="bernoulli", alpha=0.5, prior="uniform")
    assert untrained.compare(tickets.drop_columns("queue"), tickets["queue"]) == expected
    assert not hasattr(untrained, "classes_")


def test_info_adds_the_top_features(desk, saved, command):
    assert desk.info(top=3) == json.loads(command("info", saved, "--json", "--top", 3).out)


def test_report_writes_the_command_s_page(desk, saved, later, command, examples, tmp_path):
    pytest.importorskip("jinja2")
    command("test", saved, examples / "later.csv", "--report", "expected.html")
    assert desk.report(examples / "later.csv", path="found.html") == desk.evaluate(later)
    expected = (tmp_path / "expected.html").read_text().replace(saved, "Classifier")
    assert (tmp_path / "found.html").read_text() == expected
    desk.report(later.drop(columns="queue"), later["queue"], tmp_path / "frame.html")
    assert "Tested on 60 rows." in (tmp_path / "frame.html").read_text()


def test_report_and_export_replace_neither_their_input_nor_a_model(desk, saved, later, tmp_path):
    later.to_csv("later.csv", index=False)
    with pytest.raises(TallyError, match="also an input"):
        desk.report("later.csv", path="later.csv")
    with pytest.raises(TallyError, match="also an input"):
        desk.export("weights", "later.csv", verify="later.csv")
    with pytest.raises(TallyError, match="is a model"):
        desk.export("js", saved)
    with pytest.raises(TallyError, match="needs a file"):
        desk.report("later.csv", "report.html")
    pd.testing.assert_frame_equal(pd.read_csv("later.csv"), later)


@pytest.mark.parametrize("size", ["20kB", 20_000, 2e4, np.int64(20_000)])
def test_shrink_returns_the_command_s_model_and_leaves_this_one(size, desk, saved, command, tmp_path):
    command("shrink", saved, "-o", "small.tally", "--size", "20kB")
    small = desk.shrink(size)
    assert saved_bytes(small) == (tmp_path / "small.tally").read_bytes()
    assert saved_bytes(desk) == (tmp_path / saved).read_bytes()
    assert small.get_params() == desk.get_params()
    assert small.classes_.tolist() == desk.classes_.tolist()


@pytest.mark.parametrize("size", ["big", -1, None, True, float("nan"), 10])
def test_shrink_refuses_a_bad_size(size, desk):
    with pytest.raises(TallyError, match="size"):
        desk.shrink(size)


@pytest.mark.parametrize(("to", "name"), [("weights", "w.csv"), ("js", "m.mjs"), ("sql", "q.sql")])
def test_export_writes_the_command_s_file(to, name, tickets, command, tmp_path):
    model = Classifier(category="plan", number="seats").fit(tickets, label="queue")
    model.save("m.tally")
    table = {"table": "crm.tickets"} if to == "sql" else {}
    command(
        "export", "m.tally", "--to", to, "-o", f"expected-{name}", *(f"--{k}={v}" for k, v in table.items())
    )
    model.export(to, tmp_path / name, **table, verify=None if to == "js" else tickets)
    assert (tmp_path / name).read_bytes() == (tmp_path / f"expected-{name}").read_bytes()


def test_export_names_a_bad_argument(desk, tmp_path):
    with pytest.raises(TallyError, match="choose from weights, sql, js"):
        desk.export("onnx", tmp_path / "m.onnx")
    with pytest.raises(TallyError, match="table"):
        desk.export("js", tmp_path / "m.mjs", table="t")
    assert not list(tmp_path.iterdir())


def test_export_raises_if_the_file_answers_otherwise(tmp_path):
    model = Classifier(number="price").fit({"price": [1, 2, 9, 10] * 5}, ["low", "low", "high", "high"] * 5)
    with pytest.raises(TallyError, match="does not answer as the model does"):
        model.export("sql", tmp_path / "q.sql", verify={"price": ["$9"]})  # SQL reads only plain numbers.


def test_answers_and_annotate_have_the_columns_of_predict(desk, saved, later, command):
    later.to_parquet("later.parquet")
    command("predict", saved, "later.parquet", "--top", 3, "--prefix", "tb_", "-o", "expected.parquet")
    expected = pd.read_parquet("expected.parquet")
    pd.testing.assert_frame_equal(desk.annotate(later, top=3, prefix="tb_"), expected)
    added = pyarrow.parquet.read_table("expected.parquet").to_pandas().drop(columns=later.columns)
    added = added.rename(columns=lambda name: name.removeprefix("tb_"))
    pd.testing.assert_frame_equal(desk.answers(later, top=3).to_pandas(), added)


@pytest.mark.parametrize("top", [0, -1, 1.5, "2", True])
def test_answers_refuses_a_bad_top(top, desk):
    with pytest.raises(TallyError, match="top must be"):
        desk.answers(["hello"], top=top)


def test_annotate_keeps_the_index_and_leaves_the_frame(desk, later):
    frame = later.sample(frac=1, random_state=0).set_axis(["x", "y"] * 30)
    before = frame.copy()
    annotated = desk.annotate(frame)
    assert annotated.index.equals(frame.index)
    assert annotated["predicted"].tolist() == desk.predict(frame).tolist()
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(TallyError, match="prefix="):
        desk.annotate(annotated)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("list")]
)
@pytest.mark.parametrize("rows", [60, 0])
def test_annotate_returns_the_caller_s_kind_of_frame(convert, rows, desk, later):
    frame = convert(later[:rows])
    annotated = desk.annotate(frame)
    assert type(annotated) is type(frame)
    assert list(map(str, annotated["predicted"])) == desk.predict(later[:rows]).tolist()


def test_annotate_gives_lists_for_several_labels():
    model = Classifier().fit(["red", "blue", "red blue"] * 9, [["r"], ["b"], ["r", "b"]] * 9)
    frame = pd.DataFrame({"text": ["red blue", "blue"]})
    assert list(map(sorted, model.annotate(frame)["predicted"])) == [["b", "r"], ["b"]]


STREAMS = {
    "list": lambda table: table.to_batches(7),
    "generator": lambda table: iter(table.to_batches(50)),
    "reader": lambda table: table.to_reader(11),
    "dataset": lambda table: pytest.importorskip("datasets").Dataset(table),
}


@pytest.mark.parametrize("stream", STREAMS.values(), ids=list(STREAMS))
def test_a_stream_gives_what_the_whole_table_does(stream, desk, tickets):
    model = Classifier(precision=0.9).fit(stream(tickets), label="queue")
    assert saved_bytes(model) == saved_bytes(desk)
    apart = Classifier().fit(stream(tickets.drop_columns("queue")), tickets["queue"].to_pylist())
    assert digest(apart) == digest(desk)
    assert model.predict(stream(tickets)).tolist() == desk.predict(tickets).tolist()
    assert model.answers(stream(tickets)).to_pylist() == desk.answers(tickets).to_pylist()
    assert model.evaluate(stream(tickets))["accuracy"] == desk.score(tickets)
    assert model.audit(stream(tickets))["row"].to_pylist() == desk.audit(tickets)["row"].to_pylist()
    assert digest(model.learn(stream(tickets)).forget(stream(tickets))) == digest(desk)
    refined = [Classifier(refine=True).fit(rows, label="queue") for rows in (stream(tickets), tickets)]
    assert saved_bytes(refined[0]) == saved_bytes(refined[1])


def test_a_stream_is_counted_here_when_a_cluster_is_asked_for(desk, tickets, caplog):
    pytest.importorskip("distributed")
    assert digest(Classifier(cluster="local").fit(iter(tickets.to_batches(50)), label="queue")) == digest(
        desk
    )
    assert "the cluster is not used" in caplog.text


@pytest.mark.parametrize("method", ["fit", "learn", "evaluate", "predict"])
def test_a_stream_is_never_held_whole(method):
    """Each batch's bytes belong to an array that is watched, to see how many are alive at once."""
    rows, alive, most_alive = 2000, weakref.WeakValueDictionary(), 0
    text = b"x" * 1999 + b" "

    def batches():
        nonlocal most_alive
        for index in range(40):
            alive[index] = data = np.frombuffer(text * rows, np.uint8).copy()
            offsets = pa.py_buffer(np.arange(rows + 1, dtype=np.int32) * len(text))
            texts = pa.Array.from_buffers(pa.string(), rows, [None, offsets, pa.py_buffer(data)])
            most_alive = max(most_alive, len(alive))
            yield pa.record_batch({"text": texts, "label": ["a", "b"] * (rows // 2)})

    model = Classifier(rule="multinomial", threads=1).fit(["x", "y"], ["a", "b"])
    getattr(model, method)(batches())
    assert 0 < most_alive <= 20


def test_a_classifier_that_has_been_edited_still_pickles(tickets):
    model = Classifier().fit(tickets, label="queue").learn(tickets[:5])
    assert digest(pickle.loads(pickle.dumps(model)).forget(tickets[:5])) != digest(model)


def test_every_public_method_has_a_docstring():
    methods = [value for name, value in vars(Classifier).items() if not name.startswith("_")]
    assert methods and all(len(method.__doc__ or "") > 40 for method in [*methods, load])
