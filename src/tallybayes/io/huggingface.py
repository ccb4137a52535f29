"""Reading a Hugging Face `Dataset` or `IterableDataset` in pieces, without importing `datasets`."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from tallybayes.io import memory, sizes
from tallybayes.io.batch import Batch
from tallybayes.io.foreign import is_instance

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset, IterableDataset


def is_dataset(X: object) -> bool:
    """Whether X is a `Dataset` or an `IterableDataset`."""
    return is_instance(X, "datasets", "Dataset", "IterableDataset")


def is_stored_as_arrow(dataset: "Dataset | IterableDataset") -> bool:
    """Whether Arrow can give the same rows that Python would see.

    It cannot if a transform makes the rows on access, or if the types are not declared: `datasets` would
    then take the columns from the first row of each piece, and drop the others.
    """
    if is_instance(dataset, "datasets", "Dataset"):
        return bool(dataset.format["type"] != "custom")
    return dataset.features is not None


def read_tables(dataset: "Dataset | IterableDataset") -> Iterator["pa.Table"]:
    """Yield the rows as Arrow tables, after any `select`, `filter` or `shuffle`."""
    if is_instance(dataset, "datasets", "IterableDataset"):
        yield from _reformat(dataset, "arrow").iter(sizes.DATASET_ROWS)
        return
    shown = dataset.format["columns"]
    if not dataset.format["output_all_columns"] and shown != dataset.column_names:
        dataset = dataset.select_columns(shown)
    view = dataset.with_format("arrow")
    yield from view.iter(sizes.DATASET_ROWS) if len(view) else [view[:0]]


def read_python(dataset: "Dataset | IterableDataset") -> Iterator[Batch]:
    """Yield the rows as batches of Python values, for a dataset that `is_stored_as_arrow` rejects."""
    if is_instance(dataset, "datasets", "Dataset"):
        for columns in dataset.iter(sizes.DATASET_ROWS):
            yield memory.batch_from_columns(columns.items())
        return
    rows = iter(_reformat(dataset, None))
    while piece := list(islice(rows, sizes.DATASET_ROWS)):
        yield memory.batch_from_rows(piece)


def _reformat(dataset: "IterableDataset", format: str | None) -> "IterableDataset":
    view = dataset.with_format(format)
    view.set_epoch(dataset.epoch)  # The epoch seeds the shuffle, and `with_format` resets it.
    return view
