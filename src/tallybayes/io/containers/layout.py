"""From the listing of a folder or an archive to the parts that are read.

A text file or a message is one row. A table, which here is any file that holds many rows, is a part of its
own. A subfolder gives a label or, if it is a partition, a column.
"""

import os
import re
from dataclasses import replace
from itertools import groupby

from tallybayes.errors import TallyError, count_of, notice, quote_all
from tallybayes.io import detect, sizes
from tallybayes.io.compression import split_extensions
from tallybayes.io.containers import mailboxes, partitions
from tallybayes.io.containers.listing import Listing, is_in_maildir
from tallybayes.io.readers.request import FilePart, escape_name
from tallybayes.io.stream import DISK, Storage

_SAMPLED_FILES = 21
_MAIL_HEADERS = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)+")
_BOOKKEEPING = re.compile(
    r"(?:^|[/\\])(?:_(?:temporary|delta_log|change_data|spark_metadata|symlink_format_manifest)[/\\]"
    r"|(?:_SUCCESS|_metadata|_common_metadata|_(?:started|committed)_\w+)$)|(?:\.crc|_\$folder\$)$"
)
"""Matches the paths at which Spark, Hadoop and their kin keep anything but finished rows."""
_DOCUMENTATION = re.compile(
    r"(?:.*\.)?(?:readme|licen[cs]e|copying|citation|changelog)(?:\..*)?|.*\.names|dataset_infos?\.json", re.I
)
_SHARD = re.compile(r"part-(?:[mr]-)?\d{5}")
_SPLIT = re.compile(r"(?:^|[\W_])(train|test)(?:ing)?(?:$|[\W_])", re.I)
_VERSIONED_TABLES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}

Tables = dict[str, str | None]
"""The format of each table, which is None if its contents must tell."""


def list_parts(folder: FilePart, listing: Listing, storage: Storage) -> list[FilePart]:
    """Return a part for each table, and one for each run of files that are a row each."""
    assert folder.path is not None
    files = _skip_mail_indexes([file for file in listing.files if not _BOOKKEEPING.search(file)], listing)
    tables = _find_tables(folder, files, listing, storage)
    if "mbox" in tables.values():
        files = [file for file in files if not mailboxes.is_bookkeeping(file)]
    if tables:
        files = _skip_strays(folder, files, tables)
    labels = _assign_labels(folder, files, tables, listing)
    if not labels and listing.is_maildir(""):
        return [replace(folder, format="eml", files=())]
    if not labels:
        raise TallyError(f"{folder.name} holds no files to read")
    _report_doubts(folder, labels, tables, listing)
    # Spark writes an empty file for a task that had no rows.
    filled = [file for file in labels if file not in tables or storage.size(os.path.join(folder.path, file))]
    is_mail = (
        folder.format in ("maildir", "eml")
        or "mbox" in tables.values()
        or _are_mail(folder, [file for file in labels if file not in tables], listing, storage)
    )
    columns = partitions.parse_partitions((file for file in labels if file in tables), folder.name)
    parts, done = [], 0
    for (label, is_table), run in groupby(filled or labels, lambda file: (labels[file], file in tables)):
        group = tuple(run)
        if is_table:
            for file in group:
                part = FilePart(*_locate(folder, file), tables[file], label, in_folder=True)
                parts.append(replace(part, partition=columns[os.path.dirname(file)]))
            continue
        for start in range(0, len(group), sizes.FILES_PER_PART):
            some = group[start : start + sizes.FILES_PER_PART]
            format = "eml" if is_mail else "folder"
            parts.append(FilePart(folder.name, folder.path, format, label, done, files=some))
            done += len(some)
    return parts


def list_archive_parts(archive: FilePart, listing: Listing, storage: Storage) -> list[FilePart]:
    """Return the parts of the one file that an archive holds, or of the folder that holds all its files."""
    folder = replace(archive, path="")
    while not listing.is_maildir(""):
        files = [file for file in listing.files if not _BOOKKEEPING.search(file)]
        notes = [file for file in files if os.sep not in file and _is_documentation(file)]
        tops = {file.partition(os.sep)[0] for file in files}.difference(notes)
        if len(tops) != 1:
            break
        top = tops.pop()
        is_file = top in files
        if archive.format in ("folder", "maildir") if is_file else partitions.is_partition(top):
            break
        _report_skipped(folder, notes, "beside the data")
        name, path = _locate(folder, top)
        if is_file:
            format = archive.format or detect.format_from_extension(top)
            return [FilePart(name, path, format, archive.label)]
        folder, listing = replace(folder, name=name, path=path), listing.enter(top)
    return list_parts(folder, listing, storage)


def may_hold_rows(file: str) -> bool:
    """Tell a shard from the notes and the bookkeeping that lie beside shards."""
    return not (_BOOKKEEPING.search(file) or _is_documentation(file) or _is_private(file))


def _is_private(file: str) -> bool:
    return any(name.startswith("_") and not partitions.is_partition(name) for name in file.split(os.sep))


def _locate(folder: FilePart, file: str) -> tuple[str, str]:
    """Return a file's name for messages, and its path."""
    return os.path.join(folder.name, file), os.path.join(folder.path or "", file)


def _is_documentation(file: str) -> bool:
    name = os.path.basename(file)
    return bool(_DOCUMENTATION.fullmatch(name)) and (
        name.endswith(".json") or detect.format_from_extension(name) is None
    )


def _report_skipped(folder: FilePart, files: list[str], where: str) -> None:
    if files:
        notice(f"{folder.name}: skipped {len(files):,} file(s) {where}, such as {escape_name(files[0])}")


def _skip_mail_indexes(files: list[str], listing: Listing) -> list[str]:
    """Keep only `cur` and `new` of a Maildir. The rest is half-delivered mail or a server's index."""
    for folder in filter(listing.is_maildir, set(map(os.path.dirname, listing.folders))):
        inside, cur, new = (os.path.join(folder, name, "") for name in ("", "cur", "new"))
        files = [file for file in files if not file.startswith(inside) or file.startswith((cur, new))]
    return files


def _find_tables(folder: FilePart, files: list[str], listing: Listing, storage: Storage) -> Tables:
    """Tell the tables from the files that are one row. A `.json` file is one row, unless it is a shard."""
    if folder.format not in (None, "folder", "maildir", "eml"):
        return dict.fromkeys(files, folder.format)
    tables: Tables = {}
    bare = []
    is_job_output = "_SUCCESS" in listing.files
    for file in files:
        format, extension = detect.format_from_extension(file), split_extensions(file)[0]
        if format in ("parquet", "xlsx", "mbox") or extension in detect.ARCHIVE_EXTENSIONS:
            tables[file] = format
        elif folder.format is None and format != "eml":
            is_in_dataset = is_job_output or partitions.is_in_partition(file)
            is_shard = _SHARD.match(os.path.basename(file)) is not None
            if extension == ".json":
                if (is_in_dataset or is_shard) and not _is_documentation(file):
                    tables[file] = format
            elif format is not None or (is_in_dataset and is_shard):
                tables[file] = format
            elif not extension and not _is_documentation(file):
                bare.append(file)
    if bare:  # Hive and Athena give Parquet files no extension.
        name, path = _locate(folder, bare[0])
        with storage.open(path, name, "utf-8") as stream:
            if detect.format_from_signature(stream) == "parquet":
                return tables | dict.fromkeys(bare, "parquet")
        tables.update(dict.fromkeys(mailboxes.find_mailboxes(folder, bare, listing, storage), "mbox"))
    return tables


def _skip_strays(folder: FilePart, files: list[str], tables: Tables) -> list[str]:
    """If the folder is one of tables, leave out the other files, and names that start with `_`.

    PyArrow skips such names too. They are kept among texts, and as a label beside others, such as `_other`.
    """
    private = set(filter(_is_private, files))
    tops = {file.partition(os.sep)[0] for file in tables if os.sep in file and not _is_private(file)}
    if folder.label is None and not all(map(partitions.is_partition, tops)):
        private = {file for file in private if _is_private(file.split(os.sep, 1)[-1])}
    kept = [file for file in files if file in tables and file not in private]
    others = [file for file in files if file not in tables and file not in private]
    if not kept or not (all(map(_is_documentation, others)) or any(map(partitions.is_in_partition, kept))):
        return files
    _report_skipped(folder, sorted(private), "under a name that starts with _")
    _report_skipped(folder, others, "beside the tables")
    return kept


def _assign_labels(
    folder: FilePart, files: list[str], tables: Tables, listing: Listing
) -> dict[str, str | None]:
    """Map each file to be read to its label, which is the folder's own or else the name of its subfolder."""
    if folder.label is not None or listing.is_maildir(""):
        return dict.fromkeys(files, folder.label)
    labels: dict[str, str | None] = {}
    for file in files:
        top, is_below, _ = file.partition(os.sep)
        if is_below:
            labels[file] = None if file in tables and partitions.is_partition(top) else escape_name(top)
    if not any(labels.values()):
        return dict.fromkeys(files)
    _report_skipped(folder, [file for file in files if file not in labels], "outside the label folders")
    return labels


def _report_doubts(folder: FilePart, labels: dict[str, str | None], tables: Tables, listing: Listing) -> None:
    """Give notice where reading every file as it stands may not be what the user meant."""
    for name, kind in _VERSIONED_TABLES.items():
        if name in listing.folders:
            notice(
                f"{folder.name} is a {kind} table. Its log is not read, so any rows that were deleted or "
                "replaced are read too; if there are some, export the table to Parquet first"
            )
    tops = {file.partition(os.sep)[0] for file in labels if os.sep in file or file in tables}
    splits = {found[1].lower(): top for top in sorted(tops) if (found := _SPLIT.search(top))}
    if len(splits) > 1 and not any(map(partitions.is_partition, splits.values())):
        notice(
            f"{folder.name} holds {quote_all(sorted(splits.values()))}, and both are read; "
            "if they are splits of the data, name just one (an archive must be unpacked for that)"
        )
    texts = [file for file in labels if file not in tables]
    rows = [file for file in labels if file in tables and tables[file] not in (None, "mbox")]
    if texts and rows:
        notice(
            f"{folder.name} holds {count_of(len(rows), 'table')}, such as {escape_name(rows[0])}, and "
            f"{count_of(len(texts), 'file')} read as one row each, such as {escape_name(texts[0])}"
        )


def _are_mail(folder: FilePart, files: list[str], listing: Listing, storage: Storage) -> bool:
    """Whether most of the files are messages. One answer for all gives every row the same columns."""
    sample = files[:: len(files) // _SAMPLED_FILES + 1]
    return 2 * sum(_is_message(folder, file, listing, storage) for file in sample) > len(sample)


def _is_message(folder: FilePart, file: str, listing: Listing, storage: Storage) -> bool:
    if detect.format_from_extension(file) == "eml":
        return True
    above, parent = os.path.split(os.path.dirname(file))
    if parent in ("cur", "new") and listing.is_maildir(above):
        return True
    name, path = _locate(folder, file)
    if not parent and storage is DISK and is_in_maildir(path):  # The user has named `cur` or `new` itself.
        return True
    with storage.open(path, name, "utf-8") as stream:
        headers = _MAIL_HEADERS.match(stream.peek())
    names = set(re.findall(rb"(?m)^([a-z-]+):", headers[0].lower())) if headers else set()
    return b"from" in names and bool(names & {b"subject", b"received", b"message-id"})
