"""Files are as docs/internals/format.md says."""

import re
import struct
from collections import Counter, defaultdict
from pathlib import Path

import naive
import pytest
from support import documented, sample_models
from support.public import saved_bytes

from tallybayes import Classifier

PAGE = (Path(__file__).parents[2] / "docs" / "internals" / "format.md").read_text()
ROWS = sample_models.rows()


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
    header, arrays = documented.opened(saved_bytes(sample_models.trained(kind)))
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


def test_the_keys_on_the_page_are_those_in_a_file():
    header, arrays = documented.opened(saved_bytes(Classifier().fit(["cat", "cat"], ["a", "b"])))
    keys = {key for places in header["counts"][0].values() for key in documented.table(arrays, places)}
    shown = re.findall(r"^\| .*`.*\| `0x(\w{16})` \|$", PAGE, re.MULTILINE)
    assert len(shown) == 3 and {int(key, 16) for key in shown} <= keys
