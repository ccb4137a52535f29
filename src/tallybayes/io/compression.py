"""Compressed files: known by their first bytes when read, and by their extension when written."""

import os
from typing import Any, BinaryIO

_EXTENSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"}
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
}


def extensions(path: str) -> tuple[str, str | None]:
    """The extension that names the format, and the codec: `(".csv", "gzip")` for `A.CSV.GZ`."""
    stem, last = os.path.splitext(path.lower())
    if last in _EXTENSIONS:
        return os.path.splitext(stem)[1], _EXTENSIONS[last]
    return last, None


def codec_of(head: bytes) -> str | None:
    """The codec of a file that starts with these bytes."""
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bz2"
    return next((codec for start, codec in _SIGNATURES.items() if head.startswith(start)), None)


def decompressing(file: Any, codec: str) -> Any:
    """A file that reads the plain bytes of `file`."""
    if codec == "xz":
        import lzma

        return lzma.LZMAFile(file)
    import pyarrow as pa

    return pa.CompressedInputStream(pa.PythonFile(file, mode="r"), codec)


def write_compressed(file: BinaryIO, data: Any, codec: str | None) -> None:
    """Append `data` as one frame. Each of these codecs reads frames in a row as one stream."""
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
