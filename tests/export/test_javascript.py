import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from export.checks import AWKWARD, assert_answers_as_model, awkward_model
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes import Classifier, _native, modelfile
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes.export import javascript, packing
from tallybayes.features.schema import SUBWORDS, WORDS
from tallybayes.io import convert, numbers

# Added to the end of a module, this answers each line of [expression, value] from within it.
_SERVER = """
for await (const line of (await import("node:readline")).createInterface({ input: process.stdin })) {
  const [expression, values] = JSON.parse(line);
  const work = eval(expression);
  const results = values.map((value) => {
    try { return work(value); } catch (error) { return { error: String(error) }; }
  });
  console.log(JSON.stringify(results, (_, value) => (typeof value === "bigint" ? `${value}n` : value)));
}
"""


@contextmanager
def running(node, model, folder):
    path = Path(folder, "model.mjs")
    javascript.write(modelfile.load(model), str(path))
    path.write_text(path.read_text() + _SERVER)
    with subprocess.Popen([node, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(expression, values):
            process.stdin.write(json.dumps([expression, values]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield call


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


def test_over_255_classes_pack_small_and_answer_alike(node, tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(900, size=2 + at % 9)) for at in range(900)]
    Classifier().fit(texts[:800], [at % 300 for at in range(800)]).save(path := tmp_path / "m.tally")
    [weights] = modelfile.load(path).scoring.columns
    packed = packing.pack(weights, WORDS)
    assert len(packed.records) < len(packed.keys) // 8 * 300 * 4 / 10
    rows = [{"text": text} for text in texts[750:]]
    with running(node, path, tmp_path) as call:
        assert_answers_as_model(call("predict", rows), path, rows)


_TRICKY = "aiI İıẞßΣςǅ_0'.\u0307\u0345\u0323\u0301\u0344\u0f73\u200d\u00ad\ufe0fᾷ한각ᄀ退がกั้🙂\ud800\0\n"
_TEXTS = st.text(st.sampled_from(_TRICKY) | st.characters(), max_size=40) | st.text("ab\u0301é", max_size=33)


def _split(text):
    return _native.tokenise(text.encode(errors="surrogatepass"))


@settings(max_examples=300)
@given(text=_TEXTS)
def test_tokens_and_keys_are_the_native_ones(inside, text):
    work = """(text) => {
      const tokens = tokenise(text), keys = tokens.map((token) => hash(utf8(token)));
      return [tokens.map(utf8), keys, pairKeys(keys, 0n), pairKeys(keys, 97n),
        tokens.flatMap((token) => [...subwordKeys(token)])];
    }"""
    [[tokens, *found]] = inside(work, [text])
    text = json.loads(json.dumps(text))  # Two surrogates side by side arrive as one character.
    assert list(map(bytes, tokens)) == _split(text)
    words, pairs, buckets, subwords = ([int(key[:-1]) for key in keys] for keys in found)
    keys = StringColumn.from_bytes(_split(text)).keys()
    assert words == keys.tolist()
    assert [pairs, buckets] == [_native.pair_keys(keys, count).tolist() for count in (0, 97)]
    cell = StringColumn.from_bytes([text.encode(errors="surrogatepass")])
    assert set(subwords) == set(
        _native.row_features(cell, FeatureConfig(subwords=True), SUBWORDS)[1].tolist()
    )


def test_each_boundary_and_fold_of_the_unicode_table_is_read_alike(inside):
    ranges, spellings = _native.unicode_table()
    firsts = [first + step for first, _, _ in ranges for step in (-1, 0)] + [at for at, _ in spellings]
    texts = [f"i{chr(at)}\u0323a {chr(at)}" for at in firsts if 0 <= at <= 0x10FFFF]
    found = inside("(text) => tokenise(text).map(utf8)", texts)
    assert [list(map(bytes, tokens)) for tokens in found] == list(map(_split, texts))


def test_cells_are_read_as_categories_alike(inside):
    values = [
        " a b\t",
        "3.0",
        "-3.0",
        "3.00",
        "+3.0",
        ".0",
        "TRUE",
        "tRUE",
        "\xa0x",
        " ",
        None,
        True,
        3.0,
        -0.0,
    ]
    values += [0.1, 1e-7, 1e15, 1e10 + 0.5, 1e16, ["a", 1]]
    assert inside("asCategory", values) == convert.decode(convert.to_strings(values).to_categories())


_PARTS = [*"0179,.-+e %$€()'\xa0−٣５²x", "000", "234", "NA", "?", "inf"]


@settings(max_examples=200)
@given(texts=st.lists(st.lists(st.sampled_from(_PARTS), max_size=6).map("".join), max_size=10))
def test_cells_are_read_as_numbers_alike(inside, texts):
    texts = [*texts, " 39", "1,5", "1,234", "1.234", "($1,200.50)", "$1,200", "1.1%", "1 234,5", "#DIV/0!"]
    for text, found in zip(texts, inside("asNumber", texts), strict=True):
        parsed = numbers.parse([text], False)
        if parsed.unreadable[0] or parsed.ambiguous[0] or abs(parsed.values[0]) > 1e100:
            assert found["error"].startswith("RangeError"), text
        else:
            assert found == (None if np.isnan(parsed.values[0]) else parsed.values[0]), text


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
    javascript.write(modelfile.load(path), str(tmp_path / "desk.mjs"))
    awkward = awkward_model(tmp_path / "m.tally", "text")
    javascript.write(modelfile.load(tmp_path / "m.tally"), str(tmp_path / "awkward.mjs"))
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
