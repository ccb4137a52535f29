"""A column's first rows, and what they look like. Each kind reads these facts to decide on its claim."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import notice, quote_all
from tallybayes.io import convert, spelling
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.header import fold_name
from tallybayes.io.numbers import MISSING, Convention, Parsed, find_convention, parse

MIN_IDENTIFIER_ROWS = 20  # Fewer values than this may all differ by chance.
MOSTLY_DISTINCT = 0.85  # An identifier has at least this many distinct values a row. Some rows may repeat.

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx)$)|[a-z](Id|ID)$")
_ROW_NUMBER_NAME = re.compile(r"(?i)index|row|unnamed: ?\d+")
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED_SCRIPTS}]{{1,2}}|(?<!\\S)[^\\w\\s]*[^\\W\\d]{{1,}}(?![\\w-]*\\d)")
_LEADING_NAME = re.compile(r"([^\W\d_]{3,}|[^\W\d_]{2}(?= ?\*)).*\d")
_ITEM_START = re.compile(r"[|,]")
_LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
_PREFIX_BYTES = 200  # Only the start of each cell is looked at.
_SEARCHED_ROWS = 4096  # A filled cell is looked for in at most this many rows at a time.
_EXAMINED_VALUES = 500  # Words are counted in this many distinct values.


class ColumnPreview:
    """The cells of one column in the first few batches. Each fact is worked out when first asked for."""

    def __init__(
        self,
        name: str,
        parts: list[tuple[Batch, Cells]],
        held: Sequence[Batch] = (),
        later: Iterable[Batch] = (),
    ) -> None:
        """`held` are the whole batches read so far, and `later` those that can be read ahead if need be."""
        self.name, self.parts, self._held, self._later = name, parts, held, later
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
    def is_empty(self) -> bool:
        return all(find_first_filled(cells) is None for _, cells in self.parts)

    @property
    def is_named_like_id(self) -> bool:
        return bool(_ID_NAME.search(self.name))

    @property
    def is_named_like_row_number(self) -> bool:
        return bool(_ROW_NUMBER_NAME.fullmatch(self.name))

    @cached_property
    def numbers(self) -> Floats | None:
        """The numbers that are present, or None if the column is not one of numbers."""
        if self.is_always_text or self.is_boolean or spelling.holds_ranges(self._first_cells):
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

    @property
    def rows(self) -> int:
        return sum(len(cells) for _, cells in self.parts)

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
        return self.has_codes(MOSTLY_DISTINCT)

    def has_codes(self, least_share: float) -> bool:
        """Tell whether the values are short codes, and there are at least so many distinct ones a row."""
        rows, examined = self.filled_rows, self.strings[:_EXAMINED_VALUES]
        if rows < MIN_IDENTIFIER_ROWS or len(self.strings) < least_share * rows:
            return False
        if self.words_per_value >= 1.5 or self.has_names_with_codes or self.has_token_lists:
            return False
        with_digits = sum(any(map(str.isdigit, string)) for string in examined) / len(examined)
        is_named_so = self.is_named_like_id or self.is_named_like_row_number
        return is_named_so or (with_digits > 0.9 and not self.has_addresses)

    @cached_property
    def has_names_with_codes(self) -> bool:
        """Whether most values are one of a few names and then a number, as the payee `MARKT 0412` is."""
        if len(self.strings) < MIN_IDENTIFIER_ROWS or self.is_named_like_id:
            return False
        examined = self.strings[:_EXAMINED_VALUES]
        names = [found[1] for string in examined if (found := _LEADING_NAME.match(string))]
        return len(names) > len(examined) / 2 and 2 <= len(set(names)) <= 0.75 * len(names)

    @cached_property
    def has_token_lists(self) -> bool:
        """Whether the cells are lists of two or more words on average, or uneven lists of their ids."""
        cells, declared = self._first_cells, self._declared_type
        if isinstance(cells, list | np.ndarray):
            lists = [cell for cell in cells[:_EXAMINED_VALUES] if isinstance(cell, _LIST_TYPES)]
            items = [item for cell in lists if getattr(cell, "ndim", 1) for item in islice(cell, 2)]
            are_words = bool(items) and all(isinstance(item, str) for item in items)
            are_ids = bool(items) and all(isinstance(item, int | np.integer) for item in items)
            are_ids = are_ids and len(set(map(len, lists)) - {0}) > 1
        elif hasattr(cells, "value_lengths") and "struct<" not in declared:
            are_words = "string" in declared
            are_ids = "int" in declared and len(set(cells.value_lengths().to_pylist()) - {0, None}) > 1
        else:
            return False
        examined = self.strings[:_EXAMINED_VALUES] if are_words or are_ids else []
        return sum(len(_ITEM_START.findall(string)) for string in examined) >= max(len(examined), 1)

    @property
    def is_prose(self) -> bool:
        """Whether the values have so many words, or vary so much, that their words say more than they do."""
        if self.has_names_with_codes or self.has_token_lists:
            return True
        n_values, words = len(self.strings), self.words_per_value
        varied = n_values > self.filled_rows / 2
        wordy = words >= 3 or (words >= 1.5 and (varied or n_values > 200))
        return wordy or (varied and (words >= 0.9 or self.has_addresses) and n_values >= 50)

    def find_convention(self) -> Convention | None:
        """Return how the column writes its numbers, if a model should remember that."""
        first = parse(self._first_cells, self._first_batch.decimal_comma).convention
        if convert.to_floats(self._first_cells) is not None or (first and first.decimal_mark == "."):
            return find_convention(self.parts)
        # A cell far down may yet show that points group thousands, and so change how its batch is read.
        return find_convention(list(self._select(self._held)) or self.parts, self._select(self._later))

    def find_vector_width(self, strict: bool) -> int | None:
        """Return the usual length of the cells' vectors. If `strict`, they must plainly be vectors."""
        from tallybayes.io.vectors import find_width

        return find_width([cells for _, cells in self.parts], strict)

    def starts_with_long_lists(self, least_width: int) -> bool:
        """Tell whether both of the first two runs of cells have a list of so many numbers, in any form."""
        from tallybayes.io.vectors import find_width

        runs = (cells for cells in (self._first_cells[:5], self._first_cells[5:10]) if len(cells))
        return all((find_width([cells], strict=False) or 0) >= least_width for cells in runs)

    def _select(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Cells]]:
        return ((batch, batch.columns[self.name]) for batch in batches if self.name in batch.columns)

    @cached_property
    def _factorised(self) -> tuple[list[str], Ints]:
        """The distinct cells as text, and each row's index among them."""
        prefixes = [
            cell[:_PREFIX_BYTES]
            for _, cells in self.parts
            for cell in spelling.to_categories(cells).to_bytes()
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
        has_days = any(string.endswith(" days") for string in distinct)  # These may stand beside `same day`.
        if has_leading_zero or has_days or self._declared_type.startswith("dictionary"):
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


def find_first_filled(cells: Cells) -> int | None:
    """Return the first row that is neither empty nor a mark of a missing value, or None if there is none."""
    start, step = 0, 1
    while start < len(cells):
        strings = convert.to_strings(cells[start : start + step])
        texts, codes = convert.factorise(strings)
        is_filled = np.array([text.strip().lower() not in MISSING for text in texts])[codes]
        if is_filled.any():
            return start + int(is_filled.argmax())
        start, step = start + step, min(8 * step, _SEARCHED_ROWS)
    return None
