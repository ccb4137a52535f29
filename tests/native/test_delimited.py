import csv
import io
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import _native
from tallybayes._native import StringColumn

# Cells are searched 16 bytes at a time, so some must be longer than that.
pieces = st.sampled_from(["a", "x" * 7, "y" * 15, "猫", "\0", " ", ",", ",", '"', '""', "\n", "\r", "\r\n"])
texts = st.lists(pieces, max_size=12).map("".join)


@given(texts, st.integers(1, 3))
def test_records_are_split_as_the_csv_module_splits_them(text, width):
    data = text.encode() + b"\n"
    records = data[: _native.valid_csv_prefix(data, 0, ",")]
    rows = [row for row in csv.reader(io.StringIO(records.decode(), newline="")) if row]
    columns = [
        [cells[start:end].tobytes().decode() for start, end in pairwise(offsets)]
        for cells, offsets in _native.split_csv(np.frombuffer(records, np.uint8), ",", width)
    ]
    is_table = all(len(row) == width for row in rows)
    assert columns == ([[row[index] for row in rows] for index in range(width)] if is_table else [])


@given(st.lists(st.tuples(texts, texts), max_size=4))
def test_cells_are_quoted_as_the_csv_module_quotes_them(rows):
    def write(row):
        csv.writer(line := io.StringIO()).writerow(row)
        return line.getvalue().removesuffix("\r\n") + "\n"

    columns = [StringColumn.from_strings([row[index] for row in rows]) for index in range(2)]
    assert _native.join_csv(columns, ",").tobytes().decode() == "".join(map(write, rows))


@given(texts, st.integers(0, 300))
def test_lines_are_counted(text, times):
    assert _native.count_lines(text.encode() * times) == text.count("\n") * times
