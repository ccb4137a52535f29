"""`Writer`: writing the input's rows, with columns added, to a file or to standard output."""

from __future__ import annotations

import codecs
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from types import TracebackType
from typing import BinaryIO, Self, TypeAlias

from tallybayes._util import atomic
from tallybayes._util.pipes import is_closed_output
from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError, quote
from tallybayes.io import detect, sizes
from tallybayes.io.batch import Batch
from tallybayes.io.compression import split_extensions, write_compressed
from tallybayes.io.writers.output_columns import AddedColumns, round_floats

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", "lines", "mbox", "eml")

_BINARY_FORMATS = {"parquet": "Parquet", "xlsx": "A spreadsheet"}
_SEPARATORS = {",": ",", ";": ";", "|": "|", "\t": "\t", "\\t": "\t", "tab": "\t"}

_WriteRows: TypeAlias = Callable[[Batch, AddedColumns, Flags | None], None]
_EncodeRows: TypeAlias = Callable[[Batch, AddedColumns, Flags | None], Iterator[bytes | memoryview]]


class Writer:
    """Writes batches to `path`, or to standard output if that is None or `-`.

    A file is replaced only once everything is written. The format is the one given, or else that of the
    extension, or else CSV if a `separator` is given, or else that of the input if it is TSV or JSON Lines, or
    else CSV. On a terminal, control characters are escaped and the added floats are rounded. A `compression`
    takes the place of the extension's or, for Parquet, of the default.

        with Writer("out.csv") as writer:
            writer.write(batch, {"probability": probabilities})
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        format: str | None = None,
        separator: str | None = None,
        compression: str | None = None,
    ) -> None:
        self._path = None if path is None or path == "-" else os.fspath(path)
        self._format = _choose_format(self._path, format)
        self._separator = None if separator is None else _parse_separator(separator, self._format)
        self._codec = split_extensions(self._path or "")[1]
        if self._format in _BINARY_FORMATS and self._codec:
            raise TallyError(
                f"{_BINARY_FORMATS[self._format]} is compressed already; "
                f"end the name of {self._path} with .{self._format}"
            )
        self._codec = compression or self._codec
        if self._path is not None and os.path.isdir(self._path):
            raise TallyError(f"cannot write {self._path}: it is a folder; name a file")
        self.sources: Sequence[Batch] = ()
        """If the rows to write were gathered from other batches, set this to those before writing.

        How a cell is written for a spreadsheet depends on the format that it was read from.
        """
        self._write_rows: _WriteRows | None = None
        self._written_back = 0  # How many bytes the disk has been asked to take.
        self._first_empty: tuple[Batch, AddedColumns] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._file = stack.enter_context(
                atomic.replace_file(self._path) if self._path else _open_stdout()
            )
            self._terminal = self._file.isatty()
            if self._format in _BINARY_FORMATS and self._terminal:
                raise TallyError(
                    f"{_BINARY_FORMATS[self._format]} cannot be shown on a terminal; name a file with -o"
                )
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None:
            self._stack.__exit__(kind, error, trace)
            return
        with self._stack:
            if self._write_rows is None and self._first_empty is not None:
                self._write(*self._first_empty, None)

    def write(self, batch: Batch, added: AddedColumns, keep: Flags | None = None) -> None:
        """Write each row's own fields and then the `added` ones. `keep` selects which rows to write."""
        if batch.rows:
            self._write(batch, added, keep)
        elif self._first_empty is None:  # It will supply the header if no batch has any rows.
            self._first_empty = batch, added

    def _write(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> None:
        if self._write_rows is None:
            follows_input = batch.format in ("tsv", "jsonl") and self._separator is None
            default = batch.format if batch.format and follows_input else "csv"
            self._write_rows = self._start(self._format or default)
        self._write_rows(batch, added, keep)

    def _start(self, format: str) -> _WriteRows:
        """Begin the output, and return the function that writes a batch in this format."""
        if format == "parquet":
            from tallybayes.io.writers.parquet import ParquetEncoder

            return self._stack.enter_context(
                closing(ParquetEncoder(self._file, self._codec or "snappy"))
            ).write
        if format == "xlsx":
            from tallybayes.io.writers.xlsx import open_sheet

            name = self._path or "the output"
            return self._stack.enter_context(open_sheet(self._file, name, self.sources)).write
        if self._separator == ";" and self._path and not self._terminal:
            # Without this mark, Excel takes a file for the local code page, and garbles its accents.
            write_compressed(self._file, codecs.BOM_UTF8, self._codec)
        return partial(self._write_text, self._make_text_encoder(format))

    def _make_text_encoder(self, format: str) -> _EncodeRows:
        if format == "jsonl":
            from tallybayes.io.writers.jsonl import JsonLinesEncoder

            return JsonLinesEncoder(self._terminal).encode
        if format == "eml":
            from tallybayes.io.writers.eml import MessageEncoder

            return MessageEncoder(self._terminal).encode
        if format in ("lines", "mbox"):
            from tallybayes.io.writers.verbatim import VerbatimEncoder

            return VerbatimEncoder(format, self._terminal).encode
        from tallybayes.io.writers.csv import CsvEncoder

        separator = self._separator or ("\t" if format == "tsv" else ",")
        return CsvEncoder(separator, self._terminal, self.sources).encode

    def _write_text(self, encode: _EncodeRows, batch: Batch, added: AddedColumns, keep: Flags | None) -> None:
        if self._terminal:
            added = {name: round_floats(column) for name, column in added.items()}
        for data in encode(batch, added, keep):
            write_compressed(self._file, data, self._codec)
        self._file.flush()
        self._start_writeback()

    def _start_writeback(self) -> None:
        """Have the disk take the output while the next rows are worked on, and not all of it at the end."""
        if sys.platform == "linux" and self._path and self._file.seekable():
            start, end = self._written_back, self._file.tell()
            if end - start >= sizes.WRITEBACK_BYTES:
                self._written_back = end
                with suppress(OSError):  # Pages that are still to be written stay in the cache.
                    os.posix_fadvise(self._file.fileno(), start, end - start, os.POSIX_FADV_DONTNEED)


def _choose_format(path: str | None, given: str | None) -> str | None:
    """Return the format that is given or that the extension stands for, and raise if we cannot write it."""
    format = given or detect.format_from_extension(path or "")
    if format is not None and format not in OUTPUT_FORMATS:
        raise TallyError(
            f"cannot write {path or 'the output'} as {format}; "
            f"the extension or --output-format must be one of {', '.join(OUTPUT_FORMATS)}"
        )
    if format == "xlsx" and not given and split_extensions(path or "")[0] != ".xlsx":
        raise TallyError(f"cannot write {path} in that kind of spreadsheet; end its name with .xlsx")
    return format


def _parse_separator(given: str, format: str | None) -> str:
    if given not in _SEPARATORS:
        raise TallyError(f"--output-separator takes ',', ';', '|' or tab, not {quote(given)}")
    if format not in (None, "csv") and (format, _SEPARATORS[given]) != ("tsv", "\t"):
        raise TallyError(
            f"--output-separator is for CSV, but the output is {format}; leave it out, or write a .csv file"
        )
    return _SEPARATORS[given]


@contextmanager
def _open_stdout() -> Iterator[BinaryIO]:
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except OSError as error:
        if is_closed_output(error):
            raise
        raise TallyError(f"cannot write to standard output: {error.strerror or error}") from error
