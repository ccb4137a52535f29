"""`Stream`: the bytes of a file or a pipe, decompressed and cut into blocks of whole lines."""

import codecs
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol, cast

from tallybayes import _native
from tallybayes._util import limits
from tallybayes._util.pipes import wait_for_input
from tallybayes.errors import TallyError
from tallybayes.io import sizes
from tallybayes.io.compression import detect_codec, open_decompressed

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_ROW_BYTES = 4 * limits.CELL_BYTES
"""The size past which a line, a record or a mail message is refused."""

_PIPE_WAIT_SECONDS = 0.05
"""Once a pipe has been silent for this long, the rows that have arrived are passed on."""


def too_large_error(where: str, what: str, limit: int = limits.CELL_BYTES) -> TallyError:
    """Make the error for a cell, or for something else, that is over its size limit."""
    return TallyError(
        f"{where}: {what} is larger than the limit of {limit // 2**20} MiB; shorten or remove it"
    )


def _encoding_error(where: str, encoding: str) -> TallyError:
    """Make the error for bytes that are not text in the given encoding."""
    return TallyError(
        f"{where}: this is not {encoding.upper()} text; name the file's encoding with "
        "--encoding (encoding= in Python), such as --encoding cp1252 or --encoding utf-16"
    )


class _RawInput(io.RawIOBase):
    """Reads a file before decompression, and counts the bytes. `head` previews the first of them."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.file = file
        self.bytes_read = 0
        try:
            self.is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            self.is_pipe = not self.is_regular
        except (OSError, ValueError, AttributeError):  # It is in an archive, or is an object in memory.
            self.is_regular = self.is_pipe = False
        self.head = b""
        self.head = self.read_available(sizes.PIPE_BYTES)

    def read_available(self, size: int) -> bytes:
        """Read up to `size` bytes. There are fewer at the end of the file, or when a pipe falls silent."""
        head, self.head = self.head[:size], self.head[size:]
        pieces, count = [head] if head else [], len(head)
        while count < size:
            if count and self.is_pipe and not wait_for_input(self.file, _PIPE_WAIT_SECONDS):
                break
            piece = (
                self.file.read1(min(size - count, sizes.PIPE_BYTES))
                if self.is_pipe
                else self.file.read(size - count)
            )
            if not piece:
                self.file, self.is_pipe = io.BytesIO(), False  # A terminal would wait for a second Ctrl-D.
                break
            pieces.append(piece)
            count += len(piece)
            self.bytes_read += len(piece)
        return b"".join(pieces)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        data = self.read_available(len(view))
        view[: len(data)] = data
        return len(data)


class Stream:
    """The contents of one file, which can be read once, as bytes or as UTF-8 text."""

    in_archive = False
    marks_bad_bytes = False
    """If set, `text_blocks` marks bytes that are not UTF-8, and sets `has_bad_bytes` in place of raising."""
    has_bad_bytes = False

    def __init__(self, file: io.BufferedIOBase, name: str, path: str | None, encoding: str) -> None:
        self.name = name
        self.encoding = encoding
        self._input = _RawInput(file)
        self.codec = codec = detect_codec(self._input.head)
        self.compressed = codec is not None
        self._decompressor = open_decompressed(self._input, codec) if codec else None
        self.disk_path = path if self._input.is_regular else None
        """The path at which the file can be opened again, if there is one."""
        self._path = None if codec else self.disk_path
        self._peeked = b""
        self.fraction_read: float | None = None
        """A reader that opens the file for itself, through `as_file`, reports its progress here."""

    @property
    def bytes_read(self) -> int:
        """How many bytes of the file have been read, counted before decompression."""
        if self._path is not None and self.fraction_read is not None:
            return int(self.fraction_read * os.path.getsize(self._path))
        return self._input.bytes_read

    def read(self) -> bytes:
        """Return the next block of bytes, which is empty at the end."""
        if self._peeked:
            data, self._peeked = self._peeked, b""
            return data
        return self._read_block()

    def _read_block(self) -> bytes:
        try:
            if self._decompressor is None:
                return self._input.read_available(sizes.BLOCK_BYTES)
            return bytes(self._decompressor.read(sizes.BLOCK_BYTES))
        except TallyError:
            raise
        except Exception as error:  # Each codec has exceptions of its own.
            cause = "it is damaged or cut short: " if self.compressed or self.in_archive else ""
            raise TallyError(f"cannot read {self.name}: {cause}{error}") from error

    def peek(self, lines: int = 0, size: int = 0) -> bytes:
        """Return the next block without consuming it. On a pipe, wait only for that many lines and bytes."""
        data = self.read()
        while (
            len(data) < sizes.BLOCK_BYTES
            and (len(data) < size or (lines and len(data.split(b"\n", lines)) <= lines))
            and (more := self.read())
        ):
            data += more
        self._peeked = data
        return data

    def replace_peeked(self, data: bytes) -> None:
        """Have these bytes read in place of those that `peek` returned."""
        self._peeked = data

    def read_all(self, limit: int, what: str, way_out: str) -> bytes:
        """Return the rest of the file, or raise if it is over the limit for `what` it is."""
        contents = io.BytesIO()
        for block in iter(self.read, b""):
            if contents.tell() + len(block) > limit:
                raise TallyError(
                    f"{self.name} is over the limit of {limit // 2**20:,} MiB for {what}; {way_out}"
                )
            contents.write(block)
        return contents.getvalue()

    def text_blocks(self) -> Iterator[bytes]:
        """Yield the text as valid UTF-8 without a byte-order mark, in blocks that end with a line break."""
        lines = 0
        for index, block in enumerate(self._cut_at_line_breaks()):
            try:
                if not block.isascii():
                    block.decode()
            except UnicodeDecodeError as error:
                if not self.marks_bad_bytes:
                    line = lines + block.count(b"\n", 0, error.start) + 1
                    raise _encoding_error(f"{self.name}, line {line}", self.encoding) from error
                from tallybayes.io.bad_rows import MARK_BAD_BYTES

                block, self.has_bad_bytes = block.decode(errors=MARK_BAD_BYTES).encode(), True
            yield block if index else block.removeprefix(codecs.BOM_UTF8)
            lines += _native.count_lines(block)

    def _cut_at_line_breaks(self) -> Iterator[bytes]:
        rest = b""
        for data in self._transcode():
            # A carriage return at the very end may be the first half of a CRLF.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join((rest, memoryview(data)[:end]))
                rest = b""
            rest += data[end:]
            if len(rest) > MAX_ROW_BYTES:
                raise too_large_error(self.name, "a line", MAX_ROW_BYTES)
        if rest.removeprefix(codecs.BOM_UTF8):
            yield rest + b"\n"

    def _transcode(self) -> Iterator[bytes]:
        """Yield the bytes converted to UTF-8. Those that are declared as UTF-8 are not checked here."""
        chunks = iter(self.read, b"")
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            yield from chunks
            return
        try:
            for text in codecs.iterdecode(chunks, self.encoding):
                yield text.encode()
        except UnicodeError as error:
            raise _encoding_error(self.name, self.encoding) from error

    @contextmanager
    def as_file(self) -> Iterator[str]:
        """Give the path of a seekable, uncompressed file with these bytes, making a copy if need be."""
        if self._path is not None:
            yield self._path
            return
        import tempfile

        with tempfile.TemporaryDirectory(prefix="tallybayes-") as folder:
            path = os.path.join(folder, "input")
            with open(path, "wb") as file:
                file.writelines(iter(self.read, b""))
            yield path


@contextmanager
def open_stream(path: str | None, name: str, encoding: str) -> Iterator[Stream]:
    """Open a file, or standard input if `path` is None."""
    if path is None and sys.stdin is None:
        raise TallyError("standard input is closed; name a file to read")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path is None else stack.enter_context(open(path, "rb"))
            stream = Stream(cast(io.BufferedIOBase, file), name, path, encoding)
        except OSError as error:
            raise TallyError(f"cannot read {name}: {error.strerror or error}") from error
        yield stream


class Storage(Protocol):
    """Where files lie: on disk, or in an archive."""

    def open(self, path: str, name: str, encoding: str) -> AbstractContextManager[Stream]: ...

    def size(self, path: str) -> int: ...


class _Disk:
    def open(self, path: str, name: str, encoding: str) -> AbstractContextManager[Stream]:
        return open_stream(path, name, encoding)

    def size(self, path: str) -> int:
        return os.path.getsize(path)


DISK: Storage = _Disk()
