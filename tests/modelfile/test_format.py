"""Files are as docs/format.md says."""

import re
import struct
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import naive
import numpy as np
import pytest
from modelfile import documented, kinds

from tallybayes import Classifier

PAGE = (Path(__file__).parents[2] / "docs" / "format.md").read_text()
ROWS = kinds.rows()


def counted(features_of, column, slots, weights):
    """key → {slot: (rows, occurrences)}"""
    found = defaultdict(lambda: defaultdict(lambda: (0, 0)))
    for cell, own, weight in zip(ROWS[column], slots, weights, strict=True):
        for key, times in Counter(features_of(cell)).items():
            for slot in own:
                rows, occurrences = found[key][slot]
                found[key][slot] = rows + weight, occurrences + weight * times
    return found


@pytest.mark.parametrize("kind", ["mixed", "multilabel"])
def test_the_counts_are_those_of_the_rows(kind):
    header, arrays = documented.opened(kinds.file(kind))
    index, (plan, seats, text) = header["classes"].index, header["counts"]
    if kind == "mixed":
        members = [[index(label)] for label in ROWS["name"]], ROWS["share"]
    else:
        members = [[*map(index, labels), 2] for labels in ROWS["several"]], [1] * len(ROWS["text"])

    for family in ("words", "pairs", "subwords"):
        expected = counted(
            lambda cell, f=family: [key for _, key in naive.features(cell, [f])], "text", *members
        )
        found = documented.table(arrays, text[family])
        assert list(found) == sorted(expected)
        for key, (_, cells) in found.items():
            assert {slot: cell[1] for slot, cell in cells.items()} == {
                s: c[1] for s, c in expected[key].items()
            }
            assert family == "subwords" or cells == expected[key]
    words = documented.table(arrays, text["words"])
    assert all(naive.key(spelling.decode()) == key for key, (spelling, _) in words.items())
    tokens = {struct.pack("<Q", key) for key in [*words, 0x2545F4914F6CDD1D]}
    assert {spelling for spelling, _ in documented.table(arrays, text["pairs"]).values()} <= tokens

    values = counted(lambda cell: [cell.encode()] if cell else [], "plan", *members)
    assert dict(documented.table(arrays, plan["words"]).values()) == values
    numbers = counted(lambda x: [] if x is None else [struct.pack("<d", x)], "seats", *members)
    assert dict(documented.table(arrays, seats["histogram"]).values()) == numbers
    for power, name in ((1, "sums"), (2, "squares")):
        for slot, total in enumerate(seats[name]):
            rows = zip(ROWS["seats"], *members, strict=True)
            assert documented.exact_sum(*total) == sum(
                w * x**power for x, own, w in rows if x and slot in own
            )


def test_refined_weights_are_a_row_for_each_key():
    header, arrays = documented.opened(kinds.file("refined"))
    refinement, (plan, seats, text) = kinds.model("refined").refinement, header["refinement"]["columns"]
    for (keys, weights), stored in zip(
        plan + text, refinement.columns[0] + refinement.columns[2], strict=True
    ):
        assert np.array_equal(documented.array(arrays, keys, "<u8"), stored.keys)
        assert np.array_equal(documented.array(arrays, weights, "<f4").reshape(-1, 3), stored.weights)
    assert np.array_equal(documented.array(arrays, seats, "<f4").reshape(-1, 3), refinement.columns[1])
    assert np.array_equal(documented.array(arrays, header["refinement"]["bias"], "<f4"), refinement.bias)


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_a_shrunk_file_alone_gives_the_scores(kind):
    header, arrays = documented.opened(kinds.file(f"shrunk {kind}"))
    block = zlib.decompressobj(-15).decompress(documented.array(arrays, header["shrunk"]["block"], "u1"))
    reader, asked = documented.Shrunk(header, block), kinds.rows(30, seed=1)
    asked["text"][0] = "refunds crashing unheard-of"
    scores = np.array([reader.scores({name: cells[at] for name, cells in asked.items()}) for at in range(30)])
    odds = np.exp(
        (scores - (0 if header["schema"]["multilabel"] else scores.max(1)[:, None]))
        * header["shrunk"]["sharpness"]
    )
    expected = odds / (1 + odds if header["schema"]["multilabel"] else odds.sum(axis=1)[:, None])
    found = kinds.classifier(kinds.model(f"shrunk {kind}")).predict_proba(asked)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_page_names_every_entry_of_the_header():
    def names(value):
        if isinstance(value, dict):
            yield from value
        for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from names(part)

    found = {name for kind in kinds.KINDS for name in names(documented.opened(kinds.file(kind))[0])}
    assert found <= set(re.findall(r"`(\w+)`", PAGE))


def test_the_keys_on_the_page_are_those_in_a_file():
    header, arrays = documented.opened(kinds.data(Classifier().fit(["cat", "cat"], ["a", "b"])._model))
    keys = {key for places in header["counts"][0].values() for key in documented.table(arrays, places)}
    shown = re.findall(r"^\| .*`.*\| `0x(\w{16})` \|$", PAGE, re.MULTILINE)
    assert len(shown) == 3 and {int(key, 16) for key in shown} <= keys
