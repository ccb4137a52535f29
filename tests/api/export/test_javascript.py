import json

import pytest
from support.export_checks import AWKWARD, assert_answers_as_model, awkward_model
from support.javascript import running
from support.public import run

from tallybayes import Classifier


@pytest.fixture(scope="module")
def inside(node, made, tmp_path_factory):
    with running(node, made("auto")[0], tmp_path_factory.mktemp("module")) as call:
        yield call


def test_every_kind_of_model_answers_in_node_as_it_does_here(node, any_model, tmp_path):
    path, _, rows = any_model
    with running(node, path, tmp_path) as call:
        assert_answers_as_model(call("predict", rows), path, rows)


@pytest.mark.parametrize("labels", [[3, -1], [True, False], ["only", "only"]])
def test_labels_keep_their_type_and_a_tie_goes_to_the_last(node, labels, tmp_path):
    Classifier(rule="multinomial").fit(["up", "down"], labels).save(path := tmp_path / "m.tally")
    rows = [{"text": text} for text in ("up", "down", "up down", "neither")]
    with running(node, path, tmp_path) as call:
        found = call("predict", rows)
    assert_answers_as_model(found, path, rows)
    assert found[2]["predicted"] == found[3]["predicted"] == max(labels)


def test_labels_too_large_for_a_number_are_bigints(node, tmp_path):
    Classifier().fit(["up", "down"], [2**60 + 1, 7]).save(path := tmp_path / "m.tally")
    with running(node, path, tmp_path) as call:
        assert call("(text) => predict(text).predicted", ["up", "down"]) == [f"{2**60 + 1}n", "7n"]


def test_bad_rows_throw_errors_that_name_the_column(inside):
    rows = [{"seats": "many"}, {"body": {}}, {"Body": "refund"}, None, ["refund"]]
    errors = [found["error"] for found in inside("predict", rows)]
    assert errors[0] == 'RangeError: column "seats": "many" is not a number'
    assert all(error.startswith("TypeError") and '"body"' in error for error in errors[1:])


def test_a_bare_text_goes_to_the_main_column_and_absent_columns_are_missing(inside):
    bare, named, empty = inside("predict", ["refund", {"body": "refund", "plan": None, "id": 1}, {}])
    assert bare == named and not empty["sure"]


@pytest.mark.parametrize("kind", ["text", "category"])
def test_awkward_text_stays_text(node, kind, tmp_path):
    rows = awkward_model(path := tmp_path / "m.tally", kind)
    with running(node, path, tmp_path) as call:
        assert [found["predicted"] for found in call("predict", rows)] == AWKWARD
        assert call("predict", [{"=1+1": "=1+1"}])[0]["predicted"] == "=1+1"  # Nothing is inherited.
    source = (tmp_path / "model.mjs").read_text("ascii")
    assert "</script" not in source and "<!--" not in source and source.replace("\n", "").isprintable()


def test_the_module_runs_in_a_browser_imported_or_inline(made, browser, tmp_path):
    path, _, rows = made("auto")
    run("export", path, "--to", "js", "-o", tmp_path / "desk.mjs")
    awkward = awkward_model(tmp_path / "m.tally", "text")
    run("export", tmp_path / "m.tally", "--to", "js", "-o", tmp_path / "awkward.mjs")
    inline = (tmp_path / "awkward.mjs").read_text()
    (tmp_path / "page.html").write_text(f"<script type=module>{inline}\nwindow.inline = predict;</script>")
    imported = """async ([source, rows]) => {
      const { predict } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
      return rows.map(predict);
    }"""
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "page.html").as_uri())
        found = page.evaluate(imported, [(tmp_path / "desk.mjs").read_text(), rows])
        labels = page.evaluate(
            "(rows) => JSON.parse(rows).map((row) => inline(row).predicted)", json.dumps(awkward)
        )
    assert_answers_as_model(found, path, rows)
    assert labels == AWKWARD
