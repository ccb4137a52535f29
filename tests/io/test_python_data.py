"""Choosing between holding and streaming a Python caller's data."""

import subprocess
import sys
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import TallyError
from tallybayes.io import convert
from tallybayes.io.memory import MemorySource
from tallybayes.io.python_data import open_data

COLUMNS = {"text": ["a", "b"], "n": [1, 2]}


def contents(source):
    [batch] = source.batches()
    texts = {name: convert.decode(convert.to_strings(cells)) for name, cells in batch.columns.items()}
    return texts, batch.rows, batch.named, batch.open_ended


@pytest.mark.parametrize(
    "make",
    [
        lambda: ["a", "b"],
        lambda: [None, "b"],
        lambda: (("a", 1), ("b", 2)),
        lambda: deque("ab"),
        lambda: range(2),
        lambda: (text for text in "ab"),
        lambda: iter([None, "b"]),
        lambda: ({"text": text} for text in "ab"),
        lambda: COLUMNS,
        lambda: np.eye(2),
        lambda: pd.DataFrame(COLUMNS),
        lambda: pd.Series(["a", "b"]),
        lambda: pl.DataFrame(COLUMNS),
        lambda: pl.Series(["a", "b"]),
        lambda: pa.table(COLUMNS),
        lambda: pa.record_batch(COLUMNS),
        lambda: pa.chunked_array([["a"], ["b"]]),
    ],
)
def test_rows_and_tables_are_kept_whole(make):
    source = open_data(make(), {"label": ["x", "y"]})
    assert isinstance(source, MemorySource)
    assert contents(source) == contents(MemorySource(make(), {"label": ["x", "y"]}))


def test_an_empty_generator_has_no_rows():
    assert open_data(iter([])).batch.rows == 0


@pytest.mark.parametrize("X", [None, 3, {"a", "b"}, b"ab", pl.LazyFrame(COLUMNS)])
def test_what_is_not_data_is_refused(X):
    with pytest.raises(TallyError):
        open_data(X)


def test_texts_import_no_other_library():
    script = """
import sys
from tallybayes.io.python_data import open_data
for X in (["a"], iter(["a"]), [{"text": "a"}]):
    list(open_data(X).batches())
assert not {"pyarrow", "pandas", "datasets"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
