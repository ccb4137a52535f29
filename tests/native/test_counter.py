from collections import Counter

import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn

# Saved models hold these keys, so a change to any needs a new tokeniser version.
GOLDEN = {
    "a": 0x9EFEE448343C0410,
    "the": 0x9560FCFD12602552,
    "exactly_16_bytes": 0x82FCA6C699E2E36B,
    "seventeen_bytes_x": 0x296B886295C50051,
    "猫": 0x8B665B5184C6247E,
    "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": 0x8AC57A21E83079A3,
}
GOLDEN_PAIR, GOLDEN_BUCKET = 0xDC7E112B89E43AA2, 0xB9697722BDEB1749
FAMILIES = ("words", "pairs", "subwords")

words = st.sampled_from(["a", "ab", "banana", "aaaaaa", "Été", "猫", "!", "x" * 30, "y" * 31, "ж" * 30])
texts = st.lists(words | st.text("abé", min_size=1, max_size=5), max_size=8).map(" ".join)
rows = st.lists(st.tuples(texts, st.integers(0, 3), st.sampled_from([1, 1, 0, 0.25, 3, 2**40])), max_size=12)


def test_keys_never_change():
    assert StringColumn.from_strings(list(GOLDEN)).keys().tolist() == list(GOLDEN.values())
    keys = StringColumn.from_strings(["a", "the"]).keys()
    assert _native.pair_keys(keys, 0)[1] == GOLDEN_PAIR
    assert _native.pair_keys(keys, 1000)[1] == GOLDEN_BUCKET


@given(st.lists(st.text(max_size=40)))
def test_keys_follow_the_formula(spellings):
    assert StringColumn.from_strings(spellings).keys().tolist() == list(map(naive.key, spellings))


def presences(text, family, buckets):
    """A row holds a word or a pair once, and a subword once for each distinct word that has it."""
    if family == "subwords":
        return Counter(naive.key(piece) for word in set(naive.tokens(text)) for piece in naive.subwords(word))
    return Counter({key for _, key in naive.features(text, [family], buckets)})


@given(texts, st.sampled_from([0, 1, 7]))
def test_a_text_has_the_naive_features(text, buckets):
    for index, family in enumerate(FAMILIES):
        _, keys, occurrences, present = _native.row_features(
            StringColumn.from_strings([text]), FeatureConfig(False, True, True, buckets), index
        )
        expected = Counter(key for _, key in naive.features(text, [family], buckets))
        assert dict(zip(keys.tolist(), occurrences, strict=True)) == expected
        assert dict(zip(keys.tolist(), present, strict=True)) == presences(text, family, buckets)


def cells(table, rows):
    keys = table.arrays()[0]
    counts = table.lookup(keys, rows=rows)[1]
    assert counts.any(axis=1).all(), "a feature with no counts is kept"
    return {(int(keys[at]), slot): counts[at, slot] for at, slot in zip(*np.nonzero(counts), strict=True)}


@given(rows, st.sampled_from([0, 7]))
def test_tables_hold_the_naive_counts(rows, buckets):
    slots, weights = (np.array([row[at] for row in rows], kind) for at, kind in ((1, np.int64), (2, float)))
    column, reading = (
        StringColumn.from_strings([row[0] for row in rows]),
        FeatureConfig(False, True, True, buckets),
    )
    tables = _native.count(column, reading, np.arange(len(rows)), slots, weights, 4)
    for family, table in zip(FAMILIES, [*tables, _native.count_subwords(tables[0])], strict=True):
        occurrences, present = Counter(), Counter()
        for text, slot, weight in rows:
            for _, key in naive.features(text, [family], buckets):
                occurrences[key, slot] += weight
            for key, times in presences(text, family, buckets).items():
                present[key, slot] += weight * times
        assert cells(table, rows=False) == +occurrences
        assert cells(table, rows=True) == +present


def test_a_table_that_grows_many_times_keeps_every_count_and_spelling():
    random = np.random.default_rng(0)
    drawn, slots = random.zipf(1.1, (3000, 30)) % 10**6, random.integers(0, 300, 3000)
    column = StringColumn.from_strings([" ".join(f"w{n}" for n in row) for row in drawn])
    [table] = _native.count(column, FeatureConfig(), np.arange(3000), slots, np.ones(3000), 300)
    spellings = table.spellings(table.arrays()[0]).to_bytes()
    found = {(spellings[at], slot): count for at, slot, count in zip(*table.entries(), strict=True)}
    assert found == Counter(
        (b"w%d" % n, slot) for row, slot in zip(drawn, slots, strict=True) for n in set(row)
    )


def test_the_tables_of_parts_add_up_to_the_table_of_the_whole():
    random = np.random.default_rng(0)
    drawn, slots = random.zipf(1.1, (2000, 10)) % 10**6, random.integers(0, 70, 2000)
    column = StringColumn.from_strings([" ".join(f"w{n}" for n in row) for row in drawn])
    weights, reading = random.choice([1, 1, 1, 0.25, 200], 2000), FeatureConfig(pairs=True)

    def count(rows):
        return _native.count(column, reading, rows, slots[rows], weights, 70)

    parts = map(count, np.split(np.arange(2000), [0, 1, 700, 1500]))
    for whole, tables in zip(count(np.arange(2000)), zip(*parts, strict=True), strict=True):
        total = _native.add_up(tables)
        assert [array.tobytes() for array in total.arrays()] == [array.tobytes() for array in whole.arrays()]
        assert all(total.totals(rows).tolist() == whole.totals(rows).tolist() for rows in (False, True))
