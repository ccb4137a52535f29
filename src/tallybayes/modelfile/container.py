"""The bytes of a model file: a JSON header and some arrays, under a checksum. See docs/format.md."""

import json
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tallybayes.errors import TallyError

MAGIC = b"\x89TALLY\r\n"
VERSION = 1
ALIGNMENT = 8
PREAMBLE = struct.Struct("<8sIIQQ")
"""Magic, version, checksum of all that follows it, file size, header size."""
_CHECKED_FROM = 16


class Packer:
    """Collects arrays. The header refers to each by what `add` returns."""

    def __init__(self) -> None:
        self._pieces: list[Any] = []
        self._size = 0

    def add(self, array: Any) -> list[int]:
        """Returns the array's offset among the arrays, and its size, in bytes."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        place = [self._size, len(data)]
        self._pieces += [data.data, bytes(-len(data) % ALIGNMENT)]
        self._size += len(data) + len(self._pieces[-1])
        return place

    def pieces(self, header: dict[str, Any]) -> Iterator[Any]:
        """The whole file, in pieces."""
        text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % ALIGNMENT)
        sizes = PREAMBLE.size + len(text) + self._size, len(text)
        checksum = 0
        for piece in (PREAMBLE.pack(MAGIC, VERSION, 0, *sizes)[_CHECKED_FROM:], text, *self._pieces):
            checksum = zlib.crc32(piece, checksum)
        yield from (PREAMBLE.pack(MAGIC, VERSION, checksum, *sizes), text, *self._pieces)


class Unpacker:
    """A file's header and arrays. The arrays share the memory of `data`."""

    def __init__(self, data: Any, name: str) -> None:
        size = check_start(data[: PREAMBLE.size].tobytes(), len(data), name)
        _, _, checksum, _, header_size = PREAMBLE.unpack_from(data)
        if zlib.crc32(data[_CHECKED_FROM:]) != checksum:
            raise damaged(name, "its checksum does not match")
        if header_size > size - PREAMBLE.size or header_size % ALIGNMENT:
            raise damaged(name, "its header has an impossible size")
        try:
            self.header = json.loads(data[PREAMBLE.size :][:header_size].tobytes())
        except (ValueError, RecursionError) as error:
            raise damaged(name, "its header is not JSON") from error
        self._arrays = data[PREAMBLE.size + header_size :]
        self._end = 0

    def array(self, place: Any, dtype: Any, *shape: int) -> Any:
        """The next array, at a place that `Packer.add` gave. Raises ValueError if it cannot be there."""
        start, size = place
        if type(start) is not int or type(size) is not int or not 0 <= size <= len(self._arrays) - start:
            raise ValueError("an array lies outside the file")
        if start != self._end:  # So that a small file cannot pass for a huge model by reusing its bytes.
            raise ValueError("an array is out of its place")
        self._end += size + -size % ALIGNMENT
        array = self._arrays[start : start + size].view(dtype)
        return array.reshape(shape) if shape else array


def check_start(start: bytes, size: int, name: str) -> int:
    """Refuse a file by its first bytes and its size, which it returns."""
    if not size or not MAGIC.startswith(start[: len(MAGIC)]):
        raise TallyError(f"{name} is not a tallybayes model{'' if size else ': it is empty'}")
    if len(start) < PREAMBLE.size:
        raise TallyError(f"{name} is cut short: it has only {size} bytes; copy or train the model again")
    _, version, _, promised, _ = PREAMBLE.unpack(start)
    if version > VERSION:
        raise TallyError(
            f"{name} is in a newer format (version {version}; this release reads up to {VERSION}); "
            "upgrade tallybayes"
        )
    if size < promised:
        raise TallyError(
            f"{name} is cut short: it has {size:,} of {promised:,} bytes; copy or train it again"
        )
    if size > promised or not version:
        raise damaged(name, "its size or version is not as it was written")
    return size


def damaged(name: str, cause: object) -> TallyError:
    return TallyError(f"{name} is damaged: {cause}; restore it from a copy, or train it again")
