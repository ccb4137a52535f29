"""The records of finished shards, by which a run that was stopped is resumed.

Each shard has a small file in the output's hidden folder. It is removed before the shard's output is written,
and made once that is whole. So a record never vouches for the output of another model or other flags.
"""

import hashlib
import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from tallybayes._util.atomic import replace_file
from tallybayes.cli.predict.job import Totals
from tallybayes.errors import TallyError
from tallybayes.io.shards import Shard

_FOLDER = ".tallybayes"
_END_BYTES = 65_536  # A compressed file ends with a checksum, and a Parquet file with an index.


@dataclass(frozen=True)
class Records:
    folder: str
    """The output folder."""
    settings: str
    """All but the input that decides what is written: the model's checksum, the flags and the version."""

    def find(self, shard: Shard) -> Totals | None:
        """Return the shard's totals if it is finished, and neither its input nor its output has changed."""
        with suppress(OSError, ValueError, LookupError, TypeError), open(self._locate(shard), "rb") as file:
            record = json.load(file)
            if record["key"] == self.make_key(shard) and record["bytes"] == _measure_output(shard):
                rows, written, bad_rows = record["rows"]
                return Totals(rows, written, bad_rows, Counter(dict(record["scores"])))
        return None

    def make_key(self, shard: Shard) -> str:
        """Digest the settings and the input. Archives and stores often give all their files one time."""
        with open(shard.path, "rb") as file:
            status, head = os.fstat(file.fileno()), file.read(_END_BYTES)
            file.seek(max(status.st_size - _END_BYTES, 0))
            ends = hashlib.sha256(head + file.read(_END_BYTES)).hexdigest()
        return _digest(f"{self.settings} {shard.path} {status.st_size} {status.st_mtime_ns} {ends}")

    def remove(self, shard: Shard) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._locate(shard))

    def save(self, shard: Shard, key: str, totals: Totals) -> None:
        """Record a finished shard. Its `key` must have been made before the input was read."""
        record = {
            "key": key,
            "bytes": _measure_output(shard),
            "rows": [totals.rows, totals.written, totals.bad_rows],
            "scores": sorted(totals.scores.items()),
        }
        os.makedirs(os.path.dirname(path := self._locate(shard)), exist_ok=True)
        with replace_file(path) as file:
            file.write(json.dumps(record, separators=(",", ":")).encode())

    def _locate(self, shard: Shard) -> str:
        name = _digest(shard.name)
        # Some file systems are slow with very many files in one folder, so the records are spread out.
        return os.path.join(self.folder, _FOLDER, name[:2], name)


def checksum_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise TallyError(f"cannot read {path}: {error.strerror or error}") from error


def _measure_output(shard: Shard) -> int | None:
    """Return the output's size, or None if there is none, as for a message that was not kept."""
    return os.path.getsize(shard.target) if os.path.exists(shard.target) else None


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
