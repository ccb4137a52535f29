"""Reading folders: a subfolder for each label, a Maildir, or just some files.

A text file or a message is one row. A file that holds many rows, such as a Parquet file or an mbox, is
handed to the reader for its format.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from urllib.parse import unquote

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io import detect, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.compression import split_extensions
from tallybayes.io.readers.request import FilePart
from tallybayes.io.stream import Stream, open_stream, too_large_error

_SAMPLED_FILES = 21
_HIDDEN_PREFIXES = (".", "__MACOSX")
_IGNORED_FILES = ("Thumbs.db", "desktop.ini", "_SUCCESS", "_metadata", "_common_metadata")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MAIL_HEADERS = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)+")


def list_parts(folder: FilePart) -> list[FilePart]:
    """List a folder in sorted order. Files that are one row each are grouped, and any other is a part."""
    assert folder.path is not None
    root = folder.path
    try:
        labelled = _list_labelled_files(folder, root)
    except OSError as error:
        raise TallyError(f"cannot read {error.filename or folder.name}: {error.strerror or error}") from error
    if not labelled and not _is_maildir(root):
        raise TallyError(f"the folder {folder.name} holds no files to read")
    if not labelled:
        return [replace(folder, format="eml", files=())]
    by_extension = folder.format in (None, "folder", "maildir", "eml")
    formats = {
        file: _multi_row_format(file, folder.format) if by_extension else folder.format
        for _, file in labelled
    }
    single_rows = [file for file, format in formats.items() if format is None]
    is_mail = (
        folder.format in ("maildir", "eml") or "mbox" in formats.values() or _are_mail(root, single_rows)
    )
    result, done = [], 0
    for (label, format), run in groupby(labelled, key=lambda pair: (pair[0], formats[pair[1]])):
        files = tuple(file for _, file in run)
        if format is not None:
            for file in files:
                part = FilePart(os.path.join(folder.name, file), os.path.join(root, file), format, label)
                if format == "parquet" and (partition := _parse_partition(file)):
                    part = replace(part, label=folder.label, partition=partition)
                result.append(part)
            continue
        for start in range(0, len(files), sizes.FILES_PER_PART):
            group = files[start : start + sizes.FILES_PER_PART]
            result.append(
                FilePart(folder.name, root, "eml" if is_mail else "folder", label, done, files=group)
            )
            done += len(group)
    return result


def _parse_partition(file: str) -> tuple[tuple[str, str | None], ...]:
    """Return the names and values of the folders above a file if all are `NAME=VALUE`, as Spark writes."""
    pairs = [_escape_name(name).partition("=") for name in file.split(os.sep)[:-1]]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        return ()
    return tuple(
        (unquote(name), None if value == _NULL_PARTITION else unquote(value)) for name, _, value in pairs
    )


def _multi_row_format(file: str, given: str | None) -> str | None:
    """Return the format of a file that holds many rows, or None for a file that is one row.

    A `.json` file counts as one row, because in a folder it is usually one document.
    """
    format = detect.format_from_extension(file)
    if format in ("csv", "tsv", "jsonl"):
        return None if given or split_extensions(file)[0] == ".json" else format
    return None if format == "eml" else format


def _list_entries(path: str) -> tuple[list[str], list[str]]:
    """Return the names of a folder's subfolders, and those of its ordinary files."""
    with os.scandir(path) as scan:
        shown = [
            entry
            for entry in scan
            if not entry.name.startswith(_HIDDEN_PREFIXES) and entry.name not in _IGNORED_FILES
        ]
    return sorted(e.name for e in shown if e.is_dir()), sorted(e.name for e in shown if e.is_file())


def _is_maildir(path: str) -> bool:
    present = {name for name in ("cur", "new", "tmp") if os.path.isdir(os.path.join(path, name))}
    return len(present) > 1 or present == {"cur"}


def _walk(root: str, folder: str, ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
    """Yield the path of every file under `folder`. Both are relative to `root`."""
    path = os.path.join(root, folder)
    real = os.path.realpath(path)
    if real in ancestors:  # This is a link back to a folder above it.
        return
    subfolders, files = _list_entries(path)
    if _is_maildir(path):  # Everything else in a Maildir is half-delivered mail or a server's index.
        subfolders, files = [name for name in subfolders if name in ("cur", "new")], []
    yield from (os.path.join(folder, file) for file in files)
    for name in subfolders:
        yield from _walk(root, os.path.join(folder, name), ancestors | {real})


def _list_labelled_files(folder: FilePart, root: str) -> list[tuple[str | None, str]]:
    """Pair each file with its label, which is the folder's own or else the name of its subfolder."""
    subfolders, loose = _list_entries(root)
    if folder.label is not None or not subfolders or _is_maildir(root):
        return [(folder.label, file) for file in _walk(root, "")]
    if loose:
        notice(f"{folder.name}: skipped {len(loose):,} file(s) outside the label folders, such as {loose[0]}")
    return [(_escape_name(label), file) for label in subfolders for file in _walk(root, label)]


def _escape_name(name: str) -> str:
    """Escape any bytes of a file's name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _are_mail(root: str, files: list[str]) -> bool:
    """Whether most of the files are messages. One answer for all gives every row the same columns."""
    sample = files[:: len(files) // _SAMPLED_FILES + 1]
    return 2 * sum(_is_message(os.path.join(root, file)) for file in sample) > len(sample)


def _is_message(path: str) -> bool:
    if detect.format_from_extension(path) == "eml":
        return True
    parent = os.path.dirname(path)
    if os.path.basename(parent) in ("cur", "new") and _is_maildir(os.path.dirname(parent)):
        return True
    with open_stream(path, path, "utf-8") as stream:
        headers = _MAIL_HEADERS.match(stream.peek())
    names = set(re.findall(rb"(?m)^([a-z-]+):", headers[0].lower())) if headers else set()
    return b"from" in names and bool(names & {b"subject", b"received", b"message-id"})


def read(part: FilePart, encoding: str) -> Iterator[tuple[Batch, int]]:
    """Yield batches of a group of files, each with the number of bytes read so far."""
    assert part.path is not None and part.files is not None
    contents: list[bytes] = []
    size = done = start = 0
    for end, file in enumerate(part.files, 1):
        with open_stream(os.path.join(part.path, file), os.path.join(part.name, file), encoding) as stream:
            contents.append(_read_file(stream, part))
            done += stream.bytes_read
        size += len(contents[-1])
        if size >= sizes.BLOCK_BYTES and end < len(part.files):
            yield _make_batch(contents, part, start), done
            contents, size, start = [], 0, end
    yield _make_batch(contents, part, start), done


def _read_file(stream: Stream, part: FilePart) -> bytes:
    if part.format == "eml":
        from tallybayes.io.readers import mail

        return mail.read_message(stream)
    data = b""
    for block in stream.text_blocks():
        data += block
        if len(data) > limits.CELL_BYTES + 1:
            raise too_large_error(stream.name, "the file")
    return data.rstrip(b"\r\n")


def _make_batch(contents: list[bytes], part: FilePart, start: int) -> Batch:
    first_row = part.first_row + start
    if part.format == "eml":
        from tallybayes.io.readers import mail

        batch = mail.parse_messages(contents, "eml", part.name, first_row)
    else:
        texts = [data.decode() for data in contents]
        raw_rows = RawRows("folder", [("text", texts)])
        batch = Batch(
            {"text": texts},
            len(texts),
            part.name,
            first_row,
            named=False,
            typed=False,
            raw_rows=raw_rows,
            from_file=True,
        )
    files = (part.files or ())[start : start + batch.rows]
    assert batch.raw_rows is not None and batch.raw_rows.fields is not None
    batch.raw_rows.fields.insert(0, ("path", [_escape_name(os.path.join(part.name, file)) for file in files]))
    return batch
