"""`ModelFile`: the model that a server answers with, kept the same as its file.

The file is the only record. An edit is made as the command `learn` makes it: under the model's lock, to what
the file holds then, and saved before anyone is told.
"""

import os
import shutil
import sqlite3
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from starlette.exceptions import HTTPException

from tallybayes import modelfile
from tallybayes._util import atomic
from tallybayes.errors import TallyError, notice, quote
from tallybayes.model.model import Model
from tallybayes.modelfile.container import PREAMBLE
from tallybayes.server.edit_ids import EditIds, Receipt, open_edit_ids
from tallybayes.server.edits import Edit
from tallybayes.training.notices import report_if_tuning_is_due

_Stamp: TypeAlias = tuple[int, int, int] | None
_Outcome: TypeAlias = float | Exception


class _Loaded(NamedTuple):
    model: Model
    stamp: _Stamp
    """That of the file when it was last looked at, even if it could not be loaded then."""
    preamble: bytes | None
    """The start of that file, which has its checksum, or None if it could not be loaded."""


class ModelFile:
    """Any number of threads may use one."""

    def __init__(self, path: str, encoder: str | None = None, threads: int = 1) -> None:
        self.path, self.threads, self._encoder = path, threads, encoder
        self._loaded = self._load()
        self._loading, self._editing = threading.Lock(), threading.Lock()
        self._waiting: deque[tuple[Edit, Future[float]]] = deque()
        self._said_tuning_is_due = False
        self.failed_loads = 0

    @property
    def model(self) -> Model:
        return self._loaded.model

    def has_changed(self) -> bool:
        """Tell whether `refresh` has work to do. This is quick enough to ask for each request."""
        return _read_stamp(self.path) != self._loaded.stamp

    def refresh(self) -> None:
        """Load the file if it has changed. If it is missing, cut short or damaged, keep the last model."""
        with self._loading:
            if (stamp := _read_stamp(self.path)) == self._loaded.stamp:
                return
            try:
                self._loaded = self._load()
            except TallyError as error:
                self._loaded = _Loaded(self.model, stamp, None)
                self.failed_loads += 1
                notice(f"still answering with the last model: {error}")

    def prepare_to_edit(self) -> None:
        """Raise `TallyError` unless edits can be made, and clear away any that a crash cut short."""
        self.model.require_tally("serve with --writable")
        try:
            with atomic.lock_file(self.path), open_edit_ids(self.path):
                pass
        except (OSError, sqlite3.Error) as error:
            raise TallyError(f"cannot keep the ids of edits beside {self.path}: {error}") from error

    def edit(self, edit: Edit) -> float:
        """Apply an edit, and return how many rows the model then has, once it is on disk.

        Edits that arrive while others are being saved are saved together.
        """
        result: Future[float] = Future()
        self._waiting.append((edit, result))
        with self._editing:
            if not result.done():
                edits, results = zip(
                    *(self._waiting.popleft() for _ in range(len(self._waiting))), strict=True
                )
                for each, outcome in zip(results, self._try_edits(edits), strict=True):
                    if isinstance(outcome, Exception):
                        each.set_exception(outcome)
                    else:
                        each.set_result(outcome)
        return result.result()

    def _try_edits(self, edits: Sequence[Edit]) -> list[_Outcome]:
        try:
            with atomic.lock_file(self.path), open_edit_ids(self.path) as ids:
                return self._apply_edits(edits, ids)
        except (TallyError, OSError, sqlite3.Error) as error:
            return [HTTPException(503, f"the edit was not saved: {error}") for _ in edits]
        except Exception as error:  # Each thread that waits must hear of it.
            return [error] * len(edits)

    def _apply_edits(self, edits: Sequence[Edit], ids: EditIds) -> list[_Outcome]:
        with self._loading:
            # Two files may have one stamp where the clock is coarse, and an edit must not undo the later.
            if self.has_changed() or _read_preamble(self.path) != self._loaded.preamble:
                self._loaded = self._load()
            model = original = self.model
        outcomes: list[_Outcome] = []
        receipts: dict[str, Receipt] = {}
        for edit in edits:
            if edit.id is not None and (receipt := receipts.get(edit.id) or ids.find(edit.id)):
                conflict = HTTPException(409, f"the id {quote(edit.id)} was used for another edit")
                outcomes.append(receipt.model_rows if receipt.digest == edit.digest else conflict)
                continue
            try:
                model = edit.apply(model, self.threads)
            except Exception as error:  # A bad edit must not fail those that came with it.
                outcomes.append(error)
                continue
            outcomes.append(model.n_rows)
            if edit.id is not None:
                receipts[edit.id] = Receipt(edit.digest, model.n_rows)
        if model is not original:
            self._save(model, receipts, ids)
            self._said_tuning_is_due = self._said_tuning_is_due or report_if_tuning_is_due(model)
        return outcomes

    def _save(self, model: Model, receipts: dict[str, Receipt], ids: EditIds) -> None:
        """Take the three steps that `edit_ids.py` describes."""
        target, staged = os.path.realpath(self.path), ids.staged_path
        Path(staged).touch()  # Saving keeps the permissions of the file that it replaces.
        shutil.copymode(target, staged)
        modelfile.save(model, staged)
        saved = _Loaded(model, _read_stamp(staged), _read_preamble(staged))
        if receipts:
            ids.add_pending(receipts)
        with self._loading:
            atomic.rename_over(staged, target)
            self._loaded = saved
        atomic.sync_folder(os.path.dirname(target))

    def _load(self) -> _Loaded:
        # These are read first, so that a change during the loading is noticed afterwards.
        stamp, preamble = _read_stamp(self.path), _read_preamble(self.path)
        model = modelfile.load(self.path, self._encoder)
        if model.schema.encoder is not None:
            from tallybayes.encoder.locate import open_encoder

            open_encoder(model.schema.encoder)
        if model.classes:
            _ = list(model.scorer.columns)  # No request then waits for the weights.
        return _Loaded(model, stamp, preamble)


def _read_stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _read_preamble(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(PREAMBLE.size)
    return b""
