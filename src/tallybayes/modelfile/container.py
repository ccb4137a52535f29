"""The bytes of a model file: a preamble, a JSON header and some arrays, under a checksum."""

import json
import struct
import zlib
from typing import Any

import numpy as np

from tallybayes.errors import TallyError

MAGIC = b"\x89TALLY\r\n"
VERSION = 2
"""The newest version of the format that this release reads."""
ALIGNMENT = 8
PREAMBLE = struct.Struct("<8sIIQQ")
"""The magic bytes, the version, a checksum of all that follows it, the file's size, and the header's."""

_CHECKSUM_END = 16

_Bytes = np.ndarray[Any, np.dtype[np.uint8]]


class Packer:
    """Collects a file's arrays and then its header. It can read them back too, without copying the arrays."""

    def __init__(self, version: int) -> None:
        self._version, self._header, self._size = version, b"", 0
        self._arrays: dict[tuple[int, int], _Bytes] = {}

    def add(self, array: np.ndarray[Any, Any]) -> list[int]:
        """Keep an array, and return its offset among the arrays and its size, both in bytes."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        location = self._size, len(data)
        self._arrays[location] = data
        self._size += len(data) + _padding(len(data))
        return list(location)

    def set_header(self, header: dict[str, Any]) -> None:
        text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
        self._header = text + b" " * _padding(len(text))

    def read_header(self) -> Any:
        return json.loads(self._header)

    def read(self, location: Any, dtype: type[np.generic], *shape: int) -> np.ndarray[Any, Any]:
        return self._arrays[tuple(location)].view(dtype).reshape(shape or -1)

    def to_pieces(self) -> list[bytes | memoryview]:
        """Return the whole file, in pieces that share the arrays' memory."""
        body: list[bytes | memoryview] = [self._header]
        for data in self._arrays.values():
            body += [data.data, bytes(_padding(len(data)))]
        sizes = PREAMBLE.size + len(self._header) + self._size, len(self._header)
        checksum = zlib.crc32(PREAMBLE.pack(MAGIC, self._version, 0, *sizes)[_CHECKSUM_END:])
        for piece in body:
            checksum = zlib.crc32(piece, checksum)
        return [PREAMBLE.pack(MAGIC, self._version, checksum, *sizes), *body]


class Unpacker:
    """A file's header and arrays. The arrays share the memory of `data`."""

    def __init__(self, data: _Bytes, name: str) -> None:
        check_preamble(data[: PREAMBLE.size].tobytes(), len(data), name)
        _, _, checksum, _, header_size = PREAMBLE.unpack_from(data.data)
        if zlib.crc32(data[_CHECKSUM_END:].data) != checksum:
            raise damaged_file(name, "its checksum does not match")
        if header_size > len(data) - PREAMBLE.size or header_size % ALIGNMENT:
            raise damaged_file(name, "its header has an impossible size")
        try:
            self.header = json.loads(data[PREAMBLE.size :][:header_size].tobytes())
        except (ValueError, RecursionError) as error:
            raise damaged_file(name, "its header is not JSON") from error
        self._arrays = data[PREAMBLE.size + header_size :]
        self._next_offset = 0

    def read(self, location: Any, dtype: type[np.generic], *shape: int) -> np.ndarray[Any, Any]:
        """Return the next array, at a location that `Packer.add` gave. Raise ValueError if it is not."""
        start, size = location
        if type(start) is not int or type(size) is not int or not 0 <= size <= len(self._arrays) - start:
            raise ValueError("an array lies outside the file")
        if start != self._next_offset:  # Otherwise a small file could pass for a huge model by reusing bytes.
            raise ValueError("an array is out of its place")
        self._next_offset += size + _padding(size)
        return self._arrays[start : start + size].view(dtype).reshape(shape or -1)


def check_preamble(start: bytes, size: int, name: str) -> None:
    """Refuse a file whose first bytes and size show that it is not a whole model that this release reads."""
    if not size or not MAGIC.startswith(start[: len(MAGIC)]):
        raise TallyError(f"{name} is not a tallybayes model{'' if size else ': it is empty'}")
    if len(start) < PREAMBLE.size:
        raise TallyError(f"{name} is cut short: it has only {size} bytes; copy or train the model again")
    _, version, _, written_size, _ = PREAMBLE.unpack(start)
    if version > VERSION:
        raise TallyError(
            f"{name} is in a newer format (version {version}; this release reads up to {VERSION}); "
            "upgrade tallybayes"
        )
    if size < written_size:
        raise TallyError(
            f"{name} is cut short: it has {size:,} of {written_size:,} bytes; copy or train it again"
        )
    if size > written_size or not version:
        raise damaged_file(name, "its size or version is not as it was written")


def damaged_file(name: str, cause: object) -> TallyError:
    return TallyError(f"{name} is damaged: {cause}; restore it from a copy, or train it again")


def _padding(size: int) -> int:
    return -size % ALIGNMENT
