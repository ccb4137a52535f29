"""Rows in a temporary file, to be read again whatever their source and however many they are."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom
from typing import Any

from tallybayes._util.chunks import PART_BYTES
from tallybayes.errors import TallyError
from tallybayes.features.examples import Examples
from tallybayes.kinds.values import split_evenly
from tallybayes.training.count import LabelledBatch


@contextmanager
def open_temporary_file() -> Iterator[BufferedRandom]:
    """Open a file with no name, which goes when it is closed or the process ends."""
    with explain_write_errors():
        file: Any = tempfile.TemporaryFile()  # noqa: SIM115 (Windows wraps it in another type.)
    try:
        yield file
    finally:
        with explain_write_errors():
            file.close()


@contextmanager
def explain_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TallyError(
            "these options keep the rows in a temporary file, and it cannot be written: "
            f"{error.strerror or error}; set TMPDIR to a folder with room for a few times the data"
        ) from error


class Spool:
    """Labelled rows, in the order in which they were read. Those with no weight are not kept.

    They are pickled, which is safe because no other process can open a file that has no name. On Windows it
    has one, but lies in the user's own folder.
    """

    def __init__(self, file: BufferedRandom) -> None:
        self.n_rows = 0
        self._file, self._n_parts = file, 0

    def keep(self, batch: LabelledBatch) -> LabelledBatch:
        """Write a batch's rows, and pass the batch on."""
        for rows in split_evenly(batch.examples.values, PART_BYTES):
            if not len(part := batch.examples[rows].drop_weightless()):
                continue
            with explain_write_errors():
                pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)
            self._n_parts += 1
            self.n_rows += len(part)
        return batch

    def read(self) -> Iterator[Examples]:
        """Yield the rows, a part at a time. Only one such pass may be under way."""
        with explain_write_errors():
            self._file.seek(0)
        for _ in range(self._n_parts):
            yield pickle.load(self._file)

    def drain(self) -> Iterator[Examples]:
        """Yield the rows for the last time, and then free their room on the disk."""
        yield from self.read()
        self._file.truncate(0)
