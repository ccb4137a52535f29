"""The input formats, and detecting which one a file is in."""

import re
from collections.abc import Sequence

from tallybayes.errors import notice
from tallybayes.io.compression import split_extensions
from tallybayes.io.header import fold_name
from tallybayes.io.readers.request import ColumnNames, Request
from tallybayes.io.stream import Stream

FORMATS = (
    "csv",
    "tsv",
    "jsonl",
    "parquet",
    "xlsx",
    "arff",
    "fasttext",
    "lines",
    "mbox",
    "maildir",
    "eml",
    "folder",
)
ARCHIVES = ("tar", "zip")
ARCHIVE_EXTENSIONS = (".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst", ".zip")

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
    ".xlsb": "xlsx",
    ".ods": "xlsx",
    ".arff": "arff",
    ".mbox": "mbox",
    ".mbx": "mbox",
    ".eml": "eml",
    ".emlx": "eml",
}

_HINT_CHARACTERS = 2**14
_TAR_BLOCK = 512
_LONE_LABEL = r"(?:^|\s)__label__[^\s,;]+(?:\s|$)"
_OFFICE_MEMBER = (
    rb"\[Content_Types\]\.xml|_rels/|docProps/|mimetype|Configurations2/"
    rb"|xl/(?:workbook|worksheets/|_rels/|styles\.|theme/|sharedStrings|drawings/|comments)"
)
"""Matches the name of the first member of a zip archive that is a workbook, or another office document."""
_MAIL_FIELDS = {"from", "to", "subject", "date", "received", "return-path", "delivered-to", "message-id"}

_ENVELOPE = rb"From (?:[^\r\n]*\d:\d\d[^\r\n]*|\S*[ \t]*)\r?\n(?=>?[!-9;-~]+:|>From )"
"""Matches the line that starts an mbox: usually a sender and a time, and then a header line."""
_TEXT_LIKE_SIGNATURES = (b"%PDF", b"<stata", b"MATLAB", b"Obj", b"ORC", b"$FL", b"PK", b"Rar!", b"LZIP")
"""The starts of the binary formats whose first bytes could be those of a text."""


def format_from_extension(path: str) -> str | None:
    """Return the format that a file's extension stands for, or None."""
    return _EXTENSIONS.get(split_extensions(path)[0])


def detect_format(stream: Stream, stated: str | None, is_given: bool, request: Request) -> str:
    """Return a file's format, or one of `ARCHIVES`, without consuming any of it.

    `stated` is the format that the user gave (`is_given`) or that the extension stands for. The signature
    of a binary format overrules it. With `request.columns`, text may be a table that has no header.
    """
    format = format_from_signature(stream)
    if format and not (format == "xlsx" and stated == "eml"):  # Outlook's messages start as old workbooks do.
        return format
    if stated is None:
        return _format_from_text(stream, request)
    columns = request.columns
    if stated in ("csv", "tsv") and not is_given and not (columns and _fit_names(stream, columns)):
        lines = _decode_head(stream, stream.peek()[:_HINT_CHARACTERS]).splitlines()[:10] or [""]
        labelled = ["__label__" in line and re.search(_LONE_LABEL, line) is not None for line in lines]
        if labelled[0] and (len(lines) == 1 or any(labelled[1:])):
            return "fasttext"
        if lines[0].startswith(("%", "@")) and _is_arff(_decode_head(stream, stream.peek())):
            return "arff"
        if ":" in lines[0] or lines[0].startswith(("<", "---", "%")):  # A header seldom looks like this.
            from tallybayes.io import unsupported

            unsupported.refuse_by_text(lines, stream.name)
    return stated


def format_from_signature(stream: Stream) -> str | None:
    """Return the binary format that the first bytes show, if any. Raise if it is one that is not read."""
    head = stream.peek()
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    is_binary = b"\0" in head[:_TAR_BLOCK]
    if not is_binary and head[:8].isascii() and not head.startswith(_TEXT_LIKE_SIGNATURES):
        return None
    from tallybayes.io import unsupported

    is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    if is_zip or head.startswith(b"\xd0\xcf\x11\xe0"):  # The second starts the older office formats.
        unsupported.refuse_by_extension(stream.name)
        is_sheet = format_from_extension(stream.name) == "xlsx" or re.match(_OFFICE_MEMBER, head[30:80])
        return "xlsx" if is_sheet or not is_zip else "zip"
    if is_binary and _is_tar_header(stream.peek(size=_TAR_BLOCK)[:_TAR_BLOCK]):
        return "tar"
    unsupported.refuse_by_signature(head, stream.name)
    if is_binary and (extension := split_extensions(stream.name)[0]) in ARCHIVE_EXTENSIONS:
        # It is empty or damaged, and must not pass for text.
        return "zip" if extension == ".zip" else "tar"
    return None


def _is_tar_header(block: bytes) -> bool:
    """The oldest kind of header has no signature, but every kind has a checksum."""
    checksum = b"%o" % sum(block[:148] + b" " * 8 + block[156:])
    return block[257:263] in (b"ustar\0", b"ustar ") or block[148:156].strip(b"\0 ").lstrip(b"0") == checksum


def _decode_head(stream: Stream, head: bytes, strip: str = "\ufeff \t\r\n") -> str:
    return head[: 2**20].decode(stream.encoding, errors="replace").lstrip(strip)


def _is_arff(text: str) -> bool:
    return re.match(r"(?i)(?:%.*\s+)*+@relation\s.*\s+(?:%.*\s+)*+@attribute\s", text) is not None


def _is_fasttext(lines: list[str]) -> bool:
    """Whether the first line has a label or, since a line may have none, most of the others do."""
    labelled = [re.search(r"(?:^|\s)__label__\S", line) is not None for line in lines if line.strip()]
    return bool(labelled) and (labelled[0] or 2 * sum(labelled) > len(labelled))


def _fit_names(stream: Stream, columns: ColumnNames) -> str | None:
    """Return the format in which text is a table with these columns. Given by the user, they always do."""
    from tallybayes.io.readers.csv import unheaded

    head = _decode_head(stream, stream.peek(lines=1), strip="\ufeff").encode(errors="replace")
    if separator := unheaded.fits_lines(head, columns):
        return "tsv" if separator == "\t" else "csv"
    return None if columns.is_remembered else "csv"


def _format_from_text(stream: Stream, request: Request) -> str:
    """Detect a text format from the first lines. The default is plain lines."""
    wanted, columns = request.wanted, request.columns
    head = stream.peek(lines=1)
    if head.startswith(b"From ") and re.match(_ENVELOPE, stream.peek(lines=2)):
        return "mbox"
    text = _decode_head(stream, head)
    if text.startswith(("%", "@")) and _is_arff(text):
        return "arff"
    line = re.split(r"[\r\n]", text, maxsplit=1)[0].rstrip()
    if line.startswith("__label__"):
        return (columns and _fit_names(stream, columns)) or "fasttext"
    if line.startswith("{") and _is_json_object(line, truncated=len(line) == len(text) and len(head) > 2**20):
        return "jsonl"
    if line == "{":  # A pipe may not have brought the next line yet.
        text = _decode_head(stream, stream.peek(lines=2))
    if re.match(r'\[\s*\{\s*"|\{\s*"[^"\n]*"\s*:\s*[\[{]\s*[{"\n]|\{[ \r]*\n\s*"[^"\n]*"\s*:', text):
        return "jsonl"
    if columns and re.match(r'\[\s*\[|\["', text):
        return "jsonl"
    if columns and (format := _fit_names(stream, columns)):
        return format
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
    lines = text[:_HINT_CHARACTERS].splitlines()[:10]
    if _is_fasttext([line, *lines[1:]]):
        return "fasttext"
    from tallybayes.io import unsupported

    if b"\0" in head or "\ufffd" in line:  # Otherwise a name such as `train.br` is that of a text.
        unsupported.refuse_by_extension(stream.name)
    unsupported.check_plain_lines(lines, stream.name, request.label in wanted)
    if format := _guess_from_hints(lines, wanted):
        notice(
            f"{stream.name} is read as plain lines, one text each, but looks like {format}; "
            f"give --format {format} if it is, or --format lines if not (format= in Python)"
            + ("" if format == "eml" else ". A table with no header needs --columns (columns=)")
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
