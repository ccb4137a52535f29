"""The limits on a spreadsheet. It is loaded whole, so they are checked before it is."""

import io
import re
import zipfile
import zlib
from typing import IO

from tallybayes._util import limits
from tallybayes.errors import TallyError
from tallybayes.io import sizes

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_WAY_OUT = "save the sheet as CSV, which is streamed"


def check_workbook(data: bytes, name: str) -> None:
    """Raise if a workbook is too large to load. One that is no sound zip archive is left to its reader."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            members = [member for member in book.infolist() if "/media/" not in member.filename]
            if sum(member.file_size for member in members) > limits.SHEET_BYTES:
                raise TallyError(
                    f"{name} expands past the limit of {limits.SHEET_BYTES // 2**20} MiB for a spreadsheet; "
                    f"{_WAY_OUT}"
                )
            for member in members:
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                    with book.open(member) as sheet:
                        _check_rectangle(sheet, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        return


def _check_rectangle(sheet: IO[bytes], name: str) -> None:
    """One stray cell far from the rest makes a small file fill the memory. Its declared size may not say."""
    columns: set[bytes] = set()
    rows: list[int] = []
    rest = b""
    while block := sheet.read(sizes.BLOCK_BYTES):
        text, rest = rest + block, block[-200:]
        if not (cells := _FILLED_CELL.findall(text)):
            continue
        letters, numbers = zip(*cells, strict=True)
        columns.update(letters)
        rows = sorted([*rows, *map(int, set(numbers))])
        rows = [rows[0], rows[-1]]
        left, right = min(columns, key=_number_column), max(columns, key=_number_column)
        width = _number_column(right) - _number_column(left) + 1
        if width * (rows[1] - rows[0] + 1) > limits.SHEET_CELLS:
            raise TallyError(
                f"{name} has a sheet that spans {left.decode()}{rows[0]}:{right.decode()}{rows[1]} or more, "
                f"which is over the limit of {limits.SHEET_CELLS:,} cells; delete any stray cells far from "
                f"the table, or {_WAY_OUT}"
            )


def _number_column(letters: bytes) -> int:
    """Count the columns up to this one: A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
