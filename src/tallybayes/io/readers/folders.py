"""Folders, in which each file is a row: a subfolder for each label, a Maildir, or just some files."""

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
from tallybayes.io.compression import extensions
from tallybayes.io.readers.request import FilePart
from tallybayes.io.stream import Stream, opened, too_large

_SAMPLED_FILES = 21
_HIDDEN = (".", "__MACOSX")
_CLUTTER = ("Thumbs.db", "desktop.ini", "_SUCCESS", "_metadata", "_common_metadata")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_HEADERS = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)+")


def sources(folder: FilePart) -> list[FilePart]:
    """A folder's files in sorted order: in groups if each is a row, and else one by one."""
    assert folder.path is not None
    root = folder.path
    try:
        labelled = _labelled_files(folder, root)
    except OSError as error:
        raise TallyError(f"cannot read {error.filename or folder.name}: {error.strerror or error}") from error
    if not labelled and not _is_maildir(root):
        raise TallyError(f"the folder {folder.name} holds no files to read")
    if not labelled:
        return [replace(folder, format="eml", files=())]
    one_each = folder.format in (None, "folder", "maildir", "eml")
    own = {file: _own_format(file, folder.format) if one_each else folder.format for _, file in labelled}
    singles = [file for file, format in own.items() if format is None]
    is_mail = folder.format in ("maildir", "eml") or "mbox" in own.values() or _are_mail(root, singles)
    result, done = [], 0
    for (label, format), run in groupby(labelled, key=lambda pair: (pair[0], own[pair[1]])):
        files = tuple(file for _, file in run)
        if format is not None:
            for file in files:
                source = FilePart(os.path.join(folder.name, file), os.path.join(root, file), format, label)
                if format == "parquet" and (partition := _partition(file)):
                    source = replace(source, label=folder.label, partition=partition)
                result.append(source)
            continue
        for start in range(0, len(files), sizes.FILES_PER_PART):
            group = files[start : start + sizes.FILES_PER_PART]
            result.append(
                FilePart(folder.name, root, "eml" if is_mail else "folder", label, done, files=group)
            )
            done += len(group)
    return result


def _partition(file: str) -> tuple[tuple[str, str | None], ...]:
    """The names and values of the folders above a file, if all are `NAME=VALUE`, as Spark writes them."""
    pairs = [_printable(name).partition("=") for name in file.split(os.sep)[:-1]]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        return ()
    return tuple((unquote(name), None if value == _NO_VALUE else unquote(value)) for name, _, value in pairs)


def _own_format(file: str, given: str | None) -> str | None:
    """The format of a file that holds many rows. A `.json` file is more often one document."""
    format = detect.format_from_extension(file)
    if format in ("csv", "tsv", "jsonl"):
        return None if given or extensions(file)[0] == ".json" else format
    return None if format == "eml" else format


def _entries(path: str) -> tuple[list[str], list[str]]:
    """The names of a folder's subfolders and ordinary files."""
    with os.scandir(path) as scan:
        shown = [entry for entry in scan if not entry.name.startswith(_HIDDEN) and entry.name not in _CLUTTER]
    return sorted(e.name for e in shown if e.is_dir()), sorted(e.name for e in shown if e.is_file())


def _is_maildir(path: str) -> bool:
    present = {name for name in ("cur", "new", "tmp") if os.path.isdir(os.path.join(path, name))}
    return len(present) > 1 or present == {"cur"}


def _files_under(root: str, folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    path = os.path.join(root, folder)
    real = os.path.realpath(path)
    if real in above:  # A link to a folder that holds it.
        return
    subfolders, files = _entries(path)
    if _is_maildir(path):  # Beside these two are half-delivered messages and a server's indexes.
        subfolders, files = [name for name in subfolders if name in ("cur", "new")], []
    yield from (os.path.join(folder, file) for file in files)
    for name in subfolders:
        yield from _files_under(root, os.path.join(folder, name), above | {real})


def _labelled_files(folder: FilePart, root: str) -> list[tuple[str | None, str]]:
    subfolders, loose = _entries(root)
    if folder.label is not None or not subfolders or _is_maildir(root):
        return [(folder.label, file) for file in _files_under(root, "")]
    if loose:
        notice(f"{folder.name}: skipped {len(loose):,} file(s) outside the label folders, such as {loose[0]}")
    return [(_printable(label), file) for label in subfolders for file in _files_under(root, label)]


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _are_mail(root: str, files: list[str]) -> bool:
    """Whether most files are messages. One answer for all keeps the columns the same in every row."""
    sample = files[:: len(files) // _SAMPLED_FILES + 1]
    return 2 * sum(_is_message(os.path.join(root, file)) for file in sample) > len(sample)


def _is_message(path: str) -> bool:
    if detect.format_from_extension(path) == "eml":
        return True
    parent = os.path.dirname(path)
    if os.path.basename(parent) in ("cur", "new") and _is_maildir(os.path.dirname(parent)):
        return True
    with opened(path, path, "utf-8") as stream:
        headers = _HEADERS.match(stream.peek())
    names = set(re.findall(rb"(?m)^([a-z-]+):", headers[0].lower())) if headers else set()
    return b"from" in names and bool(names & {b"subject", b"received", b"message-id"})


def read(source: FilePart, encoding: str) -> Iterator[tuple[Batch, int]]:
    """Batches of a group's files, each with the bytes read so far."""
    assert source.path is not None and source.files is not None
    contents: list[bytes] = []
    size = done = start = 0
    for end, file in enumerate(source.files, 1):
        with opened(os.path.join(source.path, file), os.path.join(source.name, file), encoding) as stream:
            contents.append(_contents(stream, source))
            done += stream.done
        size += len(contents[-1])
        if size >= sizes.BLOCK_BYTES and end < len(source.files):
            yield _batch(contents, source, start), done
            contents, size, start = [], 0, end
    yield _batch(contents, source, start), done


def _contents(stream: Stream, source: FilePart) -> bytes:
    if source.format == "eml":
        from tallybayes.io.readers import mail

        return mail.whole(stream)
    data = b""
    for block in stream.blocks():
        data += block
        if len(data) > limits.CELL_BYTES + 1:
            raise too_large(stream.name, "the file")
    return data.rstrip(b"\r\n")


def _batch(contents: list[bytes], source: FilePart, start: int) -> Batch:
    first_row = source.first_row + start
    if source.format == "eml":
        from tallybayes.io.readers import mail

        batch = mail.batch_of(contents, "eml", source.name, first_row)
    else:
        texts = [data.decode() for data in contents]
        raw_rows = RawRows("folder", [("text", texts)])
        batch = Batch(
            {"text": texts},
            len(texts),
            source.name,
            first_row,
            False,
            False,
            raw_rows=raw_rows,
            from_file=True,
        )
    files = (source.files or ())[start : start + batch.rows]
    assert batch.raw_rows is not None and batch.raw_rows.fields is not None
    batch.raw_rows.fields.insert(0, ("path", [_printable(os.path.join(source.name, file)) for file in files]))
    return batch
