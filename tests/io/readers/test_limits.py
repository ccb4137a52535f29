import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes._util import limits
from tallybayes.errors import TallyError

from ..reading import read

SHAPES = {
    "a.csv": "text,label\nhi,a\n%s,b\n",
    "quoted.csv": 'text,label\nhi,a\n"%s\n",b\n',
    "a.jsonl": '{"text": "hi"}\n{"text": "%s"}\n',
    "a.txt": "hi\n%s\n",
}


def refused_quickly(path, message):
    start = time.process_time()
    with pytest.raises(TallyError, match=message):
        read(path)
    assert time.process_time() - start < 5
    path.unlink()


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("size", [3_000_000, limits.CELL_BYTES - 1])
def test_a_large_cell_is_read(file, name, size):
    assert len(read(file(name, SHAPES[name] % ("x" * size)))[1]["text"].strip()) == size


@pytest.mark.parametrize("name", SHAPES)
def test_a_cell_over_the_limit_is_refused_with_its_row(file, name):
    refused_quickly(file(name, SHAPES[name] % ("é" * 10_000_000)), "row 2: .*limit of 16 MiB")


def test_a_parquet_cell_over_the_limit_is_refused_with_its_row(tmp_path):
    pq.write_table(pa.table({"text": ["hi", "x" * 20_000_000]}), tmp_path / "a.parquet")
    refused_quickly(tmp_path / "a.parquet", "row 2: .*limit of 16 MiB")


@pytest.mark.parametrize("name", ["a.csv", "a.eml"])
def test_a_file_with_no_line_break_is_not_read_to_its_end(file, name):
    refused_quickly(file(name, b"x" * 70 * 2**20), "limit of 64 MiB")


def test_a_quote_never_closed_does_not_take_in_a_large_file(file):
    refused_quickly(file("a.csv", b'text,label\n"' + b"some words,a\n" * 4_000_000), "row 1: .*never closed")


def test_too_many_columns_are_refused(file):
    names = [f"c{number}" for number in range(limits.COLUMNS + 1)]
    refused_quickly(file("a.csv", ",".join(names)), "limit of 10,000 columns")
    refused_quickly(file("a.jsonl", "".join(f'{{"{name}": 1}}\n' for name in names)), "10,000 columns")


@pytest.mark.parametrize("shape", ["%s\n", "[%s]"])
def test_json_nested_too_deeply_is_refused(file, shape):
    row = '{"text": ' + "[" * 100_000 + "]" * 100_000 + "}"
    refused_quickly(file("a.json", shape % row), "limit of 100 levels")


def test_brackets_inside_a_json_string_are_not_nesting(file):
    assert read(file("a.jsonl", '{"text": "\\"' + "[{" * 500 + '"}\n')) == [{"text": '"' + "[{" * 500}]
