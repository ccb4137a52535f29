"""Compressed files. An input's codec is told by its first bytes, and an output's by its extension."""

import io
import os
from typing import BinaryIO, Protocol, cast

_EXTENSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"}
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
}


class Readable(Protocol):
    """The one method that is needed of a decompressor."""

    def read(self, size: int, /) -> bytes: ...


def split_extensions(path: str) -> tuple[str, str | None]:
    """Return the format's extension and the codec. For `A.CSV.GZ`, that is `(".csv", "gzip")`."""
    stem, last = os.path.splitext(path.lower())
    if last in _EXTENSIONS:
        return os.path.splitext(stem)[1], _EXTENSIONS[last]
    return last, None


def detect_codec(head: bytes) -> str | None:
    """Return the codec of a file that starts with these bytes, or None if it is not compressed."""
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bz2"
    start = 0
    while head[start + 1 : start + 4] == b"\x2a\x4d\x18" and head[start] >> 4 == 5:
        # Zstandard and LZ4 may both start with frames to be skipped, which hold their own length.
        start += 8 + int.from_bytes(head[start + 4 : start + 8], "little")
    if start:
        return "lz4" if _SIGNATURES.get(head[start : start + 4]) == "lz4" else "zstd"
    return next((codec for magic, codec in _SIGNATURES.items() if head.startswith(magic)), None)


def open_decompressed(file: io.RawIOBase, codec: str) -> Readable:
    """Wrap a compressed file so that reading gives the decompressed bytes."""
    if codec == "xz":
        import lzma

        return lzma.LZMAFile(cast(BinaryIO, file))
    import pyarrow as pa

    stream: Readable = pa.CompressedInputStream(pa.PythonFile(file, mode="r"), codec)
    return stream


def write_compressed(file: BinaryIO, data: bytes | memoryview, codec: str | None) -> None:
    """Append `data` as one frame. Each of these codecs reads consecutive frames as one stream."""
    if codec == "gzip":
        import gzip

        data = gzip.compress(data, compresslevel=6, mtime=0)
    elif codec == "bz2":
        import bz2

        data = bz2.compress(data)
    elif codec == "xz":
        import lzma

        data = lzma.compress(data)
    elif codec is not None:
        import pyarrow as pa

        data = pa.compress(data, codec)
    file.write(data)
