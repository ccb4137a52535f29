"""Deciding each column's kind, once, from the first rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from tallybayes import limits
from tallybayes._native import Texts
from tallybayes.arrays import Floats
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features import cells, labels, numbers, reading
from tallybayes.features.schema import Column, Kind, Schema
from tallybayes.sources.batch import Batch, Cells
from tallybayes.sources.header import folded

PREFIX_ROWS = 10_000
_ENOUGH_ROWS = 20  # Fewer values than this may all differ by chance.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx)$|^(index|row|unnamed: ?\d+)$)|[a-z](Id|ID)$")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]{{1,2}}|(?<!\\S)[^\\w\\s]*[^\\W\\d]{{1,}}(?![\\w-]*\\d)")


@dataclass(frozen=True)
class Layout:
    """What the user has said of the columns."""

    template: Schema
    """The schema, but for its columns. Lists of labels may yet make it multi-label."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """If any are given, only these columns are used."""
    ignore: tuple[str, ...] = ()

    @property
    def wanted(self) -> list[str]:
        weight = [self.template.weight] if self.template.weight else []
        return [self.template.label, *self.kinds, *weight, *self.ignore]


def infer(layout: Layout, batches: Iterator[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """The schema that the first `PREFIX_ROWS` rows suggest, and all the batches again."""
    held: list[Batch] = []
    prefix: list[tuple[Batch, int]] = []
    room = PREFIX_ROWS
    for batch in batches:
        held.append(batch)
        if batch.rows:
            reading.require_labels(batch, layout.template.label)
            prefix.append((batch, min(room, batch.rows)))
            room -= prefix[-1][1]
            if not room or _plain_already(layout, batch):
                break
    if not prefix:
        raise TallyError(f"{held[0].origin or 'the data' if held else 'the data'} has no rows to learn from")
    first = prefix[0][0]
    names = list(dict.fromkeys(name for batch, _ in prefix for name in batch.names))
    if absent := [name for name in layout.wanted if name not in names]:
        raise reading.no_column(first, absent, "was asked for")
    kinds = dict(layout.kinds) or _kinds([name for name in names if name not in layout.wanted], prefix)
    template = layout.template
    own = [name for name in names if name not in (template.label, template.weight)]
    schema = replace(
        template,
        columns=tuple(Column(name, kind) for name, kind in sorted(kinds.items())),
        multilabel=template.multilabel or any(_has_lists(*part, template.label) for part in prefix),
        width=len(own) if not first.named and own != ["text"] else None,
    )
    if "pairs" not in schema.families or not schema.has_text:
        schema = replace(schema, buckets=0)
    return schema, chain(_drained(held), batches)


def _drained(held: list[Batch]) -> Iterator[Batch]:
    while held:
        yield held.pop(0)


def _plain_already(layout: Layout, batch: Batch) -> bool:
    """Whether more rows could not change the schema, so that a stream need not be held."""
    others = [name for name in batch.names if name not in layout.wanted]
    named = all(name in batch.names for name in layout.wanted)
    settled = bool(layout.kinds) or (others == ["text"] and not batch.open_ended)
    return named and settled and not (batch.original and batch.original.format == "fasttext")


def _has_lists(batch: Batch, rows: int, label: str) -> bool:
    if label not in batch.columns:
        return False
    lengths = labels.flattened(batch.columns[label][:rows])[1]
    always_lists = batch.original is not None and batch.original.format == "fasttext"
    return lengths is not None and (not always_lists or bool((lengths > 1).any()))


def _kinds(names: list[str], prefix: list[tuple[Batch, int]]) -> dict[str, Kind]:
    if len(names) > limits.COLUMNS:
        raise TallyError(f"the data has more than the limit of {limits.COLUMNS:,} columns")
    kinds: dict[str, Kind] = {}
    identifiers: dict[str, Kind] = {}
    for name in names:
        parts = [(batch, batch.columns[name][:rows]) for batch, rows in prefix if name in batch.columns]
        kind, identifies = _kind(name, parts)
        (identifiers if identifies else kinds)[name] = kind
    if not kinds and not identifiers:
        raise TallyError("the data has no column to learn from, besides the labels")
    if kinds and identifiers:
        notice(
            f"set aside {listed(list(identifiers))}: a different value in nearly every row, like an id. "
            "To choose the columns yourself, use --text, --category and --number"
        )
    return kinds or identifiers


def _kind(name: str, parts: list[tuple[Batch, Cells]]) -> tuple[Kind, bool]:
    """A column's kind, and whether it seems only to identify its rows."""
    batch, sample = parts[0]
    if folded(name) == "text" or (batch.original and batch.original.format in ("mbox", "eml", "maildir")):
        return "text", False
    declared = str(getattr(sample, "type", getattr(sample, "dtype", "")))
    if declared == "bool" or (isinstance(sample, list) and any(isinstance(cell, bool) for cell in sample)):
        return "category", False
    coded = declared.startswith("dictionary")
    typed = [floats for _, column in parts if (floats := cells.floats(column)) is not None]
    if len(typed) == len(parts) and not np.isnan(np.concatenate(typed)).all():
        return "number", _counts_rows(name, np.concatenate(typed))
    texts = Texts.of_bytes(
        [c[:200] for _, column in parts for c in cells.texts(column).categories().encoded()]
    )
    spellings, codes = cells.distinct(texts)
    found = numbers.parse(spellings, batch.decimal_comma)
    readable, unreadable = ~np.isnan(found.values), found.unreadable
    padded = any(re.fullmatch(r"0\d+", spelling) for spelling in spellings)  # Such as a postcode.
    # A few stray cells among numbers are more likely slips than categories. Reading will name them.
    strays = readable.sum() >= 5 and unreadable[codes].sum() <= 0.05 * readable[codes].sum()
    if readable.any() and not padded and not coded and (strays or not unreadable.any()):
        return "number", _counts_rows(name, found.values[codes])
    filled = readable | unreadable
    rows, values = int(filled[codes].sum()), [s for s, kept in zip(spellings, filled, strict=True) if kept]
    if not rows:
        return "category", False
    some = values[:500]
    words = sum(len(_WORD.findall(value)) for value in some) / len(some)
    if rows >= _ENOUGH_ROWS and len(values) >= 0.95 * rows and words < 1.5:
        digits = sum(any(map(str.isdigit, value)) for value in some) / len(some)
        if _ID_NAME.search(name) or (digits > 0.9 and not any("@" in v or "://" in v for v in some)):
            return "text", True
    varied = len(values) > rows / 2
    wordy = words >= 3 or (words >= 1.5 and (varied or len(values) > 200))
    return "text" if wordy or (varied and words >= 0.9 and len(values) >= 50) else "category", False


def _counts_rows(name: str, values: Floats) -> bool:
    values = values[~np.isnan(values)]
    whole = bool((values == np.round(values)).all()) and len(np.unique(values)) == len(values)
    if _ID_NAME.search(name):
        return whole and len(values) > 1
    return (
        whole and len(values) >= _ENOUGH_ROWS and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    )
