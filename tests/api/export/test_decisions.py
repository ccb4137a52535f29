"""Exports follow a model's targets, its ranges and its calibration."""

from functools import cache

import pandas as pd
import pytest
from support.decision_rows import make_table, make_tags, make_topics, to_rows
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import Classifier, TallyError, load

_TARGETS = {
    "precision": {None: 0.85, ">high": 0.6},
    "recall": {"a=b": 0.5},
    "cost": {">high": 6},
    "reject": 0.1,
}
every_table = pytest.mark.parametrize("name", ["targets", "shrunk", "many", "tags"])


def _to_cells(texts):
    return [dict(zip("abcdefgh", text.split(), strict=True)) for text in texts]


def _train(name):
    """Return a model, and rows on which each of its rules decides something."""
    if name in ("text", "many"):
        read = _to_cells if name == "many" else lambda texts: [{"text": text} for text in texts]
        texts, labels = make_topics(1500, 0, range(14))
        model = Classifier(
            reject=0.3, cost={3: 20}, **({"category": list("abcdefgh")} if name == "many" else {})
        )
        return model.fit(read(texts), labels), read(make_topics(150, 1)[0])
    if name == "tags":
        model = Classifier(recall={"t0": 0.95}, precision={"t2": 0.8}).fit(*make_tags(3000, 0))
        rows = to_rows(make_tags(150, 1)[0])
    else:
        model, rows = Classifier(**_TARGETS).fit(*make_table(3000, 0)), to_rows(make_table(150, 1)[0])
    rows += [{**rows[at], "x": x} for at, x in enumerate([-1e90, -999.0, -9.0, 7.0, 12.0, 40.0, 1e90])]
    return model.shrink("20kB") if name == "shrunk" else model, rows


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    @cache
    def make(name):
        model, rows = _train(name)
        model.save(path := tmp_path_factory.mktemp("decided") / "m.tally")
        assert 0.1 < model.answers(rows)["sure"].to_numpy().mean() < 0.9
        return path, rows

    return make


@every_table
def test_a_query_answers_as_the_model(ask, decided, name):
    path, rows = decided(name)
    assert_answers_as_model(ask(path, rows), path, rows)


@pytest.mark.parametrize("name", ["targets", "shrunk", "text", "tags"])
def test_a_module_answers_as_the_model(node, decided, name, tmp_path):
    path, rows = decided(name)
    with running(node, path, tmp_path) as call:
        assert_answers_as_model(call("predict", rows), path, rows)


@pytest.mark.parametrize(("name", "field"), [("targets", "shift"), ("tags", "cutoff")])
def test_a_table_of_weights_holds_what_chooses_the_label(command, decided, name, field):
    path, rows = decided(name)
    pd.DataFrame(rows[:-7]).to_csv("rows.csv", index=False)
    printed = command("export", path, "--to", "weights", "-o", "w.csv", "--verify", "rows.csv").out
    table = pd.read_csv("w.csv")
    assert field in printed and table[field].notna().equals(table["kind"] == "bias")


def test_a_model_that_rejects_by_vectors_is_refused(tmp_path):
    rows = [{"v": [at % 2, 1, at / 50] * 6} for at in range(40)]
    Classifier(reject=0.1, vector="v").fit(rows, [at % 2 for at in range(40)]).save(tmp_path / "m.tally")
    with pytest.raises(TallyError, match="'v'"):
        load(tmp_path / "m.tally").export("js", tmp_path / "m.mjs")
