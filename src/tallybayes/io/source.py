"""`Source`: the protocol for anything that rows are read from."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from tallybayes.io.batch import Batch

DEFAULT_LABEL = "label"
"""The name of the column of labels, unless the user gives another."""
DEFAULT_ENCODING = "utf-8"


class Source(Protocol):
    """Files, Python data or a stream, offered as batches of rows."""

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """Yield the rows in order. There is always at least one batch, which may be empty.

        A column in `wanted` comes under that name, whatever its case in the source. With `only`, the
        other columns may be left unread, and then a `Writer` cannot copy the batches.
        """

    @property
    def rereadable(self) -> bool:
        """False if `batches` works only once, as for a pipe or a generator."""

    @property
    def from_file(self) -> bool:
        """True if the rows come from files or pipes, and False if a Python caller passed them."""
