"""`Writer`: writing the input's rows, with columns added, to a file or to standard output."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import BinaryIO, Self

from tallybayes._util import atomic
from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io import detect
from tallybayes.io.batch import Batch
from tallybayes.io.compression import split_extensions, write_compressed
from tallybayes.io.writers import formats
from tallybayes.io.writers.output_columns import OutputColumn, round_floats

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "lines", "mbox")


class Writer:
    """Writes batches to `path`, or to standard output if that is None or `-`.

    A file is replaced only once everything is written. The format is the one given, or else that of the
    extension, or else that of the input if it is TSV or JSON Lines, or else CSV. On a terminal, control
    characters are escaped and the added floats are rounded.

        with Writer("out.csv") as writer:
            writer.write(batch, {"probability": probabilities})
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, format: str | None = None) -> None:
        self._path = None if path is None or path == "-" else os.fspath(path)
        self._format = format or detect.format_from_extension(self._path or "")
        if self._format is not None and self._format not in OUTPUT_FORMATS:
            raise TallyError(
                f"cannot write {self._path or 'the output'} as {self._format}; "
                f"the extension or --output-format must be one of {', '.join(OUTPUT_FORMATS)}"
            )
        self._codec = split_extensions(self._path or "")[1]
        if self._format == "parquet" and self._codec:
            raise TallyError(f"Parquet is compressed already; end the name of {self._path} with .parquet")
        if self._path is not None and os.path.isdir(self._path):
            raise TallyError(f"cannot write {self._path}: it is a folder; name a file")
        self._encoder: formats.Encoder | None = None
        self._first_empty: tuple[Batch, Mapping[str, OutputColumn]] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._file = stack.enter_context(
                atomic.replace_file(self._path) if self._path else _open_stdout()
            )
            self._terminal = self._file.isatty()
            if self._format == "parquet" and self._terminal:
                raise TallyError("Parquet cannot be shown on a terminal; name a file with -o")
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None:
            self._stack.__exit__(kind, error, trace)
            return
        with self._stack:
            if self._encoder is None and self._first_empty is not None:
                self._write(*self._first_empty, None)

    def write(self, batch: Batch, added: Mapping[str, OutputColumn], keep: Flags | None = None) -> None:
        """Write each row's own fields and then the `added` ones. `keep` selects which rows to write."""
        if batch.rows:
            self._write(batch, added, keep)
        elif self._first_empty is None:  # It will supply the header if no batch has any rows.
            self._first_empty = batch, added

    def _write(self, batch: Batch, added: Mapping[str, OutputColumn], keep: Flags | None) -> None:
        if self._encoder is None:
            default = batch.format if batch.format in ("tsv", "jsonl") else "csv"
            self._encoder = self._make_encoder(self._format or default)
        if isinstance(self._encoder, formats.ParquetEncoder):
            self._encoder.write(batch, added, keep)
            return
        if self._terminal:
            added = {name: round_floats(column) for name, column in added.items()}
        for data in self._encoder.encode(batch, added, keep):
            write_compressed(self._file, data, self._codec)
        self._file.flush()

    def _make_encoder(self, format: str) -> formats.Encoder:
        if format == "parquet":
            parquet = formats.ParquetEncoder(self._file)
            self._stack.callback(parquet.close)
            return parquet
        if format == "jsonl":
            return formats.JsonLinesEncoder(self._terminal)
        if format in ("lines", "mbox"):
            return formats.VerbatimEncoder(format, self._terminal)
        return formats.CsvEncoder("\t" if format == "tsv" else ",", self._terminal)


@contextmanager
def _open_stdout() -> Iterator[BinaryIO]:
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TallyError(f"cannot write to standard output: {error.strerror or error}") from error
