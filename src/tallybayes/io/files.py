"""`FileSource`: files, folders, archives and pipes, read as one stream of batches."""

import codecs
import copy
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tallybayes.errors import TallyError, notice
from tallybayes.io import detect, header
from tallybayes.io.batch import Batch
from tallybayes.io.detect import FORMATS
from tallybayes.io.readers.request import ColumnNames, FilePart, Request
from tallybayes.io.source import DEFAULT_ENCODING, DEFAULT_LABEL
from tallybayes.io.stream import DISK, Storage, Stream, open_stream

# This names the module in `readers` for each format.
_READERS = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "parquet": "parquet",
    "xlsx": "excel",
    "arff": "arff",
    "fasttext": "lines",
    "lines": "lines",
    "mbox": "mail",
    "eml": "mail",
}
_TABLE_FORMATS = ("csv", "tsv", "xlsx", "jsonl")
_FOLDER_FORMATS = ("folder", "maildir")
_DESCRIPTOR_PATHS = ("/dev/stdin", "/dev/fd/", "/proc/self/")


class FileSource:
    """Inputs that are each named by a path, by `-` for standard input, or as `LABEL=PATH`.

    Nothing is opened until it is needed. `label` names the column for the labels that `LABEL=PATH` or a
    folder gives. `progress` is called after each batch with the bytes read and the total, or None if that
    is unknown. `columns` names the columns of tables that have no header. Without it, `remembered_columns`,
    which are a model's, do so where they fit.

        for batch in FileSource(["spam=junk.mbox", "ham=inbox.mbox"]).batches(["body", "label"]): ...
    """

    from_file = True
    marks_bad_rows = False
    """Set this to have rows that cannot be read listed in `Batch.faults`, in place of an error."""

    def __init__(
        self,
        specs: Sequence[str | os.PathLike[str]],
        *,
        format: str | None = None,
        encoding: str = DEFAULT_ENCODING,
        label: str = DEFAULT_LABEL,
        columns: object = None,
        remembered_columns: tuple[str, ...] = (),
        progress: Callable[[int, int | None], None] | None = None,
    ) -> None:
        if format is not None and format not in FORMATS:
            raise TallyError(
                f"there is no format {format!r}; --format (format= in Python) takes {', '.join(FORMATS)}"
            )
        try:
            "".encode(codecs.lookup(encoding).name)
        except (LookupError, ValueError) as error:
            raise TallyError(
                f"there is no text encoding {encoding!r}; "
                "--encoding (encoding= in Python) takes a name such as cp1252 or utf-16"
            ) from error
        self.specs = tuple(specs)
        self.format = format
        self.encoding = encoding
        self.label = label
        self.columns = header.parse_columns(columns)
        self.remembered_columns = remembered_columns
        self.progress = progress
        self._listed_parts: list[FilePart] | None = None

    def __getstate__(self) -> dict[str, object]:
        """Leave out the progress callback, which cannot be sent to another process."""
        return {**self.__dict__, "progress": None}

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """Yield the rows of every input in order. Each gives at least one batch, which may be empty.

        The `wanted` names also serve to find a file's header. See `Source.batches` for the rest.
        """
        parts = self._list_parts()
        lengths = [
            _count_bytes(part, DISK) if self.progress and not _is_pipe(part) else None for part in parts
        ]
        total = None if None in lengths else sum(size or 0 for size in lengths)
        before = 0
        for part, size in zip(parts, lengths, strict=True):
            done = 0
            for batch, done in self._read_part(part, tuple(dict.fromkeys(wanted)), only, DISK):
                yield batch
                if self.progress:
                    self.progress(before + done, total)
            before += done if size is None else size

    @property
    def rereadable(self) -> bool:
        """False if an input is a pipe or standard input, so that `batches` works only once."""
        return not any(map(_is_pipe, self._list_parts()))

    def paths(self) -> Iterator[str | None]:
        """Yield the path of every file that would be read, even in folders. None is standard input."""
        for part in self._list_parts():
            if part.path is None or part.files is None:
                yield part.path
            else:
                yield from (os.path.join(part.path, file) for file in part.files)

    def parts(self) -> list["FileSource"]:
        """Split into sources that separate processes can read. In order, they give the same rows."""
        shares: list[FileSource] = []
        for part in self._list_parts():
            if part.path is None or _is_pipe(part):
                raise TallyError(
                    f"workers cannot share {part.name}, which is a pipe; save it to a file first"
                )
            pieces = [replace(part, path=os.path.abspath(part.path))]
            if part.format == "parquet" and part.row_group is None and _is_plain_parquet(part.path):
                from tallybayes.io.readers import parquet

                pieces = parquet.split_row_groups(pieces[0])
            shares += map(self.select, pieces)
        return shares

    def select(self, part: FilePart) -> "FileSource":
        """Return a source that reads just this part, in the same way but with no progress."""
        share = copy.copy(self)
        share.specs, share._listed_parts = (part.path or "-",), [part]
        return share

    def _list_parts(self) -> list[FilePart]:
        if self._listed_parts is not None:
            return self._listed_parts
        parts = []
        for spec in self.specs:
            part = _parse_spec(spec)
            if part.path is not None and os.path.isdir(part.path):
                from tallybayes.io.containers import layout, listing

                parts += layout.list_parts(
                    replace(part, format=self.format), listing.list_folder(part.path), DISK
                )
            elif part.path is None and self.format in _FOLDER_FORMATS:
                raise _not_a_folder_error(part.name, self.format)
            else:
                parts.append(
                    replace(part, format=self.format or detect.format_from_extension(part.path or ""))
                )
        if sum(part.path is None for part in parts) > 1:
            raise TallyError("standard input can be read only once; give - once")
        self._listed_parts = parts
        return parts

    def _read_part(
        self, part: FilePart, wanted: tuple[str, ...], only: bool, storage: Storage
    ) -> Iterator[tuple[Batch, int]]:
        """Yield each batch of one part, with the number of its bytes read so far."""
        if part.label is not None:
            wanted = tuple(name for name in wanted if name != self.label)
        names = self.columns or self.remembered_columns
        columns = ColumnNames(names, not self.columns) if names else None
        request = Request(wanted, only, self.label, columns, self.marks_bad_rows)
        if part.files is not None:
            from tallybayes.io.readers import folders

            for batch, done in folders.read(part, self.encoding, storage):
                yield self._finish_batch(batch, part, request), done
            return
        with (
            open_stream(None, part.name, self.encoding)
            if part.path is None
            else storage.open(part.path, part.name, self.encoding)
        ) as stream:
            format = detect.detect_format(stream, part.format, self.format is not None, request)
            if format in detect.ARCHIVES:
                yield from self._read_archive(stream, format, part, request)
                return
            if part.format in _FOLDER_FORMATS:
                raise _not_a_folder_error(part.name, part.format)
            part = replace(part, format=format)
            if self.columns and format not in _TABLE_FORMATS:
                notice(
                    f"{part.name} is read as {format}, so --columns (columns= in Python) is not used for it"
                )
            for batch in _read_file(stream, part, request):
                yield self._finish_batch(batch, part, request), stream.bytes_read

    def _read_archive(
        self, stream: Stream, kind: str, part: FilePart, request: Request
    ) -> Iterator[tuple[Batch, int]]:
        """Read an archive as the folder, or the one file, that it holds."""
        if stream.in_archive:
            raise TallyError(
                f"{part.name} is an archive inside an archive, which is not read; unpack the outer one first"
            )
        from tallybayes.io.containers import archives, layout

        with archives.open_archive(stream, kind) as (archive, listing):
            members = layout.list_archive_parts(replace(part, format=self.format), listing, archive)
            lengths = [_count_bytes(member, archive) for member in members]
            before, total = 0, max(sum(lengths), 1)
            for member, length in zip(members, lengths, strict=True):
                member = replace(
                    member,
                    in_folder=member.in_folder or (part.in_folder and member.files is None),
                    partition=part.partition + member.partition,
                )
                for batch, done in self._read_part(member, request.wanted, request.only, archive):
                    if self.format is None and os.sep in (member.path or "") and len(members) == 1:
                        _report_lone_text(batch)
                    yield batch, archive.packed_bytes * (before + done) // total
                before += length

    def _finish_batch(self, batch: Batch, part: FilePart, request: Request) -> Batch:
        """Rename the wanted columns where the format has no header to do that, and add those of the path."""
        if part.files is not None or part.format in ("lines", "fasttext", "mbox", "eml"):
            batch.columns = header.rename_wanted(batch.columns, request.wanted, part.name)
        if not part.in_folder and not part.is_shard and part.label is None:
            return batch
        from tallybayes.io import path_columns

        if part.in_folder or part.is_shard:
            path_columns.add_folder_columns(batch, part, request.wanted, request.only or part.is_shard)
        if part.label is not None:
            label = (
                part.label if part.files is None else path_columns.label_texts(batch, self.label, part.label)
            )
            path_columns.add_label(batch, self.label, label, request.wanted)
        return batch


def _read_file(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Hand a file whose format is known to its reader."""
    if part.format in ("csv", "tsv"):
        from tallybayes.io.readers import orange

        orange.skip_type_rows(stream)
    if part.partition and part.format in ("csv", "tsv", "xlsx"):  # These find their header by its names.
        given = {header.fold_name(name) for name, _ in part.partition}
        wanted = tuple(name for name in request.wanted if header.fold_name(name) not in given)
        request = replace(request, wanted=wanted)
    reader = importlib.import_module(f"tallybayes.io.readers.{_READERS[part.format or 'lines']}")
    # Only training chooses among all the columns, so only there is one that has no name missed.
    is_training = not request.only and (request.label in request.wanted or part.label is not None)
    may_miss = is_training and part.format in ("csv", "tsv", "xlsx") and not request.columns
    stream.marks_bad_bytes = request.marks_bad_rows
    for batch in reader.read(stream, part, request):
        if stream.has_bad_bytes:
            from tallybayes.io.bad_rows import mark_undecodable_rows

            mark_undecodable_rows(batch, stream.encoding)
        may_miss = may_miss and not header.report_unnamed(batch)
        yield header.add_paths(batch, request.wanted)


def _report_lone_text(batch: Batch) -> None:
    """The only file in an archive's folder may be a list of texts, or one document."""
    if batch.format == "lines" and batch.rows > 1 and not batch.first_row:
        notice(
            f"{batch.origin} is the archive's only file, so each of its lines is a row; give --format lines "
            "if that is right, or --format folder if it is one text (format= in Python)"
        )


def _not_a_folder_error(name: str, format: str) -> TallyError:
    return TallyError(f"{name} is not a folder, so --format {format} (format= in Python) cannot read it")


def _parse_spec(spec: str | os.PathLike[str]) -> FilePart:
    """Parse `PATH`, `-` or `LABEL=PATH`. An existing file wins, even if its name has an equals sign."""
    path, label = os.fspath(spec), None
    if isinstance(spec, str) and "=" in spec[1:] and not os.path.exists(spec):
        cuts = [at for at, character in enumerate(spec) if character == "=" and at]
        cut = next((at for at in cuts if os.path.exists(os.path.expanduser(spec[at + 1 :]))), cuts[0])
        label, path = spec[:cut], os.path.expanduser(spec[cut + 1 :])  # A shell may not expand a ~ after =.
    if path == "-" and isinstance(spec, str):
        return FilePart("standard input", None, label=label)
    if not os.path.exists(path):
        hint = f" (read from {os.fspath(spec)!r} as LABEL=PATH)" if label else ""
        raise TallyError(f"cannot read {path or repr(path)}: there is no such file or folder{hint}")
    return FilePart(path, path, label=label)


def _is_pipe(part: FilePart) -> bool:
    if part.path is None or os.path.abspath(part.path).startswith(_DESCRIPTOR_PATHS):
        return True
    return not (os.path.isfile(part.path) or os.path.isdir(part.path))


def _is_plain_parquet(path: str) -> bool:
    with open_stream(path, path, "utf-8") as stream:
        return not stream.compressed and detect.format_from_signature(stream) == "parquet"


def _count_bytes(part: FilePart, storage: Storage) -> int:
    """Return the size of a part that is not a pipe."""
    assert part.path is not None
    if part.files is None:
        return storage.size(part.path)
    return sum(storage.size(os.path.join(part.path, file)) for file in part.files)
