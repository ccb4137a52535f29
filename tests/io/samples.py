"""Small inputs that several test files share."""

import io

import openpyxl
import pyarrow.parquet as pq

from .reading import WANTED

ROWS = [{"text": "good day", "label": "ham"}, {"text": "win cash", "label": "spam"}]
TABLE = [WANTED, *(tuple(row.values()) for row in ROWS)]


def parquet(table):
    out = io.BytesIO()
    pq.write_table(table, out)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root
