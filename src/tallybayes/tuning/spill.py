"""Rows in temporary files, so that they can be read again whatever their source and however many they are."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Ints, Keys
from tallybayes.errors import TallyError
from tallybayes.features.rows import Examples, Labels, Values, even_parts
from tallybayes.features.schema import Label

_PART_BYTES = 4 * 2**20
_STRIPE_WORDS = 2**13
_BLOCK_STRIPES = 512


@contextmanager
def scratch() -> Iterator[IO[bytes]]:
    """A file with no name, which goes when it is closed or the process ends."""
    with _reported():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with _reported():
            file.close()


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TallyError(
            f"refining keeps the rows in a temporary file, and cannot write it: {error.strerror or error}; "
            "set TMPDIR to a folder with room for a few times the data"
        ) from error


class Spool:
    """Labelled rows, as they were read. Those with no weight are not kept."""

    def __init__(self, file: IO[bytes]) -> None:
        self.rows = 0
        self._file, self._parts, self._columns = file, 0, 0
        self._codes: dict[Label, int] = {}

    def add(self, examples: Examples) -> None:
        known = self._codes
        codes = np.array([known.setdefault(label, len(known)) for label in examples.labels.classes], np.int64)
        self._columns = len(examples.values)
        for start, stop in even_parts(examples.values, _PART_BYTES):
            part = examples.part(start, stop)
            kept, labels = np.flatnonzero(part.weights), part.labels
            labelled = part.weights[labels.rows] > 0
            self._save(
                part.weights[kept],
                np.searchsorted(kept, labels.rows[labelled]),
                codes[labels.codes[labelled]],
            )
            for cells in (column[kept] for column in part.values):
                if isinstance(cells, StringColumn):
                    self._save(cells.sizes(), np.frombuffer(b"".join(cells.to_bytes()), np.uint8))
                else:
                    self._save(cells)
            self._parts += 1
            self.rows += len(kept)

    def drained(self, classes: tuple[Label, ...]) -> Iterator[Examples]:
        """The rows in order, a few at a time. They can be read once."""
        index = {label: code for code, label in enumerate(classes)}
        codes = np.array([index.get(label, -1) for label in self._codes], np.int64)
        with _reported():
            self._file.seek(0)
        for _ in range(self._parts):
            weights, rows, labels = self._load(), self._load(), self._load()
            values = [self._column() for _ in range(self._columns)]
            yield Examples(values, Labels(classes, rows, codes[labels]), weights)
        self._file.truncate(0)

    def _column(self) -> Values:
        first = self._load()
        if first.dtype == np.float64:
            return first
        ends = np.cumsum(first)
        return StringColumn.from_spans(ends - first, ends, self._load())

    def _save(self, *arrays: Any) -> None:
        with _reported():
            for array in arrays:
                self._file.write(f"{array.dtype.char}{array.nbytes:15d}".encode())
                self._file.write(array.data)

    def _load(self) -> Any:
        head = self._file.read(16).decode()
        return np.frombuffer(self._file.read(int(head[1:])), head[0])


class Deck:
    """Records of 32-bit words, to be visited in shuffled order and changed in place.

    The file is cut into stripes. A block of stripes from all over it is in memory at a time, and its
    records are shuffled, so rows that came sorted by label are well mixed.
    """

    def __init__(self, file: IO[bytes], parts: Iterable[tuple[Any, Ints]]) -> None:
        """Each part is some records end to end, and their sizes."""
        self._file = file
        sizes = [np.zeros(1, np.int64)]
        for words, lengths in parts:
            with _reported():
                file.write(words.data)
            sizes.append(lengths)
        self._starts = np.cumsum(np.concatenate(sizes))
        cuts = np.searchsorted(self._starts, np.arange(0, self._starts[-1], _STRIPE_WORDS))
        self._stripes = np.unique(np.append(cuts, len(self._starts) - 1))

    def visit(self, work: Callable[[Any, Ints, Ints], None], seed: int) -> None:
        """Call `work(words, starts, rows)` on each block: the record of `rows[i]` is at `starts[i]`."""
        stripes = np.argsort(_scrambled(np.arange(len(self._stripes) - 1), seed))
        for block in np.array_split(stripes, -(-len(stripes) // _BLOCK_STRIPES)):
            firsts, lasts = self._stripes[np.sort(block)], self._stripes[np.sort(block) + 1]
            rows = np.concatenate([np.arange(*ends) for ends in zip(firsts, lasts, strict=True)])
            sizes = self._starts[rows + 1] - self._starts[rows]
            words, places = np.empty(sizes.sum(), np.uint32), self._starts[firsts]
            pieces = np.split(words, np.cumsum(self._starts[lasts] - places)[:-1])
            self._move(self._file.readinto, places, pieces)  # type: ignore[attr-defined]
            order = np.argsort(_scrambled(rows, seed))
            work(words, (np.cumsum(sizes) - sizes)[order], rows[order])
            self._move(self._file.write, places, pieces)

    def _move(self, transfer: Callable[[Any], int], places: Ints, pieces: list[Any]) -> None:
        with _reported():
            for place, piece in zip(places.tolist(), pieces, strict=True):
                self._file.seek(4 * place)
                transfer(piece.data)


def _scrambled(numbers: Ints, seed: int) -> Keys:
    """A different key for each number. Not NumPy's generators, whose streams may change between versions."""
    keys = numbers.astype(np.uint64) + np.uint64(seed << 40)
    for _ in range(3):
        keys *= np.uint64(0xD6E8FEB86659FD93)
        keys ^= keys >> np.uint64(32)
    return keys
