import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.errors import TallyError
from tallybayes.io.files import FileSource

from ..reading import WANTED, read

# Python parses a few rows and PyArrow many, so most cases are tried both ways.
few_and_many = pytest.mark.parametrize("copies", [1, 300])


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def present(value):
    """The value without its null keys, which a column cannot tell from absent ones."""
    if isinstance(value, dict):
        return {key: present(item) for key, item in value.items() if item is not None}
    return [present(item) for item in value] if isinstance(value, list) else value


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), values), max_size=3), st.sampled_from([1, 201]))
def test_what_the_json_module_writes_is_read_back(file, rows, copies):
    rows = [row for row in rows for _ in range(copies)]
    assert present(read(file("a.jsonl", lines(rows)), [])) == present(rows)


@few_and_many
def test_values_keep_their_types(file, copies):
    row = {"id": 1234567890123456789, "code": "00123", "day": "2024-01-01", "tags": ["a"], "n": {"x": 1.5}}
    assert read(file("a.jsonl", lines([row] * copies))) == [row] * copies


def test_a_long_integer_among_fractions_is_not_rounded(file):
    assert read(file("a.jsonl", lines([{"x": 0.5}] * 300 + [{"x": 2**53 + 1}])))[-1] == {"x": 2**53 + 1}


@few_and_many
def test_a_file_as_people_save_it_reads_as_the_clean_file(file, copies):
    path = file("a.jsonl", "\ufeff" + '  {"Text": "a", " label": "b"} \r\n\r\n' * copies)
    assert read(path) == [{"text": "a", "label": "b"}] * copies


@pytest.mark.parametrize("only", [False, True])
def test_a_key_may_first_appear_in_a_later_batch(file, small_blocks, only):
    path = file("a.jsonl", lines([{"text": "a", "id": 1}] * 3000 + [{"text": "b", "label": "c"}]))
    rows = read(path, only=only)
    assert (len(rows), present(rows[-1])) == (3001, {"text": "b", "label": "c"})


def test_columns_that_are_not_wanted_may_be_left_unread(file):
    [batch] = FileSource([file("a.jsonl", lines([{"id": 1, "text": "a"}] * 300))]).batches(WANTED, only=True)
    assert (list(batch.columns), batch.unread, batch.open_ended) == (["text"], ("id",), True)


def test_an_array_of_objects_is_read(file):
    rows = [{"text": "a", "label": 1}, {"text": "é", "label": 2}]
    assert read(file("a.json", json.dumps(rows, indent=2))) == rows


@few_and_many
@pytest.mark.parametrize("line", ['{"text": "a",}', '{"text": "a"}{"text": "b"}', '"a"', '{"text": "a'])
def test_a_line_that_is_not_one_object_is_refused_with_its_row(file, copies, line):
    with pytest.raises(TallyError, match=f"row {copies + 1}: .*JSON"):
        read(file("a.jsonl", lines([{"text": "a"}] * copies) + line + "\n"))


@few_and_many
def test_half_a_surrogate_pair_is_read(file, copies):
    assert read(file("a.jsonl", '{"text": "a\\ud83d"}\n' * copies))[-1] == {"text": "a\ud83d"}
