"""Deciding each column's kind, once, from the first rows."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features import labels, reading
from tallybayes.features.schema import Column, Kind, Schema
from tallybayes.io import convert, numbers
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.header import fold_name

PREFIX_ROWS = 10_000
_ENOUGH_ROWS = 20  # Fewer values than this may all differ by chance.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx)$)|[a-z](Id|ID)$")
_ROW_NAME = re.compile(r"(?i)index|row|unnamed: ?\d+")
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
        raise TallyError(f"{held[0].origin if held else 'the data'} has no rows to learn from")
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
    return named and settled and not (batch.raw_rows and batch.raw_rows.format == "fasttext")


def _has_lists(batch: Batch, rows: int, label: str) -> bool:
    if label not in batch.columns:
        return False
    items, lengths = labels.flattened(batch.columns[label][:rows])
    if lengths is not None and rows > 1 and lengths.min() == lengths.max() > 1 and _are_flags(items):
        raise TallyError(
            "the labels are rows of 0 and 1, like an indicator matrix; give each row a list of the labels "
            "that it has"
        )
    always_lists = batch.raw_rows is not None and batch.raw_rows.format == "fasttext"
    return lengths is not None and (not always_lists or bool((lengths > 1).any()))


def _are_flags(items: Cells) -> bool:
    values = convert.to_floats(items)
    return values is not None and bool(np.isin(values, (0, 1)).all())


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
    if fold_name(name) == "text" or (batch.raw_rows and batch.raw_rows.format in ("mbox", "eml", "maildir")):
        return "text", False
    declared = str(getattr(sample, "type", getattr(sample, "dtype", "")))
    if declared == "bool" or (isinstance(sample, list) and any(isinstance(cell, bool) for cell in sample)):
        return "category", False
    coded = declared.startswith("dictionary")
    typed = [floats for _, column in parts if (floats := convert.to_floats(column)) is not None]
    if len(typed) == len(parts) and not np.isnan(np.concatenate(typed)).all():
        return _kind_of_numbers(name, np.concatenate(typed))
    texts = StringColumn.from_bytes(
        [c[:200] for _, column in parts for c in convert.to_strings(column).to_categories().to_bytes()]
    )
    spellings, codes = convert.factorise(texts)
    found = numbers.parse(spellings, batch.decimal_comma)
    readable, unreadable = ~np.isnan(found.values), found.unreadable
    padded = any(re.fullmatch(r"0\d+", spelling) for spelling in spellings)  # Such as a postcode.
    # A few stray cells among numbers are more likely slips than categories. Reading will name them.
    strays = readable.sum() >= 5 and unreadable[codes].sum() <= 0.05 * readable[codes].sum()
    if readable.any() and not padded and not coded and (strays or not unreadable.any()):
        return _kind_of_numbers(name, found.values[codes])
    if not padded and not coded and readable.sum() >= 5 and unreadable[codes].sum() < readable[codes].sum():
        odd = sorted(spelling for spelling, bad in zip(spellings, unreadable, strict=True) if bad)
        notice(
            f"column {name!r} is mostly numbers, but is not read as such because of {listed(odd, 3)}; "
            "if it should be, correct or empty those cells"
        )
    filled = readable | unreadable
    values = [spelling for spelling, kept in zip(spellings, filled, strict=True) if kept]
    return _kind_of_words(name, values, int(filled[codes].sum()))


def _kind_of_words(name: str, values: list[str], rows: int) -> tuple[Kind, bool]:
    """From the distinct values of some rows that are not empty."""
    if not rows:
        return "category", False
    some = values[:500]
    words = sum(len(_WORD.findall(value)) for value in some) / len(some)
    addresses = any("@" in value or "://" in value for value in some)
    if rows >= _ENOUGH_ROWS and len(values) >= 0.95 * rows and words < 1.5:
        digits = sum(any(map(str.isdigit, value)) for value in some) / len(some)
        if _ID_NAME.search(name) or _ROW_NAME.fullmatch(name) or (digits > 0.9 and not addresses):
            return "text", True
    varied = len(values) > rows / 2
    wordy = words >= 3 or (words >= 1.5 and (varied or len(values) > 200))
    if wordy or (varied and (words >= 0.9 or addresses) and len(values) >= 50):
        return "text", False
    _report_lookalikes(name, values)
    return "category", False


def _report_lookalikes(name: str, values: list[str]) -> None:
    alike: dict[str, list[str]] = {}
    for value in sorted(values):
        if len(value) > 2:  # In short codes, case is usually meant.
            plain = unicodedata.normalize("NFKC", value).casefold().strip().removesuffix(".")
            alike.setdefault(plain, []).append(value)
    if several := next((spellings for spellings in alike.values() if len(spellings) > 1), None):
        notice(f"column {name!r} has {listed(several, 3)}, which look alike but are separate values")


def _kind_of_numbers(name: str, values: Floats) -> tuple[Kind, bool]:
    """Whole numbers may name their rows, or name things, and not measure them."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(values) < 2 or (distinct != np.round(distinct)).any():
        return "number", False
    if _ID_NAME.search(name) or _ROW_NAME.fullmatch(name):
        if len(distinct) >= 0.95 * len(values):
            return "number", True
        return "category" if _ID_NAME.search(name) else "number", False
    counts_up = len(distinct) == len(values) and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return "number", len(values) >= _ENOUGH_ROWS and bool(counts_up)
