"""A column's first rows, and what they look like. Each kind reads these facts to decide on its claim."""

import re
from functools import cached_property

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import notice, quote_all
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.header import fold_name
from tallybayes.io.numbers import Parsed, parse

MIN_IDENTIFIER_ROWS = 20  # Fewer values than this may all differ by chance.
MOSTLY_DISTINCT = 0.95  # An identifier has at least this many distinct values a row.

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx)$)|[a-z](Id|ID)$")
_ROW_NUMBER_NAME = re.compile(r"(?i)index|row|unnamed: ?\d+")
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED_SCRIPTS}]{{1,2}}|(?<!\\S)[^\\w\\s]*[^\\W\\d]{{1,}}(?![\\w-]*\\d)")
_PREFIX_BYTES = 200  # Only the start of each cell is looked at.
_EXAMINED_VALUES = 500  # Words are counted in this many distinct values.


class ColumnPreview:
    """The cells of one column in the first few batches. Each fact is worked out when first asked for."""

    def __init__(self, name: str, parts: list[tuple[Batch, Cells]]) -> None:
        self.name, self.parts = name, parts
        self._first_batch, self._first_cells = parts[0]
        cells = self._first_cells
        self._declared_type = str(getattr(cells, "type", getattr(cells, "dtype", "")))

    @property
    def is_always_text(self) -> bool:
        """Whether the column is text whatever it holds: it is called `text`, or is a part of a message."""
        return fold_name(self.name) == "text" or self._first_batch.format in ("mbox", "eml", "maildir")

    @cached_property
    def is_boolean(self) -> bool:
        cells = self._first_cells
        return self._declared_type == "bool" or (
            isinstance(cells, list) and any(isinstance(cell, bool) for cell in cells)
        )

    @property
    def is_named_like_id(self) -> bool:
        return bool(_ID_NAME.search(self.name))

    @property
    def is_named_like_row_number(self) -> bool:
        return bool(_ROW_NUMBER_NAME.fullmatch(self.name))

    @cached_property
    def numbers(self) -> Floats | None:
        """The numbers that are present, or None if the column is not one of numbers."""
        if self.is_always_text or self.is_boolean:
            return None
        typed = [floats for _, cells in self.parts if (floats := convert.to_floats(cells)) is not None]
        values = np.concatenate(typed) if len(typed) == len(self.parts) else None
        if values is None or np.isnan(values).all():
            values = self._parse_numbers()
        return None if values is None else values[~np.isnan(values)]

    @cached_property
    def strings(self) -> list[str]:
        """The distinct cells that are not missing, as text."""
        distinct, _ = self._factorised
        return [string for string, filled in zip(distinct, self._is_filled, strict=True) if filled]

    @cached_property
    def filled_rows(self) -> int:
        """How many rows are not missing."""
        return int(self._is_filled[self._factorised[1]].sum())

    @cached_property
    def words_per_value(self) -> float:
        examined = self.strings[:_EXAMINED_VALUES]
        return sum(len(_WORD.findall(string)) for string in examined) / max(len(examined), 1)

    @property
    def has_addresses(self) -> bool:
        """Whether some value looks like an e-mail address or a URL."""
        return any("@" in string or "://" in string for string in self.strings[:_EXAMINED_VALUES])

    @cached_property
    def is_code_per_row(self) -> bool:
        """Whether nearly every row has a short code of its own, such as `T-10482`."""
        rows, examined = self.filled_rows, self.strings[:_EXAMINED_VALUES]
        if rows < MIN_IDENTIFIER_ROWS or len(self.strings) < MOSTLY_DISTINCT * rows:
            return False
        if self.words_per_value >= 1.5:
            return False
        with_digits = sum(any(map(str.isdigit, string)) for string in examined) / len(examined)
        is_named_so = self.is_named_like_id or self.is_named_like_row_number
        return is_named_so or (with_digits > 0.9 and not self.has_addresses)

    @property
    def is_prose(self) -> bool:
        """Whether the values have so many words, or vary so much, that their words say more than they do."""
        n_values, words = len(self.strings), self.words_per_value
        varied = n_values > self.filled_rows / 2
        wordy = words >= 3 or (words >= 1.5 and (varied or n_values > 200))
        return wordy or (varied and (words >= 0.9 or self.has_addresses) and n_values >= 50)

    def find_vector_width(self, strict: bool) -> int | None:
        """Return the usual length of the cells' vectors. If `strict`, they must plainly be vectors."""
        from tallybayes.io.vectors import find_width

        return find_width([cells for _, cells in self.parts], strict)

    def starts_with_long_lists(self, least_width: int) -> bool:
        """Tell whether both of the first two runs of cells have a list of so many numbers, in any form."""
        from tallybayes.io.vectors import find_width

        runs = (cells for cells in (self._first_cells[:5], self._first_cells[5:10]) if len(cells))
        return all((find_width([cells], strict=False) or 0) >= least_width for cells in runs)

    @cached_property
    def _factorised(self) -> tuple[list[str], Ints]:
        """The distinct cells as text, and each row's index among them."""
        prefixes = [
            cell[:_PREFIX_BYTES]
            for _, cells in self.parts
            for cell in convert.to_strings(cells).to_categories().to_bytes()
        ]
        return convert.factorise(StringColumn.from_bytes(prefixes))

    @cached_property
    def _parsed(self) -> Parsed:
        return parse(self._factorised[0], self._first_batch.decimal_comma)

    @property
    def _is_filled(self) -> Flags:
        """Which of the distinct cells are neither empty nor a mark of a missing value, such as `NA`."""
        return ~np.isnan(self._parsed.values) | self._parsed.unreadable

    def _parse_numbers(self) -> Floats | None:
        """Read the cells as numbers that are written as text. Return None if they are not."""
        (distinct, codes), parsed = self._factorised, self._parsed
        has_leading_zero = any(re.fullmatch(r"0\d+", string) for string in distinct)  # As a postcode may.
        if has_leading_zero or self._declared_type.startswith("dictionary"):
            return None
        readable = ~np.isnan(parsed.values)
        good_rows, bad_rows = readable[codes].sum(), parsed.unreadable[codes].sum()
        enough = readable.sum() >= 5
        # A few stray cells among numbers are more likely slips than categories. Reading will name them.
        if good_rows and (not bad_rows or (enough and bad_rows <= 0.05 * good_rows)):
            return parsed.values[codes]
        if enough and bad_rows < good_rows:
            strays = sorted(string for string, bad in zip(distinct, parsed.unreadable, strict=True) if bad)
            notice(
                f"column {self.name!r} is mostly numbers, but is not read as such because of "
                f"{quote_all(strays, 3)}; if it should be, correct or empty those cells"
            )
        return None
