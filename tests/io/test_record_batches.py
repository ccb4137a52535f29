"""Streams of Arrow record batches."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes import TallyError
from tallybayes.io import sizes
from tallybayes.io.python_data import open_data
from tallybayes.io.record_batches import RecordBatchSource

from .reading import rows_of

TABLE = pa.table({"Text": [f"row {n}" for n in range(50)], "n": range(50)})
ROWS = [{"text": f"row {n}", "n": n} for n in range(50)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sizes, "GATHERED_ROWS", 10)


class Reiterable:
    def __iter__(self):
        yield from TABLE.to_batches(7)


@pytest.mark.parametrize(
    ("make", "rereadable"),
    [
        (lambda: TABLE.to_batches(7), True),
        (lambda: tuple(TABLE.to_batches(7)), True),
        (lambda: [TABLE[:0], pa.concat_tables([TABLE[:3], TABLE[3:30]]), *TABLE[30:].to_batches()], True),
        (Reiterable, True),
        (lambda: (batch for batch in TABLE.to_batches(7)), False),
        (lambda: iter([TABLE[:20], TABLE[20:]]), False),
        (lambda: TABLE.to_reader(7), False),
    ],
)
@pytest.mark.parametrize("open_", [open_data, RecordBatchSource])
def test_every_kind_of_stream_gives_all_its_rows(open_, make, rereadable):
    source = open_(make())
    assert isinstance(source, RecordBatchSource) and not source.from_file
    assert rows_of(source) == ROWS
    assert source.rereadable is rereadable
    if rereadable:
        assert rows_of(source) == ROWS
    else:
        with pytest.raises(TallyError, match="used up"):
            rows_of(source)


def test_the_batches_of_a_parquet_file(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    assert rows_of(open_data(pq.ParquetFile(tmp_path / "a.parquet").iter_batches(4))) == ROWS


def test_an_iterable_that_only_seems_rereadable_is_caught():
    class Wrapper:
        batches = iter(TABLE.to_batches(7))

        def __iter__(self):
            yield from self.batches

    source = open_data(Wrapper())
    assert rows_of(source) == ROWS
    with pytest.raises(TallyError, match="50 rows at first, but 0"):
        rows_of(source)


def test_small_batches_are_gathered_and_rows_are_numbered_across_them():
    batches = list(open_data(TABLE.to_batches(3)).batches())
    assert [batch.rows for batch in batches] == [12, 12, 12, 12, 2]
    assert batches[2].where(1) == "row 25" and not batches[2].from_file


def test_gathering_stops_at_a_block_of_bytes(monkeypatch):
    monkeypatch.setattr(sizes, "BLOCK_BYTES", 2000)
    table = pa.table({"text": ["x" * 1000] * 6})
    assert [batch.rows for batch in open_data(table.to_batches(1)).batches()] == [2, 2, 2]


def test_a_large_batch_is_not_copied():
    _, large = open_data([TABLE[:1], TABLE[1:]]).batches()
    assert large.columns["n"].buffers()[1].address == TABLE["n"].chunk(0).buffers()[1].address


def test_a_stream_is_not_kept():
    def generate():
        for _ in range(40):
            yield pa.record_batch({"text": ["x" * 1000] * 1000})

    before = pa.total_allocated_bytes()
    peak = max(pa.total_allocated_bytes() for _ in open_data(generate()).batches())
    assert peak - before < 4 * 2**20


@pytest.mark.parametrize("make", [list, np.array, pa.array, iter])
def test_extra_columns_are_sliced_along_and_replace_a_namesake(make):
    source = open_data(TABLE.to_reader(7), {"n": make(list(range(100, 150)))})
    batches = list(source.batches())
    assert all(len(batch.columns["n"]) == batch.rows for batch in batches)
    assert np.concatenate([batch.columns["n"] for batch in batches]).tolist() == list(range(100, 150))


@pytest.mark.parametrize(("count", "message"), [(20, "at least 28 rows, but 20"), (51, "50 rows, but 51")])
def test_extra_columns_of_another_length_are_refused(count, message):
    with pytest.raises(TallyError, match=f"{message} values of label"):
        rows_of(open_data(TABLE.to_reader(7), {"label": ["a"] * count}))


@pytest.mark.parametrize(
    ("X", "names"), [([], ["text"]), ([TABLE[:0]] * 2, ["Text", "n"]), (TABLE[:0].to_reader(), ["Text", "n"])]
)
def test_an_empty_stream_gives_one_empty_batch(X, names):
    [batch] = RecordBatchSource(X).batches()
    assert batch.rows == 0 and batch.names == names


def test_labels_for_a_reader_that_was_read_before_say_so():
    reader = TABLE.to_reader()
    reader.read_all()
    with pytest.raises(TallyError, match=r"0 rows, but 50 values of label; .* only once"):
        next(open_data(reader, {"label": ["a"] * 50}).batches())


def test_batches_with_other_columns_are_refused():
    with pytest.raises(TallyError, match=r"batch 1 .* row 50, has the columns 'n', but the first has 'Text'"):
        rows_of(open_data([TABLE, TABLE.select(["n"])]))


def test_column_order_and_types_may_change():
    pieces = [{"text": [None], "n": [1]}, {"n": [1.5], "text": ["a"]}]
    assert rows_of(open_data(map(pa.record_batch, pieces))) == [
        {"text": None, "n": 1},
        {"text": "a", "n": 1.5},
    ]


def test_dictionaries_that_cannot_be_joined_are_passed_on_apart():
    def piece(start):
        entries = [str(start + n) for n in range(100)]
        return pa.record_batch({"text": pa.DictionaryArray.from_arrays(pa.array([99], pa.int8()), entries)})

    assert rows_of(open_data([piece(0), piece(100)])) == [{"text": "99"}, {"text": "199"}]


def test_an_item_that_is_not_a_batch_is_refused():
    with pytest.raises(TallyError, match="item 1 of the stream is of type str"):
        rows_of(open_data(iter([TABLE, "text"])))
