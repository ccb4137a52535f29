"""Naming sources, and what holds for every format: compression, encodings, pipes and parts."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes.errors import TallyError
from tallybayes.io import sizes
from tallybayes.io.files import FileSource

from .reading import WANTED, read, rows_of
from .samples import tree

CSV = "text,label\ncafé,ham\n"
JSONL = '{"text": "café", "label": "ham"}\n'
ROWS = [{"text": "café", "label": "ham"}]
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("codec", CODECS)
def test_compression_is_told_by_the_contents(file, codec):
    data = CODECS[codec](CSV.encode()) + CODECS[codec](b"tea,spam\n")
    for name in (f"a.CSV.{codec}", "a.csv", "a"):
        assert read(file(name, data)) == [*ROWS, {"text": "tea", "label": "spam"}]


@pytest.mark.parametrize("codec", CODECS)
def test_a_compressed_file_cut_short_is_refused(file, codec):
    data = CODECS[codec]("".join(f"line {number}\n" for number in range(5000)).encode())
    with pytest.raises(TallyError, match="damaged or cut short"):
        read(file(f"a.txt.{codec}", data[: len(data) // 2]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.jsonl", JSONL), ("a", CSV)])
def test_another_encoding_is_read_only_when_it_is_asked_for(file, name, text, encoding):
    path = file(name, text.encode(encoding))
    assert read(path, encoding=encoding) == ROWS
    with pytest.raises(TallyError, match=f"{name}, line .*--encoding"):
        read(path)


def test_bytes_that_are_not_utf8_are_refused_with_their_line(file, small_blocks):
    with pytest.raises(TallyError, match="line 10001: "):
        read(file("a.txt", "é\n".encode() * 10_000 + b"\xe9\n"))


@pytest.mark.parametrize(
    ("specs", "options", "message"),
    [
        (["absent.csv"], {}, "absent.csv: there is no such file"),
        (["spam=absent.csv"], {}, "as LABEL=PATH"),
        (["-", "a=-"], {}, "only once"),
        (["-"], {"format": "doc"}, r"--format \(format= in Python\) takes csv"),
        (["-"], {"format": "maildir"}, "not a folder"),
        (["-"], {"encoding": "base64"}, "no text encoding"),
    ],
)
def test_a_source_that_cannot_be_read_is_refused(specs, options, message):
    with pytest.raises(TallyError, match=message):
        rows_of(FileSource(specs, **options))


@pytest.mark.parametrize("count", [2, 2000])
def test_a_label_before_a_path_is_given_to_every_row(file, count):
    data = FileSource(
        [f"not spam={file('a=b.txt', 'x' + os.linesep)}", f"é={file('b.txt', chr(10) * count)}"]
    )
    assert [row["label"] for row in rows_of(data)] == ["not spam"] + ["é"] * count


def test_a_file_with_an_equals_sign_in_its_name_is_a_file(file):
    assert read(str(file("day=1.csv", CSV))) == ROWS


def test_a_label_before_a_path_replaces_the_files_own_with_a_notice(file, caplog):
    path = file("a.csv", "text,Queue\nhi,billing\n")
    assert read(f"sales={path}", ["text", "queue"], label="queue") == [{"text": "hi", "queue": "sales"}]
    assert "labelled 'sales', whatever 'Queue' holds" in caplog.text


def test_parts_hold_the_same_rows_and_survive_pickling(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "FILES_PER_PART", 2)
    monkeypatch.chdir(tree(tmp_path, {"a.csv": CSV, **{f"mail/ham/{n}": str(n) for n in range(3)}}))
    pq.write_table(pa.table({"text": list("abcde")}), "b.parquet", row_group_size=2)
    data = FileSource(["a.csv", "spam=b.parquet", "mail"], progress=lambda done, total: None)
    whole, parts = rows_of(data), pickle.loads(pickle.dumps(data.parts()))
    monkeypatch.chdir("mail")
    assert len(parts) == 1 + 3 + 2
    assert [row for part in parts for row in rows_of(part)] == whole
    assert next(parts[3].batches(WANTED)).where(0) == "b.parquet, row 5"


def test_progress_counts_the_bytes_of_every_file(file, small_blocks):
    paths = [file("a.txt", "hello\n" * 20_000), file("b.csv.gz", gzip.compress(CSV.encode()))]
    seen = []
    rows_of(FileSource(paths, progress=lambda *pair: seen.append(pair)))
    total = sum(path.stat().st_size for path in paths)
    assert len(seen) > 2 and seen == sorted(seen) and seen[-1] == (total, total)


@pytest.mark.parametrize("format", ["csv", "jsonl", "gzip", "parquet"])
def test_standard_input_is_read_once(monkeypatch, format):
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), table)
    contents = {"csv": CSV.encode(), "jsonl": JSONL.encode(), "gzip": gzip.compress(CSV.encode())}
    monkeypatch.setattr(
        sys, "stdin", SimpleNamespace(buffer=io.BytesIO(contents.get(format, table.getvalue())))
    )
    data = FileSource(["-"])
    assert rows_of(data) == ROWS
    assert not data.rereadable
    with pytest.raises(TallyError, match="save it to a file"):
        data.parts()


@pytest.mark.skipif(os.name != "posix", reason="needs select on a pipe")
@pytest.mark.parametrize("text", ["café\n", CSV, JSONL])
def test_rows_are_handed_on_while_a_pipe_stays_open(monkeypatch, text):
    near, far = os.pipe()
    with open(near, "rb") as source, ThreadPoolExecutor(1) as pool, open(far, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=source))
        sink.write(text.encode())
        assert pool.submit(next, FileSource(["-"]).batches(["text"])).result(timeout=10).rows == 1


def imported_by_copying(paths, formats):
    script = """
import os, sys
import numpy as np
from tallybayes.io.files import FileSource
from tallybayes.io.writers import Writer
from tallybayes.io.writers.output_columns import DictionaryColumn
for format in sys.argv[1].split():
    for path in sys.argv[2:]:
        with Writer(os.devnull, format) as writer:
            for batch in FileSource([path]).batches(["text"]):
                ones = np.ones(batch.rows, int)
                added = {"a": DictionaryColumn(["x", "y"], ones), "b": ones / 3, "c": ones > 0}
                writer.write(batch, added, ones > 0)
print(*sys.modules)
"""
    command = [sys.executable, "-c", script, formats, *map(str, paths)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_one_message_imports_little(file):
    paths = [file("a.txt", "hi, you\n"), file("a.jsonl", JSONL), file("a.eml", "Subject: hi\n\nyou\n")]
    assert "pyarrow" not in imported_by_copying(paths, "csv jsonl")
    assert "pyarrow.compute" not in imported_by_copying([file("a.csv", CSV)], "csv jsonl")


def test_no_format_imports_pandas(file):
    import openpyxl

    pq.write_table(pa.table({"text": ["a"] * 300, "n": [0.5] * 300}), file("a.parquet", "").as_posix())
    paths = [
        file("a.csv", CSV + "a,b\n,\n" * 300),
        file("a.jsonl", JSONL * 300),
        file("a.txt", "__label__a b"),
    ]
    book = openpyxl.Workbook()
    book.active.append(WANTED)
    book.active.append(WANTED)
    book.save(sheet := file("a.xlsx", ""))
    paths += [sheet, sheet.with_suffix(".parquet")]
    assert "pandas" not in imported_by_copying(paths, "csv jsonl parquet")
