"""Formats that are not read. Each is named, with a way to convert it, so that none is taken for text."""

import re
from typing import NamedTuple

from tallybayes.errors import TallyError, notice
from tallybayes.io.compression import split_extensions


class _Format(NamedTuple):
    name: str
    extensions: str
    signature: bytes | None
    """Matches the first bytes of a binary format."""
    way_out: str
    """`{path}` stands for the file's name, in quotes."""


def _convert(table: str, modules: str = "pandas") -> str:
    return f"convert it to CSV in Python: import {modules}; {table}.to_csv('data.csv', index=False)"


_UNPACK = "unpack it, and name what it holds"
_EXPORT = "export its rows as CSV or Parquet"
_SAVE_TEXT = "save its text as a .txt file"
_LIBSVM = _Format(
    "libsvm",
    ".libsvm .svm .svmlight",
    None,
    "convert it to CSV in Python: import pandas, sklearn.datasets; "
    "X, y = sklearn.datasets.load_svmlight_file({path}); "
    "pandas.DataFrame(X.toarray()).add_prefix('x').assign(label=y).to_csv('data.csv', index=False)",
)
_YAML = _Format(
    "YAML", ".yaml .yml", None, _convert("pandas.DataFrame(yaml.safe_load(open({path})))", "pandas, yaml")
)
_XML = _Format("XML", ".xml .xrff", None, _convert("pandas.read_xml({path}, parser='etree')"))
_HTML = _Format("HTML", ".html .htm", None, "open its table in a spreadsheet program, and save that as CSV")
_RECORD_FORMATS = (
    _LIBSVM,
    _YAML,
    _Format("TOML", ".toml", None, _EXPORT),
    _Format("CoNLL", ".conll .conllu", None, "write a CSV file with a text and its label in each row"),
    _Format("Vowpal Wabbit", ".vw", None, _EXPORT),
)
_MARKUP_FORMATS = (_XML, _HTML, _Format("RTF", ".rtf", None, _SAVE_TEXT))
"""Unlike those of a record format, the lines of these may well be the texts that the user means."""
_BINARY_FORMATS = (
    _Format("7z", ".7z", rb"7z\xbc\xaf\x27\x1c", _UNPACK),
    _Format("RAR", ".rar", rb"Rar!\x1a\x07", _UNPACK),
    _Format("Unix compress", ".z", rb"\x1f\x9d", _UNPACK),
    _Format("legacy LZMA", ".lzma", rb"\x5d\0\0..\xff{8}", _UNPACK),
    _Format("legacy LZ4", "", rb"\x02\x21\x4c\x18", _UNPACK),
    _Format("lzip", ".lz", rb"LZIP\x01", _UNPACK),
    _Format("Snappy", ".snappy .sz", rb"\xff\x06\0\0sNaPpY", _UNPACK),
    _Format("Brotli", ".br", None, _UNPACK),
    _Format("split zip", ".z01", rb"PK\x07\x08", _UNPACK),
    _Format("Arrow (Feather)", ".feather", rb"ARROW1\0\0", _convert("pandas.read_feather({path})")),
    _Format(
        "Arrow stream",
        ".arrow .arrows",
        rb"\xff{4}..\0\0",
        _convert("pyarrow.ipc.open_stream({path}).read_pandas()", "pyarrow"),
    ),
    _Format(
        "ORC",
        ".orc",
        rb"ORC(?:\n[\x01-\x08\x0b-\x0c\x0e-\x1f]|.{0,2}\0)",
        _convert("pandas.read_orc({path})"),
    ),
    _Format("Avro", ".avro", rb"Obj\x01", _EXPORT),
    _Format("SQLite", ".sqlite .sqlite3", rb"SQLite format 3\0", _EXPORT),
    _Format("DuckDB", ".duckdb", rb".{8}DUCK.\0\0\0", _EXPORT),
    _Format(
        "pickle",
        ".pkl .pickle .joblib",
        rb"\x80[\x02-\x05]",
        "if you trust it, " + _convert("pandas.read_pickle({path})"),
    ),
    _Format(
        "NumPy", ".npy .npz", rb"\x93NUMPY", "load it with numpy.load, and give the arrays to Classifier"
    ),
    _Format("HDF5", ".h5 .hdf5", rb"\x89HDF\r\n", _EXPORT),
    _Format("MATLAB", ".mat", rb"MATLAB \d\.\d MAT-file", _EXPORT),
    _Format("R data", ".rds .rda .rdata", rb"(?:RDX\d\n)?X\n\0\0\0", "save it from R with write.csv"),
    _Format("Stata", ".dta", rb"<stata_dta>", _convert("pandas.read_stata({path})")),
    _Format("SPSS", ".sav .zsav", rb"\$FL[23]@\(#\)", _EXPORT),
    _Format("SAS", ".sas7bdat .xpt", None, _EXPORT),
    _Format("spaCy", ".spacy", None, "write each document's text and label to a CSV file"),
    _Format("Outlook", ".pst .ost .msg", rb"!BDN.{4}S[MO]", "export the mail as mbox or .eml files"),
    _Format("PDF", ".pdf", rb"%PDF-\d\.\d[\r\n]", _SAVE_TEXT),
    _Format("word processor", ".doc .docx .odt", None, _SAVE_TEXT),
    _Format("PNG", "", rb"\x89PNG\r\n", "remove it from the data"),
    _Format("JPEG", "", rb"\xff\xd8\xff", "remove it from the data"),
)
_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
_LIBSVM_LINE = rf"{_NUMBER}(?:,\d+)*(?:\s+qid:\d+)?(?:\s+(?:0|[1-9]\d*):{_NUMBER})++\s*(?:#.*)?"


def refuse_by_signature(head: bytes, name: str) -> None:
    """Raise if these are the first bytes of a binary format that is not read."""
    for format in _BINARY_FORMATS:
        if format.signature and re.match(format.signature, head, re.DOTALL):
            raise _make_error(format, name)


def refuse_by_extension(name: str) -> None:
    """Raise if the extension of a file that is not text is that of a binary format that is not read."""
    if format := _find_by_extension(name, _BINARY_FORMATS):
        raise _make_error(format, name)


def refuse_by_text(lines: list[str], name: str) -> None:
    """Raise if these are plainly the first lines of a text format that is not read."""
    if format := _find_by_text(lines):
        raise _make_error(format, name, is_text=True)


def check_plain_lines(lines: list[str], name: str, needs_labels: bool) -> None:
    """Check a text that is about to be read as plain lines, given the first of them.

    Another format is refused if its lines cannot be what is meant, and otherwise gets a notice.
    """
    records = _find_by_extension(name, _RECORD_FORMATS)
    if not (format := records or _find_by_extension(name, _MARKUP_FORMATS) or _find_by_text(lines)):
        return
    if records or needs_labels:
        raise _make_error(format, name, is_text=True)
    notice(
        f"{name} looks like {format.name}, which is not supported, so each of its lines is read as a text; "
        f"give --format lines if that is right (format= in Python), or else {_describe_way_out(format, name)}"
    )


def _find_by_extension(name: str, formats: tuple[_Format, ...]) -> _Format | None:
    extension = split_extensions(name)[0]
    return next((format for format in formats if extension in format.extensions.split()), None)


def _find_by_text(lines: list[str]) -> _Format | None:
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    top = "\n".join(lines[:3])
    # A line such as `5 10:30` is too little to go by, and the last line may be cut short.
    if top.count(":") > 2 and all(
        re.fullmatch(_LIBSVM_LINE, line.strip()) for line in lines[:-1][:3] or lines
    ):
        return _LIBSVM
    if re.match(r"%YAML|---\n(?:- )?\w+:\s|(?:\w+:\n *)?- \w+: .*\n +\w+:", top):
        return _YAML
    if re.fullmatch(r"(?i)<\?xml [^>]*>|<!doctype html[^>]*>|<html[^>]*>", top.partition("\n")[0].strip()):
        return _XML if top.startswith("<?") else _HTML
    return None


def _describe_way_out(format: _Format, name: str) -> str:
    return format.way_out.replace("{path}", repr(name))


def _make_error(format: _Format, name: str, is_text: bool = False) -> TallyError:
    as_text = " (--format lines, or format= in Python, reads each line as a text)" if is_text else ""
    way_out = _describe_way_out(format, name)
    return TallyError(f"{name} is in the {format.name} format, which is not supported{as_text}; {way_out}")
