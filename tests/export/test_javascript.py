import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import Classifier, _native, modelfile
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes.export.js import packing
from tallybayes.io import convert, numbers
from tallybayes.kinds.interfaces import SUBWORDS, WORDS


@pytest.fixture(scope="module")
def inside(node, made, tmp_path_factory):
    with running(node, made("auto")[0], tmp_path_factory.mktemp("module")) as call:
        yield call


def test_over_255_classes_pack_small_and_answer_alike(node, tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(900, size=2 + at % 9)) for at in range(900)]
    Classifier().fit(texts[:800], [at % 300 for at in range(800)]).save(path := tmp_path / "m.tally")
    [weights] = modelfile.load(path).scorer.columns
    packed = packing.pack_family(weights, WORDS)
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
