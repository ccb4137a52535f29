"""A corpus as shards: files that are each read by themselves, and written to a file of the same name."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from tallybayes.errors import TallyError, notice
from tallybayes.io import detect
from tallybayes.io.batch import Batch
from tallybayes.io.compression import split_extensions
from tallybayes.io.containers import layout, listing, mailboxes, partitions
from tallybayes.io.files import FileSource
from tallybayes.io.readers.request import FilePart, Partition, escape_name
from tallybayes.io.stream import open_stream
from tallybayes.io.writers import OUTPUT_FORMATS, Writer

_COPIED_FORMATS = ("lines", "mbox")
_WRITTEN_SEPARATORS = (",", ";", "|", "\t")
_PARQUET_CODECS = {"UNCOMPRESSED": "none", "GZIP": "gzip", "BROTLI": "brotli", "LZ4": "lz4", "ZSTD": "zstd"}


@dataclass(frozen=True)
class Shard:
    name: str
    """The output's path within the output folder."""
    source: FileSource
    path: str
    target: str
    """With `path`, it is absolute, so that a worker can find it."""


def list_shards(data: FileSource, folder: str, output_format: str | None) -> list[Shard]:
    """Pair each input file with its output in `folder`. With an `output_format`, the extensions change."""
    shards: dict[str, Shard] = {}
    for spec in data.specs:
        for path, name, partition in _list_files(os.fspath(spec), folder):
            if split_extensions(name)[0] in detect.ARCHIVE_EXTENSIONS:
                raise TallyError(f"{path} is an archive, which cannot be written as a shard; unpack it first")
            name = name if output_format is None else _rename(name, output_format)
            if name in shards:
                raise TallyError(
                    f"{shards[name].path} and {path} would both be written to {os.path.join(folder, name)}; "
                    "give a folder that holds both, or rename one"
                )
            format = _choose_format(path, data.format, output_format)
            part = FilePart(path, os.path.abspath(path), format, partition=partition, is_shard=True)
            target = os.path.abspath(os.path.join(folder, name))
            shards[name] = Shard(name, data.select(part), os.path.abspath(path), target)
    inputs = {os.path.realpath(shard.path) for shard in shards.values()}
    for shard in shards.values():
        if os.path.realpath(shard.target) in inputs:
            raise TallyError(f"{shard.target} is also an input, and would be lost; write to another folder")
    return list(shards.values())


def make_writer(
    shard: Shard, first: Batch, format: str | None, separator: str | None, filters: bool
) -> Writer:
    """Make a writer with the shard's own format, separator and compression, unless others are given.

    `first` is the shard's first batch, and `filters` says whether some rows are to be left out.
    """
    assert first.raw_rows is not None
    own = "lines" if first.format == "fasttext" else first.raw_rows.format
    if format is None and (own not in OUTPUT_FORMATS or (own in _COPIED_FORMATS and not filters)):
        way_out = "filter it with --keep, or " if own in _COPIED_FORMATS else ""
        raise TallyError(
            f"{first.origin} is read as {first.format}, to which the answers cannot be added; "
            f"{way_out}choose a format such as --output-format jsonl"
        )
    if format is None and not os.path.getsize(shard.path):
        return Writer(shard.target, own)
    format, compression = format or own, None
    if format == own == "csv" and first.raw_rows.separator in _WRITTEN_SEPARATORS:
        separator = separator or first.raw_rows.separator
    if format == own == "parquet":
        compression = _find_parquet_codec(shard.path)
    elif format not in ("parquet", "xlsx"):
        with open_stream(shard.path, first.origin, "utf-8") as stream:
            compression = stream.codec
    return Writer(shard.target, format, separator, compression)


def _list_files(spec: str, output: str) -> Iterator[tuple[str, str, Partition]]:
    """Yield the path of each file that an argument names, its name as a shard, and its partition."""
    if not os.path.isdir(spec):
        if spec == "-" or not os.path.isfile(spec):
            name = "standard input" if spec == "-" else spec
            raise TallyError(f"{name} is not a file or a folder, which the input must be if -o is a folder")
        yield spec, os.path.basename(spec), ()
        return
    if os.path.join(os.path.realpath(output), "").startswith(os.path.join(os.path.realpath(spec), "")):
        raise TallyError(
            f"{output} is within the input {spec}, and would be read with it; choose another folder"
        )
    listed = listing.list_folder(spec)
    files = listed.files
    shards = [file for file in files if layout.may_hold_rows(file) and not _is_mail_index(file, listed)]
    if not shards:
        raise TallyError(f"{spec} holds no files to read")
    if others := sorted(set(files) - set(shards)):
        notice(f"{spec}: skipped {len(others):,} file(s) beside the shards, such as {escape_name(others[0])}")
    columns = partitions.parse_partitions(shards, spec)
    for file in shards:
        yield os.path.join(spec, file), file, columns[os.path.dirname(file)]


def _is_mail_index(file: str, listed: listing.Listing) -> bool:
    """Tell whether a file is one that a mail program keeps beside its messages, or has not finished."""
    if detect.format_from_extension(file):  # A corpus may have folders called new and tmp too.
        return False
    folder = os.path.dirname(file)
    above, parent = os.path.split(folder)
    is_unfinished = parent == "tmp" and listed.is_maildir(above)
    return is_unfinished or listed.is_maildir(folder) or mailboxes.is_bookkeeping(file)


def _choose_format(path: str, given: str | None, output_format: str | None) -> str | None:
    """Return the format to read a shard in, or None if its contents must tell."""
    if not os.path.getsize(path):
        # Spark writes an empty file for a task that had no rows. These formats need no header.
        return output_format if output_format in (*_COPIED_FORMATS, "eml") else "jsonl"
    format = given or detect.format_from_extension(path)
    is_message = format == "maildir" or (format is None and listing.is_in_maildir(os.path.abspath(path)))
    return "eml" if is_message else format


def _rename(name: str, format: str) -> str:
    """Give a name the extension of a format. It keeps that of its compression, if the format can have one."""
    extension, codec = split_extensions(name)
    stem, packing = os.path.splitext(name) if codec else (name, "")
    if detect.format_from_extension(name) == format:
        return name
    stem = (
        stem[: len(stem) - len(extension)]
        if detect.format_from_extension(name) or extension == ".txt"
        else stem
    )
    return (
        f"{stem}.{'txt' if format == 'lines' else format}{'' if format in ('parquet', 'xlsx') else packing}"
    )


def _find_parquet_codec(path: str) -> str | None:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    if not metadata.num_row_groups or not metadata.num_columns:
        return None
    return _PARQUET_CODECS.get(metadata.row_group(0).column(0).compression)
