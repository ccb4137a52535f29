"""The input formats, and detecting which one a file is in."""

import re
from collections.abc import Sequence

from tallybayes.errors import TallyError, notice
from tallybayes.io.compression import split_extensions
from tallybayes.io.header import fold_name
from tallybayes.io.stream import Stream

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", "fasttext", "lines", "mbox", "maildir", "eml", "folder")

_EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
    ".mbox": "mbox",
    ".mbx": "mbox",
    ".eml": "eml",
}

_HINT_CHARACTERS = 2**14
_MAIL_FIELDS = {"from", "to", "subject", "date", "received", "return-path", "delivered-to", "message-id"}

ENVELOPE = rb"From (?:[^\r\n]*\d:\d\d[^\r\n]*|\S+[ \t]*)\r?\n(?=>?[!-9;-~]+:|>From )"
"""Matches the line that starts a message in an mbox: a sender, usually a time, and then a header line."""


def format_from_extension(path: str) -> str | None:
    """Return the format that a file's extension stands for, or None."""
    return _EXTENSIONS.get(split_extensions(path)[0])


def format_from_contents(stream: Stream, wanted: Sequence[str]) -> str:
    """Detect a format from the first bytes, without consuming them. The default is plain lines."""
    head = stream.peek(lines=1)
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        if b"xl/" in head or b"[Content_Types].xml" in head:
            return "xlsx"
        raise TallyError(f"{stream.name} is a zip archive; unpack it and name the files or the folder")
    if head.startswith(b"From ") and re.match(ENVELOPE, stream.peek(lines=2)):
        return "mbox"
    text = head[: 2**20].decode(stream.encoding, errors="replace").lstrip("\ufeff \t\r\n")
    line = re.split(r"[\r\n]", text, maxsplit=1)[0].rstrip()
    if line.startswith("__label__"):
        return "fasttext"
    if line.startswith("{") and _is_json_object(line, truncated=len(line) == len(text) and len(head) > 2**20):
        return "jsonl"
    if re.match(r'\[\s*\{\s*"', text):
        return "jsonl"
    if wanted and re.search(r"[,\t;|]", line):
        from tallybayes.io.readers.csv import sniff

        dialect = sniff.sniff_dialect(text.encode(errors="replace"), wanted)
        # A sentence may have a column's name between commas, but then the lines below are not a table.
        # Names with no space before them count as a header anyway, since the first row may be cut short.
        if (
            dialect
            and not dialect.header
            and dialect.matches
            and (dialect.is_table or dialect.has_unspaced_names)
        ):
            return "tsv" if dialect.separator == "\t" else "csv"
    if format := _guess_from_hints(text[:_HINT_CHARACTERS].splitlines()[:10], wanted):
        notice(
            f"{stream.name} is read as plain lines, one text each, but looks like {format}; "
            f"give --format {format} if it is, or --format lines if not (format= in Python)"
        )
    return "lines"


def _guess_from_hints(lines: list[str], wanted: Sequence[str]) -> str | None:
    """Return a format that these first lines resemble. That is enough for a notice, but not to act on."""
    if len(lines) < 2:
        return None
    fields = {line.partition(":")[0].lower() for line in lines if ":" in line}
    if len(fields & _MAIL_FIELDS) > 1 and re.match(r"[!-9;-~]+:", lines[0]):
        return "eml"
    names = set(map(fold_name, wanted))
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if line]
    for separator in "\t,;|":
        regular = (
            len(unquoted) > 1
            and separator in unquoted[0]
            and len({line.count(separator) for line in unquoted}) == 1
        )
        headers = (line for line in lines if separator in line and f"{separator} " not in line)
        named = any(fold_name(cell.strip('"')) in names for line in headers for cell in line.split(separator))
        if named or (regular and f"{separator} " not in unquoted[0]):
            return "tsv" if separator == "\t" else "csv"
    return "csv" if fold_name(lines[0].strip('"')) in names else None


def _is_json_object(line: str, truncated: bool) -> bool:
    """Whether a line is a JSON object or, if it is `truncated`, starts like one."""
    import json

    try:
        json.loads(line)
    except RecursionError:
        return True
    except ValueError:
        return truncated and re.match(r'\{\s*"', line) is not None
    return True
