"""`FileSource`: some files, folders or pipes, read as one stream of batches."""

import codecs
import copy
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tallybayes.errors import TallyError, notice
from tallybayes.io import detect, header, sizes
from tallybayes.io.batch import Batch, FileCells
from tallybayes.io.detect import FORMATS
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import opened

# Each module has `read(stream, source, request)`, and is imported only when it is needed.
_READERS = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "parquet": "parquet",
    "xlsx": "excel",
    "fasttext": "lines",
    "lines": "lines",
    "mbox": "mail",
    "eml": "mail",
}


class FileSource:
    """Sources named by a path, by `-` for standard input, or as `LABEL=PATH`. Nothing is read until asked.

    for batch in FileSource(["spam=junk.mbox", "ham=inbox.mbox"]).batches(["body", "label"]): ...
    """

    from_file = True

    def __init__(
        self,
        specs: Sequence[str | os.PathLike[str]],
        *,
        format: str | None = None,
        encoding: str = "utf-8",
        label: str = "label",
        progress: Callable[[int, int | None], None] | None = None,
    ) -> None:
        if format is not None and format not in FORMATS:
            raise TallyError(f"there is no format {format!r}; --format takes {', '.join(FORMATS)}")
        try:
            "".encode(codecs.lookup(encoding).name)
        except (LookupError, ValueError) as error:
            raise TallyError(
                f"there is no text encoding {encoding!r}; --encoding takes a name such as cp1252 or utf-16"
            ) from error
        self.specs = tuple(specs)
        self.format = format
        self.encoding = encoding
        self.label = label
        self.progress = progress
        self._listed: list[FilePart] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "progress": None}

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """The rows of every source, in order. Each source gives at least one batch, which may be empty.

        `wanted` finds the header, and those columns come under the names given, whatever their case in
        the file. With `only`, the others may be left unread, and the batches are not for a `Writer`.
        """
        sources = self._sources()
        lengths = [_size(source) for source in sources] if self.progress else [None] * len(sources)
        total = None if None in lengths else sum(size or 0 for size in lengths)
        before = 0
        for source, size in zip(sources, lengths, strict=True):
            done = 0
            for batch, done in self._read(source, tuple(dict.fromkeys(wanted)), only):
                yield batch
                if self.progress:
                    self.progress(before + done, total)
            before += done if size is None else size

    @property
    def rereadable(self) -> bool:
        """False if a source is standard input or a pipe, so that `batches` works only once."""
        return not any(map(_is_pipe, self._sources()))

    def paths(self) -> Iterator[str | None]:
        """The path of every file that would be read, those in folders included. None is standard input."""
        for source in self._sources():
            if source.path is None or source.files is None:
                yield source.path
            else:
                yield from (os.path.join(source.path, file) for file in source.files)

    def parts(self) -> list["FileSource"]:
        """Pieces that other processes can read apart. Their rows, in order, are this one's."""
        parts = []
        for source in self._sources():
            if source.path is None or _is_pipe(source):
                raise TallyError(
                    f"workers cannot share {source.name}, which is a pipe; save it to a file first"
                )
            pieces = [replace(source, path=os.path.abspath(source.path))]
            if source.format == "parquet" and source.row_group is None and _is_plain_parquet(source.path):
                from tallybayes.io.readers import parquet

                pieces = parquet.row_groups(pieces[0])
            for piece in pieces:
                part = copy.copy(self)
                part.specs, part._listed = (piece.path or "-",), [piece]
                parts.append(part)
        return parts

    def _sources(self) -> list[FilePart]:
        if self._listed is not None:
            return self._listed
        sources = []
        for spec in self.specs:
            source = _named(spec)
            if source.path is not None and os.path.isdir(source.path):
                from tallybayes.io.readers import folders

                sources += folders.sources(replace(source, format=self.format))
            elif self.format in ("folder", "maildir"):
                raise TallyError(f"{source.name} is not a folder, so --format {self.format} cannot read it")
            else:
                sources.append(
                    replace(source, format=self.format or detect.format_from_extension(source.path or ""))
                )
        if sum(source.path is None for source in sources) > 1:
            raise TallyError("standard input can be read only once; give - once")
        self._listed = sources
        return sources

    def _read(self, source: FilePart, wanted: tuple[str, ...], only: bool) -> Iterator[tuple[Batch, int]]:
        """Each batch of one source, with the bytes read so far."""
        if source.label is not None:
            wanted = tuple(name for name in wanted if name != self.label)
        request = Request(wanted, only, self.label)
        if source.files is not None:
            from tallybayes.io.readers import folders

            for batch, done in folders.read(source, self.encoding):
                yield self._finished(batch, source, wanted), done
            return
        with opened(source.path, source.name, self.encoding) as stream:
            source = replace(source, format=source.format or detect.format_from_contents(stream, wanted))
            reader = importlib.import_module(f"tallybayes.io.readers.{_READERS[source.format or 'lines']}")
            for batch in reader.read(stream, source, request):
                yield self._finished(batch, source, wanted), stream.done

    def _finished(self, batch: Batch, source: FilePart, wanted: tuple[str, ...]) -> Batch:
        """Give the columns that a format names itself the spelling asked for, and add the source's label."""
        columns = dict(batch.columns)
        if source.files is not None or source.format in ("lines", "fasttext", "mbox", "eml"):
            cells = list(columns.values())
            columns = {
                name: cells[at]
                for name, at in header.find_columns(list(columns), wanted, source.name).items()
            }
        if source.label is not None:
            # A label column of the file's own would be taken for evidence.
            own = [
                name
                for name in batch.names
                if name not in wanted and header.fold_name(name) == header.fold_name(self.label)
            ]
            if own and batch.rows and not batch.first_row:
                notice(f"{source.name}: every row is labelled {source.label!r}, whatever {own[0]!r} holds")
            columns = {name: cells for name, cells in columns.items() if name not in own}
            columns[self.label] = labels = _repeated(source.label, batch.rows)
            batch.unread = tuple(name for name in batch.unread if name not in own)
            if batch.raw_rows and batch.raw_rows.fields is not None and not own:
                batch.raw_rows.fields.append((self.label, labels))
        batch.columns = columns
        return batch


def _named(spec: str | os.PathLike[str]) -> FilePart:
    path, label = os.fspath(spec), None
    if isinstance(spec, str) and "=" in spec[1:] and not os.path.exists(spec):
        cuts = [at for at, character in enumerate(spec) if character == "=" and at]
        cut = next((at for at in cuts if os.path.exists(os.path.expanduser(spec[at + 1 :]))), cuts[0])
        label, path = spec[:cut], os.path.expanduser(spec[cut + 1 :])  # A shell may leave this ~ alone.
    if path == "-" and isinstance(spec, str):
        return FilePart("standard input", None, label=label)
    if not os.path.exists(path):
        hint = f" (read from {os.fspath(spec)!r} as LABEL=PATH)" if label else ""
        raise TallyError(f"cannot read {path or repr(path)}: there is no such file or folder{hint}")
    return FilePart(path, path, label=label)


def _is_pipe(source: FilePart) -> bool:
    if source.path is None or os.path.abspath(source.path).startswith(
        ("/dev/stdin", "/dev/fd/", "/proc/self/")
    ):
        return True
    return not (os.path.isfile(source.path) or os.path.isdir(source.path))


def _is_plain_parquet(path: str) -> bool:
    with opened(path, path, "utf-8") as stream:
        return not stream.compressed


def _size(source: FilePart) -> int | None:
    if source.path is None or _is_pipe(source):
        return None
    if source.files is None:
        return os.path.getsize(source.path)
    return sum(os.path.getsize(os.path.join(source.path, file)) for file in source.files)


def _repeated(label: str, rows: int) -> FileCells:
    if rows <= sizes.SHORT_LABEL_ROWS:
        return [label] * rows
    from tallybayes.io import arrow

    return arrow.repeated(label, rows)
