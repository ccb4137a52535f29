"""Reading the files of a tar or zip archive where they lie. No member is ever written to disk."""

import io
import lzma
import os
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Self, cast

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io.compression import write_compressed
from tallybayes.io.containers.listing import Listing, is_hidden
from tallybayes.io.stream import Stream

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, UnicodeError)
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_UNPACK = "unpack it and name the folder"


class Archive:
    """The files of an open archive. Like a folder on disk, it is a `Storage`."""

    def __init__(self, name: str, packed_bytes: int) -> None:
        self.name = name
        self.packed_bytes = packed_bytes
        self._members: dict[str, tuple[int, Callable[[], IO[bytes] | None]]] = {}
        self._folders: set[str] = set()
        self._links: list[str] = []
        self._entries = self._unpacked_bytes = 0

    def size(self, path: str) -> int:
        return self._members[path][0]

    @contextmanager
    def open(self, path: str, name: str, encoding: str) -> Iterator[Stream]:
        with ExitStack() as stack:
            with _report_damage(name):
                file = stack.enter_context(cast(io.BufferedIOBase, self._members[path][1]()))
                stream = _MemberStream(file, name, encoding, self)
            yield stream

    def count_unpacked(self, size: int) -> None:
        """Add to the size of the archive's contents, and raise if they are past the limit."""
        self._unpacked_bytes += size
        _check_expansion(self.name, self._unpacked_bytes, self.packed_bytes)

    def list_zip(self, file: zipfile.ZipFile) -> Listing:
        """List a zip archive, in the order in which a folder is read."""
        for member in file.infolist():
            name = _decode_zip_name(member)
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            if path := self._add_entry(name, name.endswith("/"), is_link):
                if member.flag_bits & _ZIP_ENCRYPTED:
                    raise TallyError(f"{self.name}: {path} is encrypted with a password; {_UNPACK}")
                if member.compress_type not in _ZIP_METHODS:
                    raise TallyError(
                        f"{self.name}: {path} is compressed by a method that is not supported "
                        f"(number {member.compress_type}); {_UNPACK}"
                    )
                self._add_file(path, member.file_size, partial(file.open, member))
        return self._finish(sorted(self._members, key=_rank_as_in_folder))

    def list_tar(self, file: tarfile.TarFile) -> Listing:
        """List a tar archive in its own order, which is the only quick one if it is compressed."""
        end = 0
        for member in file:
            end = member.offset_data + (0 if member.issparse() else member.size)
            if path := self._add_entry(member.name, member.isdir(), not member.isfile()):
                self._add_file(path, member.size, partial(file.extractfile, member))
        if file.offset < end + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("its end is missing")
        return self._finish(list(self._members))

    def _add_entry(self, name: str, is_folder: bool, is_link: bool) -> str | None:
        """Note an entry's folders. Return its path if it is a file to be read."""
        self._entries += 1
        if self._entries > limits.ARCHIVE_ENTRIES:
            raise TallyError(
                f"{self.name} has more than the limit of {limits.ARCHIVE_ENTRIES:,} entries; {_UNPACK}"
            )
        names = [piece for piece in name.split("/") if piece not in ("", ".", "..")]
        if len(names) > limits.ARCHIVE_DEPTH:
            raise TallyError(
                f"{self.name} has folders nested beyond the limit of {limits.ARCHIVE_DEPTH} levels; {_UNPACK}"
            )
        self._folders.update(os.sep.join(names[:depth]) for depth in range(1, len(names) + is_folder))
        if is_folder or not names or any(map(is_hidden, names)):
            return None
        if is_link:
            self._links.append(name)
            return None
        return os.sep.join(names)

    def _add_file(self, path: str, size: int, open_file: Callable[[], IO[bytes] | None]) -> None:
        self.count_unpacked(size)
        self._members.pop(path, None)  # The last of two files with one name wins, as it does in unpacking.
        self._members[path] = size, open_file

    def _finish(self, files: list[str]) -> Listing:
        if self._links:
            notice(
                f"{self.name}: skipped {len(self._links):,} link(s) or special file(s), such as "
                f"{self._links[0]!r}; to follow links, {_UNPACK}"
            )
        return Listing(files, self._folders)


@contextmanager
def open_archive(stream: Stream, kind: str) -> Iterator[tuple[Archive, Listing]]:
    """Open a stream that holds a `tar` or a `zip` archive, and list its files."""
    with ExitStack() as stack:
        with _report_damage(stream.name):
            if stream.disk_path is not None and not (kind == "zip" and stream.compressed):
                file: IO[bytes] = stack.enter_context(open(stream.disk_path, "rb"))
                archive = Archive(stream.name, os.path.getsize(stream.disk_path))
                is_compressed = stream.compressed
            else:  # An archive has to be listed before it is read, so one from a pipe is kept, still packed.
                file = stack.enter_context(tempfile.TemporaryFile(prefix="tallybayes-"))
                is_compressed = kind == "tar"
                _copy(stream, file, "lz4" if is_compressed else None)
                archive = Archive(stream.name, stream.bytes_read)
            if kind == "zip":
                listing = archive.list_zip(stack.enter_context(zipfile.ZipFile(file)))
            else:
                if is_compressed:
                    file = cast(IO[bytes], _Decompressed(file, archive))
                tar = tarfile.TarFile(fileobj=file, tarinfo=_StrictTarInfo, ignore_zeros=True)
                listing = archive.list_tar(stack.enter_context(tar))
        yield archive, listing


@contextmanager
def _report_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"the archive is damaged or cut short: {error}"
        raise TallyError(f"cannot read {name}: {cause}") from error
    except NotImplementedError as error:
        raise TallyError(f"cannot read {name}: {error} is not supported; {_UNPACK}") from error


def _check_expansion(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(limits.ARCHIVE_BYTES, limits.ARCHIVE_RATIO * packed):
        raise TallyError(
            f"{name} expands past the limit, which is {limits.ARCHIVE_RATIO} times its size or "
            f"{limits.ARCHIVE_BYTES // 2**20} MiB, whichever is more; if you trust it, {_UNPACK}"
        )


def _copy(stream: Stream, file: IO[bytes], codec: str | None) -> None:
    size = 0
    for block in iter(stream.read, b""):
        size += len(block)
        _check_expansion(stream.name, size, stream.bytes_read)
        write_compressed(cast(io.BufferedRandom, file), block, codec)


def _decode_zip_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so, and some Windows tools write backslashes."""
    name = member.filename
    if not member.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _rank_as_in_folder(path: str) -> tuple[list[str], str]:
    *folders, name = path.split(os.sep)
    return folders, name


class _StrictTarInfo(tarfile.TarInfo):
    """Raises at a damaged header, where `tarfile` would drop the file without a word."""

    @classmethod
    def fromtarfile(cls, file: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(file)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):  # Padding, or the very end.
                raise
            raise tarfile.ReadError(str(error)) from error


class _MemberStream(Stream):
    """A file in an archive. If it is itself compressed, what it expands to counts towards the limit."""

    in_archive = True

    def __init__(self, file: io.BufferedIOBase, name: str, encoding: str, archive: Archive) -> None:
        super().__init__(file, name, None, encoding)
        self._archive = archive

    def _read_block(self) -> bytes:
        data = super()._read_block()
        if self.compressed:
            self._archive.count_unpacked(len(data))
        return data


class _Decompressed:
    """The contents of a compressed file, for `tarfile` to seek in. Seeking back starts again from the top."""

    def __init__(self, file: IO[bytes], archive: Archive) -> None:
        self._file = file
        self._archive = archive
        self._position = 0
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(0)
        self._stream = Stream(cast(io.BufferedIOBase, self._file), self._archive.name, None, "utf-8")
        self._block, self._block_start = b"", 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size: int) -> bytes:
        if self._position < self._block_start:
            self._rewind()
        pieces = []
        while size > 0:
            start = self._position - self._block_start
            if piece := self._block[start : start + size]:
                pieces.append(piece)
                self._position += len(piece)
                size -= len(piece)
                continue
            self._block_start += len(self._block)
            _check_expansion(self._archive.name, self._block_start, self._archive.packed_bytes)
            self._block = self._stream.read()
            if not self._block:
                break
        return b"".join(pieces)
