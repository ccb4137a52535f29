"""Copying plain lines or mail messages as the input has them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io import format_value
from tallybayes.io.batch import Batch
from tallybayes.io.writers.fields import encode_lines
from tallybayes.io.writers.output_columns import AddedColumns


class VerbatimEncoder:
    """Copies the input's own lines or messages and adds nothing, so that the command acts as a filter."""

    def __init__(self, format: str, terminal: bool) -> None:
        self.format = format
        self.terminal = terminal

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        accepted = ("lines", "fasttext") if self.format == "lines" else ("mbox", "eml")
        if batch.raw_rows is None or batch.raw_rows.format not in accepted:
            copied = "plain lines" if self.format == "lines" else "mail"
            raise TallyError(
                f"the output format {self.format} copies {copied}, which {batch.origin} does not hold; "
                "choose csv, tsv, jsonl or parquet"
            )
        lines, messages = batch.raw_rows.lines or [], batch.raw_rows.messages or []
        if keep is not None:
            lines, messages = list(compress(lines, keep.tolist())), list(compress(messages, keep.tolist()))
        if self.format == "mbox":
            from tallybayes.io.readers.mail import mbox

            data = b"".join(messages if batch.format == "mbox" else map(mbox.add_envelope, messages))
            if not self.terminal:
                yield data
                return
            lines = [line.decode(errors="replace") for line in data.splitlines()]
        yield encode_lines(map(format_value.escape_controls, lines) if self.terminal else lines, None)
