"""Vectors are read alike from every form that tools give them, and a bad one is named."""

import json
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.versions import IS_OLD_PYARROW

from tallybayes import Classifier
from tallybayes.errors import TallyError
from tallybayes.io import frames, sizes
from tallybayes.io.batch import Batch
from tallybayes.io.buffered import BufferedSource
from tallybayes.io.files import FileSource
from tallybayes.io.memory import MemorySource
from tallybayes.io.python_data import open_data
from tallybayes.io.vectors import find_width, read_vectors
from tallybayes.io.writers import Writer

ROWS = [[0.5, -1.25, 3.0], None, [0.125, 2.0, -8.0], [4.5, 0.0, 1.5]]
NEED_NEW_PYARROW = ("fixed", "tensor type", "polars array", "polars text", "masked")
EXPECTED = [row or [0, 0, 0] for row in ROWS]
FULL = pa.array([row or [9, 9, 9] for row in ROWS], pa.list_(pa.float32(), 3))


class Tensor:
    def __init__(self, values):
        self.values = np.array(values)
        self.shape = self.values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values


def each(convert, missing=None):
    return [missing if row is None else convert(row) for row in ROWS]


def read(cells, width=3, **options):
    matrix = read_vectors(Batch({"v": cells}, len(cells), **options), "v", width)
    assert matrix.flags.c_contiguous and matrix.dtype in (np.float32, np.float64)
    assert matrix.shape == (len(cells), width)
    return matrix


def read_source(source, width=3):
    return [row for batch in source.batches(["v"]) for row in read_vectors(batch, "v", width).tolist()]


FIXED = pa.FixedSizeListArray.from_arrays(FULL.values, 3, mask=pa.array([row is None for row in ROWS]))
COLUMNS = {
    "list": pa.array(ROWS),
    "large": pa.array(ROWS, pa.large_list(pa.float32())),
    "half": pa.array(ROWS).cast(pa.list_(pa.float16())),
    "fixed": FIXED,
    "view": pa.array(ROWS[::-1], pa.list_view(pa.float64())).take([3, 2, 1, 0]),
    "large view": pa.array(ROWS, pa.large_list_view(pa.float32())),
    "decimal": pa.array(each(lambda row: list(map(Decimal, row))), pa.list_(pa.decimal128(9, 3))),
    "tensor type": pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float32(), [3]), FIXED),
    "polars list": pl.Series(ROWS),
    "polars array": pl.Series(ROWS, dtype=pl.Array(pl.Float32, 3)),
    "polars text": pl.Series(each(str)),
    "polars category": pl.Series(each(str), dtype=pl.Categorical),
    "lists": ROWS,
    "tuples": each(tuple, ()),
    "scalars": each(lambda row: list(np.float32(row)), pd.NA),
    "arrays": pd.Series(each(np.float32, np.nan)),
    "tensors": each(Tensor),
    "masked": np.ma.masked_equal([row or [9, 9, 9] for row in ROWS], 9),
    "mixed": [np.float16(ROWS[0]), "NA", str(ROWS[2]), ROWS[3]],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_kind_of_column_is_read_whole_or_sliced(name):
    cells = MemorySource({"v": COLUMNS[name]}).batch.columns["v"]
    for start, end in (0, 4), (1, 4), (2, 4), (1, 2), (4, 4):
        assert read(cells[start:end]).tolist() == EXPECTED[start:end]
    assert find_width([cells[:2], cells[2:]], True) == find_width([cells], False) == 3


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("short_rows", [0, 200])
def test_what_is_written_reads_back(name, format, short_rows, tmp_path, monkeypatch):
    if IS_OLD_PYARROW and format == "parquet" and name in NEED_NEW_PYARROW:
        pytest.skip("this PyArrow cannot write the column to Parquet and read it back")
    monkeypatch.setattr(sizes, "SHORT_OUTPUT_ROWS", short_rows)
    batch = MemorySource({"id": list("abcd"), "v": COLUMNS[name]}).batch
    [(_, reordered)] = BufferedSource([batch, batch], "label").reorder(np.array([7, 1, 0, 6]))
    for rows, expected in (batch, EXPECTED), (reordered, [EXPECTED[row] for row in (3, 1, 0, 2)]):
        with Writer(path := tmp_path / f"out.{format}") as writer:
            writer.write(rows, {"p": np.ones(4)})
        assert read_source(FileSource([path])) == expected


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_long_arrays_are_written_with_every_digit(format, tmp_path):
    matrix = np.random.default_rng(0).normal(size=(3, 1500)).astype(np.float32)
    for cells in matrix, pd.Series(list(matrix)):
        with Writer(path := tmp_path / f"out.{format}") as writer:
            writer.write(MemorySource({"v": cells}).batch, {"p": np.ones(3)})
        assert (np.float32(read_source(FileSource([path]), 1500)) == matrix).all()


NOTATIONS = [
    "[0.5, -2.0, 0.001]",
    "[0.5,-2,1e-3]",
    "[ 5.e-01 -2.e+00\n  1.e-03]",
    "[np.float32(0.5), np.float64(-2.0), np.float32(0.001)]",
    "array([ 0.5  , -2.   ,\n  0.001], dtype=float32)",
    "tensor([ 0.5000, -2.0000, 0.0010], device='cuda:0')",
    "{0.5,-2,0.001}",
    " (+0.5, -2, .001) ",
    "0.5|-2|0.001",
    "0.5 -2\t0.001",
    "0.5,-2,1E-3",
]


def test_every_notation_is_read_alone_and_mixed(monkeypatch):
    for index, text in enumerate(NOTATIONS):
        assert read([text]).tolist() == [[0.5, -2, 0.001]]
        assert find_width([[text]], False) == 3
        assert find_width([[text]], True) == (3 if index < 6 else None)
    missing = [None, "", " ", "N/A", "nan", "[]", "{}", "[ ]", "array([], dtype=float64)"]
    for numbers in 6, 1000:
        monkeypatch.setattr(sizes, "PARSED_VECTOR_NUMBERS", numbers)
        found = read(pa.array(NOTATIONS + missing)).tolist()
        assert found == [[0.5, -2, 0.001]] * len(NOTATIONS) + [[0, 0, 0]] * len(missing)


def test_whole_numbers_and_single_numbers_count_in_a_named_column():
    for cells in pa.array([[1, 0, 3]]), [[1, 0, 3]], [np.int8([1, 0, 3])], ["[1,0,3]"], ["[1, 0, 3]"]:
        assert read(cells).tolist() == [[1, 0, 3]]
        assert (find_width([cells], True), find_width([cells], False)) == (None, 3)
    for cells in ["(0.5,)"], ["0.5"], [[0.5]], np.array([0.5]), pa.array([0.5]):
        assert read(cells, 1).tolist() == [[0.5]]
        assert (find_width([cells], True), find_width([cells], False)) == (None, 1)
    for cells in pa.nulls(2), np.full(2, np.nan), pa.array([[], None], pa.list_(pa.string())):
        assert not read(cells).any()
        assert find_width([cells], False) is None


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([0.5, 1.5], "has 2 numbers, but the column's vectors have 4"),
        ("[0.5 1.5]", "has 2 numbers"),
        ([1.0, 2.0, 3.0, np.nan], "NaN"),
        ("[1, 2, 3, nan]", "NaN"),
        ([1.0, 2.0, 3.0, -np.inf], "infinity"),
        ("1 2 3 1e999", "infinity"),
        ([1.0, None, 3.0, 4.0], "null"),
        ("{1,NULL,3,4}", "null"),
        ("1||3|4", "null"),
        (["1", "2", "3", "4"], "'1', which is not a number"),
        ([True, False, True, True], "True, which is not a number"),
        ("[1, two, 3, 4]", "'two', which is not a number"),
        ([[1.0, 2.0], [3.0, 4.0]], "nested"),
        (np.ones((1, 4)), "nested"),
        ("[[1, 2], [3, 4]]", "nested"),
        ("[[1. 2.]\n [3. 4.]]", "nested"),
        (0.5, "0.5 is not a vector"),
        ({"a": 1}, "is not a vector"),
        ("good morning", "'good morning' is not a vector"),
        ("[1, 2, 3, 4", "is not a vector"),
        (str(np.arange(2000.0)), "lost numbers.*Parquet.*tolist"),
        (repr(np.arange(2000, dtype=np.float32)), "lost numbers"),
        ("[0,1, 0,2]", "commas inside"),
        ("0,1 0,2", "commas inside"),
        ("0,05,0,25", "commas inside"),
        ("[1,234.5, 2,345.5]", "commas inside"),
    ],
)
def test_a_bad_cell_is_named_with_its_cause(cell, cause):
    columns = [[None, None, cell]]
    if not isinstance(cell, np.ndarray):
        columns.append(pa.array(columns[0]))
    for cells in [*columns, ["1 2 3 4", [1, 2, 3, 4], cell]]:
        with pytest.raises(TallyError, match=f"f.csv, row 13, column 'v': .*{cause}"):
            read(cells, 4, origin="f.csv", first_row=10, from_file=True)


def test_a_decimal_comma_and_a_square_tensor_do_not_pass_for_vectors():
    with pytest.raises(TallyError, match="commas inside"):
        read(["1,5"], 2, decimal_comma=True)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2)))
    assert find_width([tensors], False) is None
    with pytest.raises(TallyError, match="nested"):
        read(tensors, 4)


def test_inference_needs_four_in_five_and_declines_other_columns():
    for wrap in list, pa.array:
        assert find_width([wrap(["oops", *["NA"] * 500, *["[0.5, 1]"] * 4])], True) == 2
        assert find_width([wrap(["oops", *["[0.5, 1]"] * 3])], True) is None
        assert find_width([wrap([[0.5, 1.0], [0.5, 1.0, 2.0]])], True) is None
        assert find_width([wrap([[0.5, None]])], True) == 2
        for cell in "[urgent] call", "[1]", 0.5, True, ["a", "b"], [True, False], [[0.5, 1.5]], {"a": 0.5}:
            assert find_width([wrap([cell] * 30)], True) is None
    assert find_width([[str(np.arange(2000.0))]], True)  # Reading it then says that numbers were lost.
    assert find_width([], True) is None


@pytest.mark.skipif(IS_OLD_PYARROW, reason="this PyArrow cannot read a missing list of a fixed size")
def test_files_of_other_tools_are_read(tmp_path):
    table = pa.table({"id": list("abcd"), "v": pa.array(ROWS, pa.list_(pa.float32()))})
    pq.write_table(table, tmp_path / "arrow.parquet")
    table.to_pandas().to_csv(tmp_path / "arrays.csv")
    table.to_pandas().to_json(tmp_path / "pandas.jsonl", orient="records", lines=True)
    pd.DataFrame(table.to_pydict()).to_csv(tmp_path / "lists.csv")
    pl.from_arrow(table).write_ndjson(tmp_path / "polars.jsonl")
    pl.from_arrow(table).cast({"v": pl.Array(pl.Float32, 3)}).write_parquet(tmp_path / "polars.parquet")
    for name in "duck.csv", "duck.jsonl", "duck.parquet":
        duckdb.from_arrow(table).query("t", f"copy t to '{tmp_path / name}'")
    paths = list(tmp_path.iterdir())
    assert len(paths) == 9
    for path in paths:
        assert read_source(FileSource([path])) == EXPECTED, path
        assert find_width([batch.columns["v"] for batch in FileSource([path]).batches(["v"])], True) == 3


@pytest.mark.skipif(IS_OLD_PYARROW, reason="datasets may need a later PyArrow for this")
def test_a_hugging_face_sequence_is_read():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"v": datasets.Sequence(datasets.Value("float32"), length=3)})
    assert read_source(open_data(datasets.Dataset.from_dict({"v": ROWS}, features))) == EXPECTED


def test_long_vectors_stream_as_typed_lists_in_small_batches(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(500, 1024))
    (tmp_path / "v.jsonl").write_text("".join(json.dumps({"v": row}) + "\n" for row in matrix.tolist()))
    pq.write_table(pa.table({"v": matrix.tolist()}), tmp_path / "v.parquet")
    for path in tmp_path.iterdir():
        parts = [batch.columns["v"] for batch in FileSource([path]).batches(["v"])]
        assert all(part.nbytes < 1.1 * sizes.BLOCK_BYTES for part in parts[:-1]) and len(parts) > 1
        assert read_source(FileSource([path]), 1024) == matrix.tolist()


def test_a_matrix_in_a_dict_is_one_column_over_the_same_memory():
    matrix = np.arange(12, dtype=np.float32).reshape(4, 3)
    assert np.shares_memory(read_vectors(MemorySource({"v": matrix}).batch, "v", 3), matrix)
    for cells in np.asfortranarray(matrix), matrix.astype(">f8"), matrix.astype(int), Tensor(matrix):
        assert read_source(MemorySource({"v": cells})) == matrix.tolist()
    structured = np.zeros(4, [("id", "i1"), ("v", "f4", 3)])
    structured["v"] = matrix
    assert read_source(MemorySource(structured)) == matrix.tolist()
    assert MemorySource({"v": matrix[:, :1]}).batch.columns["v"].shape == (4,)
    assert MemorySource(matrix).batch.names == ["x0", "x1", "x2"]
    for cells in matrix, Tensor(matrix):
        assert frames.append_columns({"v": cells}, {"p": pa.array([1, 2, 3, 4])})["v"] is cells


def test_a_matrix_of_labels_or_weights_is_refused():
    texts, matrix = ["a", "b"], np.eye(2, dtype=int)
    for arguments in (
        (texts, matrix),
        (texts, texts, matrix),
        ({"text": texts, "label": matrix},),
        ({"text": texts, "topic": matrix}, "topic"),
    ):
        with pytest.raises(TallyError, match="must be one column"):
            Classifier().fit(*arguments[:2], **({"sample_weight": matrix} if len(arguments) > 2 else {}))


def test_arrow_is_imported_only_when_needed_and_pandas_never():
    code = """if True:
        import sys
        from tallybayes.io.batch import Batch
        from tallybayes.io.vectors import find_width, read_vectors
        find_width([["[0.5, 1]"]], True), read_vectors(Batch({"v": [[0.5, 1]]}, 1), "v", 2)
        assert "pyarrow" not in sys.modules
        read_vectors(Batch({"v": ["[0.5, 1]", "NA", "1|2", "1 2"]}, 4), "v", 2)
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
