"""Hugging Face datasets, all made locally."""

import pytest

from tallybayes import TallyError
from tallybayes.io import sizes
from tallybayes.io.python_data import open_data
from tallybayes.io.record_batches import RecordBatchSource

from .reading import rows_of

datasets = pytest.importorskip("datasets")


@pytest.fixture
def dataset(monkeypatch):
    monkeypatch.setattr(sizes, "DATASET_ROWS", 7)
    monkeypatch.setattr(sizes, "GATHERED_ROWS", 10)
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["ham", "spam"])}
    columns = {"text": [f"row {n}" for n in range(50)], "label": [0, 1] * 25}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def shout(row):
    return {"text": row["text"].upper()}


def in_epoch_three(dataset):
    shuffled = dataset.to_iterable_dataset(5).shuffle(seed=1, buffer_size=8)
    shuffled.set_epoch(3)
    return shuffled


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d,
        lambda d: d.shuffle(seed=1),
        lambda d: d.select([40, 3, 3, 20]),
        lambda d: d.select(range(10, 45)),
        lambda d: d.filter(lambda row: row["label"] == 1),
        lambda d: d.with_format(None, columns=["text"]),
        lambda d: d.with_format(None, columns=["text"], output_all_columns=True),
        lambda d: d.shuffle(seed=1).with_transform(lambda b: {"text": [t.upper() for t in b["text"]]}),
        lambda d: d.to_iterable_dataset(),
        lambda d: d.to_iterable_dataset(5).shuffle(seed=1, buffer_size=8),
        lambda d: d.to_iterable_dataset().skip(5).take(30),
        lambda d: d.to_iterable_dataset().filter(lambda row: row["label"] == 1),
        lambda d: d.to_iterable_dataset().map(shout),
        lambda d: d.to_iterable_dataset().map(shout, features=d.features),
        in_epoch_three,
    ],
)
def test_the_rows_are_those_that_the_dataset_gives(dataset, change):
    X = change(dataset)
    source = open_data(X)
    assert isinstance(source, RecordBatchSource) and source.rereadable
    assert rows_of(source) == list(X) == rows_of(source)


@pytest.mark.parametrize("format", ["numpy", "pandas", "arrow"])
def test_an_output_format_changes_nothing_and_is_left_set(dataset, format):
    X = dataset.with_format(format)
    assert rows_of(open_data(X)) == list(dataset) and X.format["type"] == format
    assert rows_of(open_data(dataset.to_iterable_dataset().with_format(format))) == list(dataset)


def test_a_class_label_stays_an_integer_and_rows_come_in_pieces(dataset):
    first, *others = open_data(dataset).batches()
    assert first.columns["label"].to_pylist()[:2] == [0, 1] and len(others) > 2


def test_rows_without_declared_types_may_name_their_own_columns():
    X = datasets.IterableDataset.from_generator(lambda: iter([{"text": "a"}, {"text": 1, "plan": "gold"}]))
    assert rows_of(open_data(X)) == [{"text": "a", "plan": None}, {"text": 1, "plan": "gold"}]


def test_an_empty_dataset_gives_one_empty_batch(dataset):
    for X in (dataset.select([]), dataset.filter(lambda _: False), dataset.to_iterable_dataset().skip(50)):
        assert [batch.rows for batch in open_data(X).batches()] == [0]


def test_a_column_of_the_dataset_can_be_the_labels(dataset):
    X = dataset.shuffle(seed=2)
    assert rows_of(open_data(X.select_columns("text"), {"label": X["label"]})) == list(X)


def test_too_few_labels_are_refused_before_any_reading(dataset):
    with pytest.raises(TallyError, match="50 rows, but 1 values of label"):
        open_data(dataset, {"label": ["a"]})


def test_a_dict_of_splits_asks_for_one(dataset):
    streams = datasets.IterableDatasetDict(train=dataset.to_iterable_dataset())
    for X in (datasets.DatasetDict(train=dataset, test=dataset), streams):
        with pytest.raises(TallyError, match=r"choose a split, such as dataset\['train'\]"):
            open_data(X)
