"""`EditIds`: the ids of the edits that a model file has had, so that a retry is not applied twice.

They are in a SQLite file beside the model. The two files cannot change in one step, and after a crash a
`learn` command may replace the model, so its contents cannot show whether an edit reached it. Instead:

1. The new model is written under a fixed name, the staged file.
2. The ids are recorded as pending.
3. The staged file is renamed to be the model.

The rename changes the model and removes the staged file in one step. So whatever happens afterwards, the
pending ids were applied exactly if the staged file is gone.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple

KEPT_IDS = 100_000

_LONGEST_NAME = 48  # In characters, of up to 4 bytes each. The names made from it must fit in 255 bytes.
_TABLES = """
CREATE TABLE IF NOT EXISTS edits (id TEXT UNIQUE NOT NULL, digest BLOB, model_rows REAL, is_pending INTEGER);
CREATE INDEX IF NOT EXISTS pending_edits ON edits (is_pending) WHERE is_pending;
"""


class Receipt(NamedTuple):
    digest: bytes
    """A hash of the edit, which tells a retry from another edit with the same id."""
    model_rows: float
    """How many rows the model had after it."""


class EditIds:
    """Use one only while the model's lock is held."""

    def __init__(self, database: sqlite3.Connection, staged_path: str) -> None:
        self._database, self.staged_path = database, staged_path

    def find(self, edit_id: str) -> Receipt | None:
        query = "SELECT digest, model_rows FROM edits WHERE id = ?"
        found = self._database.execute(query, [edit_id]).fetchone()
        return None if found is None else Receipt(*found)

    def add_pending(self, receipts: Mapping[str, Receipt]) -> None:
        """Record the edits that the staged file holds."""
        with self._database as database:
            rows = [(edit_id, *receipt) for edit_id, receipt in receipts.items()]
            database.executemany("INSERT INTO edits VALUES (?, ?, ?, 1)", rows)
            database.execute("DELETE FROM edits WHERE rowid <= last_insert_rowid() - ?", [KEPT_IDS])

    def settle(self) -> None:
        """Keep the pending ids if their model took its place, and otherwise drop them with it."""
        was_abandoned = os.path.exists(self.staged_path)
        change = "DELETE FROM edits" if was_abandoned else "UPDATE edits SET is_pending = 0"
        with self._database as database:
            database.execute(f"{change} WHERE is_pending")
        if was_abandoned:
            os.unlink(self.staged_path)


@contextmanager
def open_edit_ids(model_path: str) -> Iterator[EditIds]:
    """Open the ids of a model, and settle those of the last edit."""
    folder, name = os.path.split(os.path.realpath(model_path))
    if len(name) > _LONGEST_NAME:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
    with closing(sqlite3.connect(os.path.join(folder, f".{name}.ids"))) as database:
        database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;" + _TABLES)
        ids = EditIds(database, os.path.join(folder, f".{name}.staged"))
        ids.settle()
        yield ids
