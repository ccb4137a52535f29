"""The bytes of a file or a pipe: read once, decompressed, and cut into blocks of whole lines."""

import codecs
import io
import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tallybayes import _native
from tallybayes._util import limits
from tallybayes.errors import TallyError
from tallybayes.io import sizes
from tallybayes.io.compression import codec_of, decompressing

ROW_BYTES = 4 * limits.CELL_BYTES
_PATIENCE = 0.05  # Seconds of silence after which a pipe's rows so far are handed on.


def too_large(where: str, what: str, limit: int = limits.CELL_BYTES) -> TallyError:
    """The refusal of a cell, or of something else, that is over its limit."""
    return TallyError(
        f"{where}: {what} is larger than the limit of {limit // 2**20} MiB; shorten or remove it"
    )


def _undecodable(where: str, encoding: str) -> TallyError:
    """The refusal of bytes that are not text in the encoding that was given."""
    return TallyError(
        f"{where}: this is not {encoding.upper()} text; name the file's encoding with --encoding, "
        "such as --encoding cp1252 or --encoding utf-16"
    )


class _Input(io.RawIOBase):
    """A file's own bytes, counted, of which the first have been looked at."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.done = 0
        try:
            self.regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            self.waits = not self.regular and os.name == "posix"
        except (OSError, ValueError):  # Standard input has been replaced by an object in memory.
            self.regular = self.waits = False
        self.head = b""
        self.head = self.arrived(sizes.PIPE_BYTES)

    def arrived(self, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end, or when a pipe falls silent."""
        head, self.head = self.head[:size], self.head[size:]
        pieces, count = [head] if head else [], len(head)
        while count < size:
            if count and self.waits and not select.select([self.file], [], [], _PATIENCE)[0]:
                break
            piece = (
                self.file.read1(min(size - count, sizes.PIPE_BYTES))
                if self.waits
                else self.file.read(size - count)
            )
            if not piece:
                self.file, self.waits = io.BytesIO(), False  # A terminal would wait for a second Ctrl-D.
                break
            pieces.append(piece)
            count += len(piece)
            self.done += len(piece)
        return b"".join(pieces)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.arrived(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Stream:
    """One source's contents, as bytes (`read`) or as UTF-8 text (`blocks`)."""

    def __init__(self, file: Any, name: str, path: str | None, encoding: str) -> None:
        self.name = name
        self.encoding = encoding
        self._input = _Input(file)
        codec = codec_of(self._input.head)
        self.compressed = codec is not None
        self._plain = decompressing(self._input, codec) if codec else None
        self._path = path if self._input.regular and not codec else None
        self._ahead = b""
        self.fraction: float | None = None
        """How much is done, where a reader opens the file for itself and so the stream cannot tell."""

    @property
    def done(self) -> int:
        """How many of the file's own bytes have been read."""
        if self._path is not None and self.fraction is not None:
            return int(self.fraction * os.path.getsize(self._path))
        return self._input.done

    def read(self) -> bytes:
        """The next block of bytes; empty at the end."""
        if self._ahead:
            data, self._ahead = self._ahead, b""
            return data
        try:
            if self._plain is None:
                return self._input.arrived(sizes.BLOCK_BYTES)
            return bytes(self._plain.read(sizes.BLOCK_BYTES))
        except Exception as error:  # Each codec has exceptions of its own.
            cause = "it is damaged or cut short: " if self._plain is not None else ""
            raise TallyError(f"cannot read {self.name}: {cause}{error}") from error

    def peek(self, lines: int = 0) -> bytes:
        """The next bytes, left unread: a block, or what has arrived once it holds that many lines."""
        data = self.read()
        while (
            len(data) < sizes.BLOCK_BYTES and len(data.split(b"\n", lines)) <= lines and (more := self.read())
        ):
            data += more
        self._ahead = data
        return data

    def blocks(self) -> Iterator[bytes]:
        """The text as valid UTF-8 with no byte-order mark, in blocks that end with a line break."""
        lines = 0
        for index, block in enumerate(self._whole_lines()):
            try:
                if not block.isascii():
                    block.decode()
            except UnicodeDecodeError as error:
                line = lines + block.count(b"\n", 0, error.start) + 1
                raise _undecodable(f"{self.name}, line {line}", self.encoding) from error
            yield block if index else block.removeprefix(codecs.BOM_UTF8)
            lines += len(_native.positions(block, "\n"))  # Quicker than `count`.

    def _whole_lines(self) -> Iterator[bytes]:
        rest = b""
        for data in self._utf8():
            # A carriage return at the very end may be the first half of a CRLF.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join((rest, memoryview(data)[:end]))
                rest = b""
            rest += data[end:]
            if len(rest) > ROW_BYTES:
                raise too_large(self.name, "a line", ROW_BYTES)
        if rest.removeprefix(codecs.BOM_UTF8):
            yield rest + b"\n"

    def _utf8(self) -> Iterator[bytes]:
        chunks = iter(self.read, b"")
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            yield from chunks
            return
        try:
            for text in codecs.iterdecode(chunks, self.encoding):
                yield text.encode()
        except UnicodeError as error:
            raise _undecodable(self.name, self.encoding) from error

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A path to the plain bytes, for a format that is read from its end: a copy if need be."""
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
def opened(path: str | None, name: str, encoding: str) -> Iterator[Stream]:
    """Open a file, or standard input if `path` is None."""
    if path is None and sys.stdin is None:
        raise TallyError("standard input is closed; name a file to read")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path is None else stack.enter_context(open(path, "rb"))
            stream = Stream(file, name, path, encoding)
        except OSError as error:
            raise TallyError(f"cannot read {name}: {error.strerror or error}") from error
        yield stream
