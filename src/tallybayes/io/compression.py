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
    return next((codec for start, codec in _SIGNATURES.items() if head.startswith(start)), None)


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
