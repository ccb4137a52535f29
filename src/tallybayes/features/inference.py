"""Deciding the schema, once, from the first rows of the data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tallybayes._util import limits
from tallybayes._util.typing import FilePath
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.context import RANDOM_COLUMN, read_with_marks
from tallybayes.features.extract import no_such_column, require_labels
from tallybayes.features.first_rows import PREVIEW_ROWS, FirstRows
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.io.header import fold_name
from tallybayes.io.memory import JOIN_TOKENS
from tallybayes.io.source import Source
from tallybayes.kinds import KINDS, list_flags
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.column import AnyColumn, Guess
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.vector.embedding import EmbeddingColumn

_WIDE_AS_AN_EMBEDDING = 100
_SHARED_WORDS = 5


@dataclass(frozen=True)
class ColumnSpec:
    """What the user has said about the columns."""

    template: Schema
    """The schema as far as it is known. If it has columns, only those are used; if not, they are inferred."""
    ignore: tuple[str, ...] = ()
    encoder: FilePath | None = None
    """The name or the folder of a sentence encoder for the text columns."""

    @property
    def wanted(self) -> list[str]:
        """Every column that the user has named, all of which the data must have."""
        template = self.template
        return [
            template.label,
            *template.inputs,
            *([template.weight] if template.weight else []),
            *self.ignore,
        ]

    @property
    def is_explicit(self) -> bool:
        """Whether the user has chosen the columns, so that the others need not be read."""
        return bool(self.template.columns)

    def read(self, source: Source, all_columns: bool = False) -> Iterator[Batch]:
        """Yield the source's batches, with the columns that training needs or with all of them."""
        from tallybayes.io.label_flags import read_labelled

        only = self.is_explicit and not all_columns
        label, inputs = self.template.label, self.template.inputs
        return read_with_marks(
            source, lambda more: read_labelled(source, self.wanted + more, label, inputs, only)
        )


def infer_schema(spec: ColumnSpec, batches: Iterator[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """Return the schema that the first `PREVIEW_ROWS` rows suggest, and all the batches, from the start."""
    from tallybayes.features.multilabel import infer_multilabel

    template = spec.template
    first_rows = FirstRows(batches)
    preview = _read_preview(spec, first_rows.read())
    first = preview[0][0]
    names = list(dict.fromkeys(name for batch, _ in preview for name in batch.names))
    if RANDOM_COLUMN in template.inputs:
        raise TallyError(f"column {RANDOM_COLUMN!r} says how rows were picked, and cannot be evidence")
    if absent := [name for name in spec.wanted if name not in names]:
        raise no_such_column(first, absent, "was asked for")
    used = {source for batch, _ in preview for name in spec.wanted for source in batch.trace(name)}
    assigned = {*spec.wanted, *used, RANDOM_COLUMN}
    unassigned = [name for name in names if name not in assigned]
    nested = {} if spec.is_explicit else _find_nested(spec, preview)
    if len(template.columns or unassigned) > limits.COLUMNS:
        raise TallyError(f"the data has more than the limit of {limits.COLUMNS:,} columns")
    columns = [
        _complete(column, first_rows) if column.needs_preview else column for column in template.columns
    ] or _infer_columns(unassigned, nested, first_rows)
    columns = [part for column in columns for part in column.split()]
    if len({column.name for column in columns}) < len(columns):
        [(taken, _)] = Counter(column.name for column in columns).most_common(1)
        raise TallyError(f"the model needs the name of column {taken!r} for a part of another; rename it")
    if spec.encoder is not None:
        columns += _embed_texts(columns, spec.encoder)
    evidence = [name for name in names if name not in (template.label, template.weight)]
    if not first.named and not spec.is_explicit and len(evidence) >= _WIDE_AS_AN_EMBEDDING:
        notice(f"X is read as {len(evidence):,} columns; if its rows are embeddings, pass {{'vector': X}}")
    elif not first.named and not spec.is_explicit and _share_words(evidence, first_rows):
        notice(f"X is read as a table of {len(evidence):,} columns; {JOIN_TOKENS}")
    schema = replace(
        template,
        columns=tuple(sorted(columns, key=lambda column: column.name)),
        multilabel=infer_multilabel(template, preview),
        width=len(evidence) if not first.named and evidence != ["text"] else None,
    )
    options = schema.text_options
    if "pairs" not in options.families or not schema.has_text:
        options = replace(options, buckets=0)
    return schema.with_text_options(options), first_rows.replay(None if spec.is_explicit else names)


def _read_preview(spec: ColumnSpec, batches: Iterator[Batch]) -> list[tuple[Batch, int]]:
    """Return the first batches that have rows, each with how many of them to look at."""
    preview: list[tuple[Batch, int]] = []
    room, origin = PREVIEW_ROWS, None
    for batch in batches:
        origin = origin or batch.origin
        if batch.rows:
            require_labels(batch, spec.template.label)
            preview.append((batch, min(room, batch.rows)))
            room -= min(room, batch.rows)
            if not room or _is_settled(spec, batch):
                break
    if not preview:
        raise TallyError(f"{origin or 'the data'} has no rows to learn from")
    return preview


def _is_settled(spec: ColumnSpec, batch: Batch) -> bool:
    """Tell whether more rows could not change the schema, so that a stream need not be kept waiting."""
    if batch.format == "fasttext":  # Any later line may have a second label.
        return False
    if any(column.needs_preview for column in spec.template.columns):
        return False
    others = [name for name in batch.names if name not in spec.wanted]
    has_all = all(name in batch.names for name in spec.wanted)
    return has_all and (spec.is_explicit or (others == ["text"] and not batch.open_ended))


def _find_nested(spec: ColumnSpec, preview: list[tuple[Batch, int]]) -> dict[str, list[str]]:
    """Map each column of objects that the user has not named to the paths of its unnamed fields."""
    from tallybayes.io import field_paths

    nested: dict[str, list[str]] = {}
    for batch, rows in preview:
        named = {fold_name(each) for name in spec.wanted for each in (name, *batch.trace(name))}
        for name, cells in batch.columns.items():
            if name not in spec.wanted and name not in nested and field_paths.holds_objects(cells[:rows]):
                paths = field_paths.list_paths(name, cells)
                nested[name] = [path for path in paths if fold_name(path) not in named]
    return nested


def _infer_columns(names: list[str], nested: dict[str, list[str]], first_rows: FirstRows) -> list[AnyColumn]:
    """Give each column a kind. Objects, and then ids, are set aside unless there is nothing better."""
    paths = [path for own in nested.values() for path in own]
    advice = (
        f"name fields such as {quote_all(paths, 6)} with --text, --category or --number (the arguments of "
        "those names in Python), along with every other column to use"
    )
    if not names:
        raise TallyError(
            "the data has no column to learn from, besides the labels" + (f"; {advice}" if paths else "")
        )
    guesses = [_guess_kind(name, first_rows) for name in names if name not in nested]
    whole = [name for name in names if name in nested]
    if whole and all(guess.is_identifier for guess in guesses):
        notice(f"the nested values of {quote_all(whole)} are read whole, keys and all; better, {advice}")
        guesses += [_guess_kind(name, first_rows) for name in whole]
    elif paths:
        unused = [name for name, own in nested.items() if own]
        notice(f"set aside the nested values of {quote_all(unused)}; to use some, {advice}")
    evidence = [guess.column for guess in guesses if not guess.is_identifier]
    identifiers = [guess.column for guess in guesses if guess.is_identifier]
    if evidence and identifiers:
        flags = [f"--{kind}" for kind in list_flags()]
        notice(
            f"set aside {quote_all([column.name for column in identifiers])}: a different value in nearly "
            f"every row, like an id. To choose the columns yourself, use {', '.join(flags[:-1])} and "
            f"{flags[-1]} (the arguments of those names in Python)"
        )
    return evidence or identifiers


def _share_words(names: list[str], first_rows: FirstRows) -> bool:
    """Tell whether an array's columns draw on one stock of words, as places in lists of tokens do."""
    previews = [first_rows.preview(name) for name in names]
    if len(names) < 2 or not all(isinstance(preview.parts[0][1][0], str) for preview in previews):
        return False
    words = Counter(string for preview in previews for string in preview.strings if string.isalpha())
    return sum(count > 1 for count in words.values()) >= _SHARED_WORDS


def _embed_texts(columns: list[AnyColumn], name_or_folder: FilePath) -> list[EmbeddingColumn]:
    """Make a column of embeddings for each column of text."""
    from tallybayes.encoder.locate import find_encoder

    if not (texts := [column.name for column in columns if column.is_text]):
        raise TallyError(
            "an encoder embeds text, but no column was read as text; name one with --text (text= in Python). "
            "Once any column is named, only named columns are used"
        )
    encoder = find_encoder(name_or_folder)
    embeddings = [EmbeddingColumn.beside(name, encoder) for name in texts]
    if taken := sorted({column.name for column in columns} & {column.name for column in embeddings}):
        raise TallyError(f"the encoder needs the name of column {quote_all(taken)}; rename that column")
    return embeddings


def _complete(column: AnyColumn, first_rows: FirstRows) -> AnyColumn:
    preview = first_rows.preview(column.name)
    return column.complete((preview.is_empty and first_rows.preview_filled(column.name)) or preview)


def _guess_kind(name: str, first_rows: FirstRows) -> Guess:
    """Guess from the first rows or, if the column is empty there, from the first that fill it."""
    preview = first_rows.preview(name)
    guess = _ask_kinds(preview)
    if not isinstance(guess.column, CategoryColumn) or not preview.is_empty:
        return guess
    if filled := first_rows.preview_filled(name):
        return _ask_kinds(filled)
    if not first_rows.is_all:
        notice(
            f"column {name!r} is empty in the first {first_rows.n_rows:,} rows, so it is read as a category; "
            "if it holds something else, put some rows that fill it first"
        )
    return guess


def _ask_kinds(preview: ColumnPreview) -> Guess:
    return next(guess for kind in reversed(KINDS.values()) if (guess := kind.infer(preview)) is not None)
