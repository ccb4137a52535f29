"""Appending columns to each kind of frame."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import TallyError
from tallybayes.io.frames import append_columns, check_frame

OWN = {"text": ["a", "b"], "n": [1, 2]}
NEW = {"predicted": ["x", "y"], "probability": [0.25, 1.0], "sure": [True, False], "all": [["x"], ["y"]]}
COLUMNS = {name: pa.chunked_array([cells[:1], cells[1:]]) for name, cells in NEW.items()}
COLUMNS["sure"] = pa.array(NEW["sure"])


def make_dataset(columns):
    return pytest.importorskip("datasets").Dataset.from_dict(columns)


KINDS = {
    "pandas": (pd.DataFrame, lambda frame: frame.to_dict("list")),
    "polars": (pl.DataFrame, lambda frame: frame.to_dict(as_series=False)),
    "table": (pa.table, pa.Table.to_pydict),
    "batch": (pa.record_batch, pa.RecordBatch.to_pydict),
    "dataset": (make_dataset, lambda frame: frame.to_dict()),
    "dict": (copy.deepcopy, dict),
    "rows": (
        lambda columns: pa.table(columns).to_pylist(),
        lambda rows: pa.Table.from_pylist(rows).to_pydict(),
    ),
}
each_kind = pytest.mark.parametrize(("make", "to_dict"), KINDS.values(), ids=KINDS)


@each_kind
def test_the_result_is_of_the_same_kind_and_the_input_is_untouched(make, to_dict):
    frame = make(OWN)
    check_frame(frame, NEW)
    result = append_columns(frame, COLUMNS)
    assert type(result) is type(frame)
    assert list(to_dict(result).items()) == [*OWN.items(), *NEW.items()]
    assert to_dict(frame) == OWN


@each_kind
def test_a_frame_may_have_no_rows(make, to_dict):
    result = append_columns(make({"text": []}), {name: cells[:0] for name, cells in COLUMNS.items()})
    assert result == [] if isinstance(result, list) else to_dict(result) == {n: [] for n in ["text", *NEW]}


@each_kind
def test_a_name_that_is_taken_asks_for_a_prefix(make, to_dict):
    frame = make({**OWN, "sure": [1, 2]})
    for refuse in (append_columns, check_frame):
        with pytest.raises(TallyError, match="already has a column 'sure'; pass prefix="):
            refuse(frame, COLUMNS)


@each_kind
def test_columns_of_another_length_are_refused(make, to_dict):
    with pytest.raises(TallyError, match="2 rows, but there are 1 values of p"):
        append_columns(make(OWN), {"p": pa.array([1])})


@pytest.mark.parametrize(
    "index", [pd.Index([7, 7], name="id"), pd.MultiIndex.from_tuples([(2, "b"), (1, "a")])]
)
def test_pandas_keeps_its_index_types_and_attrs(index):
    frame = pd.DataFrame(OWN, index).astype({"text": "category", "n": "Int8"})
    frame.attrs["from"] = "desk"
    result = append_columns(frame, COLUMNS)
    pd.testing.assert_frame_equal(result[list(OWN)], frame)
    pd.testing.assert_frame_equal(result[list(NEW)], pd.DataFrame(NEW, index))
    assert result.attrs == {"from": "desk"} and type(result["all"].iloc[0]) is list
    result.iloc[0, 1] = result.iloc[0, 3] = 9
    assert frame["n"].tolist() == [1, 2]


def test_pandas_gets_plain_values_for_dictionaries_and_integers():
    columns = {"a": pa.array(["x", "y"]).dictionary_encode(), "b": pa.array([1, 2])}
    result = append_columns(pd.DataFrame(np.eye(2)), columns)
    assert result.dtypes.tolist()[2:] == [pd.Series(["x"]).dtype, np.int64]


@pytest.mark.parametrize(
    ("series", "name"),
    [
        (pd.Series(["a", "b"], [5, 3]), "text"),
        (pd.Series(["a", "b"], name="body"), "body"),
        (pl.Series(["a", "b"]), "text"),
        (pl.Series("body", ["a", "b"]), "body"),
    ],
)
def test_a_series_becomes_the_first_column(series, name):
    result = append_columns(series, COLUMNS)
    assert list(result.columns) == [name, *NEW] and result[name].equals(series)


def test_a_shuffled_dataset_keeps_its_order_features_and_format():
    frame = make_dataset({"text": list("abc"), "label": list("xyx")}).class_encode_column("label")
    frame = frame.select([2, 0]).with_format("numpy")
    result = append_columns(frame, COLUMNS)
    assert result.to_dict() == {"text": ["c", "a"], "label": [0, 0], **NEW}
    assert result.features["label"] == frame.features["label"] and result.format["type"] == "numpy"
    assert list(frame.features) == ["text", "label"]


@pytest.mark.parametrize(
    "data", [["a"], [{"a": 1}, "b"], {"text": "a"}, "a.csv", None, np.eye(2), iter([]), pl.LazyFrame(OWN)]
)
def test_other_data_is_refused_with_the_kinds_that_work(data):
    with pytest.raises(TallyError, match=r"pandas or polars .* a list of dicts"):
        check_frame(data)


def test_a_dict_of_splits_asks_for_one():
    splits = pytest.importorskip("datasets").DatasetDict(train=make_dataset(OWN))
    with pytest.raises(TallyError, match="choose a split"):
        check_frame(splits)
