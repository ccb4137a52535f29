"""`open_data`: choosing the source for whatever a Python caller passes as X, other than a path."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from tallybayes.errors import notice
from tallybayes.io.foreign import is_instance, refuse_dataset_dict
from tallybayes.io.huggingface import is_dataset
from tallybayes.io.memory import MemorySource, is_plain_iterable, put_back

if TYPE_CHECKING:
    from tallybayes.io.record_batches import RecordBatchSource


def open_data(X: Any, extra_columns: Mapping[str, Any] | None = None) -> "MemorySource | RecordBatchSource":
    """Return a source that streams X if it is record batches or a dataset, and else one that holds it.

    `extra_columns` are whole columns that are passed apart from X, such as the labels, by name.
    """
    if isinstance(X, list | tuple):
        if X and not isinstance(X[0], str | dict) and _is_record_batch(X[0]):
            return _stream(X, extra_columns)
        return MemorySource(X, extra_columns)
    refuse_dataset_dict(X)
    if is_dataset(X) or is_instance(X, "pyarrow", "RecordBatchReader"):
        return _stream(X, extra_columns)
    if not is_plain_iterable(X):
        return MemorySource(X, extra_columns)
    # Only the first item tells batches from rows. X may not give it twice, so it is put back in front.
    rest = iter(X)
    first = list(islice(rest, 1))
    if first and _is_record_batch(first[0]):
        return _stream(X, extra_columns, put_back(first, rest))
    if not first and rest is X and not extra_columns:
        notice("the iterator gave no rows; if it was read before, it is used up, so make a new one")
    return MemorySource([*first, *rest], extra_columns)


def _is_record_batch(item: object) -> bool:
    return is_instance(item, "pyarrow", "RecordBatch", "Table")


def _stream(
    X: Any, extra_columns: Mapping[str, Any] | None, started: Iterator[object] | None = None
) -> "RecordBatchSource":
    from tallybayes.io.record_batches import RecordBatchSource  # This imports PyArrow.

    return RecordBatchSource(X, extra_columns, started=started)
