"""Tar and zip archives are read as the folder, or the one file, that they hold."""

import csv
import gzip
import io
import sys
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes import Classifier, TallyError
from tallybayes._util import limits
from tallybayes.io import sizes

TEXTS = {
    "neg/1.txt": "dull\nand slow",
    "neg/2.txt": "a bad film",
    "pós/1.txt": "great fun",
    "pós/x/2": "a good film",
}
LITTER = {"__MACOSX/top/._1.txt": b"\0\5\x16\7\xff", "top/neg/._1.txt": b"\xff", ".DS_Store": b"\xff"}
CSV = "text,label\ngood day,ham\nwin cash,spam\n"


def encode(contents):
    return contents if isinstance(contents, bytes) else contents.encode()


def make_tar(files, compression="", format=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}", format=format) as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(encode(contents))
            archive.addfile(member, io.BytesIO(encode(contents)))
    return out.getvalue()


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return out.getvalue()


PACKERS = {
    "a.tar": make_tar,
    "a.tgz": lambda files: make_tar(files, "gz", tarfile.GNU_FORMAT),
    "a.tar.bz2": lambda files: make_tar(files, "bz2"),
    "a.tar.xz": lambda files: make_tar(files, "xz"),
    "a.tar.zst": lambda files: pa.compress(make_tar(files), "zstd", asbytes=True),
    "tar.csv": make_tar,
    "download": lambda files: make_tar(files, "gz"),
    "a.zip": make_zip,
    "a.zip.gz": lambda files: gzip.compress(make_zip(files)),
}
BOTH = pytest.mark.parametrize("pack", [PACKERS["a.tgz"], make_zip], ids=["tar", "zip"])


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(encode(contents))
    return name


def train(data, **options):
    """The bytes of the model that this data gives."""
    Classifier(rule="multinomial", **options).fit(data).save("model.tally", force=True)
    return Path("model.tally").read_bytes()


def train_on_folder(files):
    for name, contents in files.items():
        write(f"folder/{name}", contents)
    return train("folder")


def under(top, files):
    return {f"{top}/{name}": contents for name, contents in files.items()}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_gives_the_model_of_its_folder(name, caplog, monkeypatch):
    monkeypatch.setattr(sizes, "BLOCK_BYTES", 700)
    assert train(write(name, PACKERS[name](under("top", TEXTS) | LITTER))) == train_on_folder(TEXTS)
    assert not caplog.text


@BOTH
@pytest.mark.parametrize("top", [".", "/data/train", "../x"])
def test_the_folders_above_all_the_files_are_no_labels(pack, top):
    assert train(write("a", pack(under(top, TEXTS)))) == train_on_folder(TEXTS)
    assert sorted(path.name for path in Path().iterdir() if path.is_dir()) == ["folder"]


@BOTH
def test_a_label_before_an_archive_is_given_to_all_its_files(pack):
    for label in ("neg", "pós"):
        write(label, pack({name: text for name, text in TEXTS.items() if name.startswith(label)}))
    assert train(["neg=neg", "pós=pós"]) == train_on_folder(TEXTS)


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.zip"])
def test_an_archive_is_read_from_standard_input(name, monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(PACKERS[name](TEXTS))))
    assert train("-") == train_on_folder(TEXTS)


@BOTH
@pytest.mark.parametrize("name", ["a.csv", "data/a.csv.gz", "collection", "a.parquet", "a.xlsx"])
def test_the_one_file_of_an_archive_is_read_as_that_file(pack, name, caplog):
    rows, out = list(csv.reader(CSV.splitlines())), io.BytesIO()
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(list(csv.DictReader(CSV.splitlines()))), out)
    elif name.endswith("xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(out)
    else:
        out.write(gzip.compress(CSV.encode()) if name.endswith("gz") else CSV.encode())
    assert train(write("a", pack({name: out.getvalue(), "readme": "Hello"}))) == train(write("a.csv", CSV))
    assert "such as readme" in caplog.text


@BOTH
def test_a_maildir_in_an_archive_is_mail(pack):
    files = {
        "spam/cur/1": "Subject: win\n\ncash",
        "spam/dovecot.index": b"\xff",
        "ham/cur/1": "Subject: hi\n\nyou",
    }
    assert train(write("a", pack(files))) == train_on_folder(files)


def test_rows_carry_their_path_in_the_archive(command):
    train(write("a.zip", make_zip(under("top", TEXTS))))
    rows = csv.DictReader(io.StringIO(command("predict", "model.tally", "a.zip").out))
    assert [row["path"] for row in rows] == [f"a.zip/top/{name}" for name in TEXTS]


def test_splits_in_one_archive_get_a_notice(caplog):
    train(write("a.zip", make_zip({"train.csv": CSV, "test.csv": CSV})))
    assert "'test.csv', 'train.csv', and both are read" in caplog.text


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_are_skipped_with_a_notice(kind, caplog):
    with tarfile.open(write("a.tar", make_tar(TEXTS)), "a") as archive:
        link = tarfile.TarInfo("neg/link")
        link.type, link.linkname = kind, "neg/1.txt"
        archive.addfile(link)
    assert train("a.tar") == train_on_folder(TEXTS)
    assert "skipped 1 link(s)" in caplog.text


def test_joined_tars_are_read_to_the_end_and_the_last_copy_of_a_file_wins():
    joined = make_tar({"neg/1.txt": "an old draft"}) + make_tar(TEXTS)
    assert train(write("a.tar", joined)) == train_on_folder(TEXTS)


@BOTH
def test_an_archive_in_an_archive_is_refused_until_the_outer_is_unpacked(pack):
    inner = {
        "neg/a.zip": make_zip({"1": "bad", "2": "dull"}),
        "pos/a.tar": make_tar({"1": "good", "2": "fun"}),
    }
    with pytest.raises(TallyError, match=r"inside an archive.*unpack the outer one"):
        train(write("a", pack(inner)))
    flat = {"neg/1": "bad", "neg/2": "dull", "pos/1": "good", "pos/2": "fun"}
    assert train_on_folder(inner) == train(write("b", pack(flat)))


def test_an_encrypted_member_is_refused():
    data = bytearray(make_zip({"a.csv": CSV}))
    data[data.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(TallyError, match=r"a.csv is encrypted"):
        train(write("a.zip", bytes(data)))


def test_a_damaged_archive_is_refused():
    tar = make_tar({f"{label}/{n}": "some words" for label in "ab" for n in range(2)})
    zipped = make_zip(TEXTS, zipfile.ZIP_STORED)
    cut = [tar[:3072], tar[:3100], tar[:3590], gzip.compress(tar)[:-9], zipped[:-30]]
    changed = [b"x" + tar[1:], tar[:3072] + b"x" + tar[3073:], zipped.replace(b"great", b"grate")]
    for data in cut + changed:
        with pytest.raises(TallyError, match="damaged or cut short"):
            train(write("a", data))


@pytest.mark.parametrize(("name", "pack"), [("a.tar", make_tar), ("a.zip", make_zip)])
def test_an_empty_archive_is_refused(name, pack):
    with pytest.raises(TallyError, match="holds no files"):
        train(write(name, pack({})))


@BOTH
@pytest.mark.parametrize("twice", [False, True])
def test_an_archive_that_expands_past_the_limit_is_refused(pack, twice, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 2**18)
    rows = (CSV + "win cash,spam\n" * 50_000).encode()
    with pytest.raises(TallyError, match=r"expands past the limit.*unpack it"):
        train(write("a", pack({"a.csv": gzip.compress(rows) if twice else rows})))


@BOTH
def test_an_archive_of_too_many_files_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 3)
    with pytest.raises(TallyError, match="limit of 3 entries"):
        train(write("a", pack(TEXTS)))


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_skippable_frames_may_come_before_the_compressed_ones(codec):
    frames = [pa.compress(line.encode(), codec, asbytes=True) for line in CSV.splitlines(keepends=True)]
    data = b"".join(
        b"\x50\x2a\x4d\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames
    )
    assert train(write("a", b"\x5f\x2a\x4d\x18\0\0\0\0" + data)) == train(write("a.csv", CSV))


def test_a_lone_text_in_an_archives_folder_is_lines_with_a_notice(command):
    train_on_folder(TEXTS)
    write("a.zip", make_zip({"pos/1.txt": "good\nfun\n"}))
    arguments = "predict", "model.tally", "a.zip", "--output-format", "jsonl"
    printed = command(*arguments)
    assert printed.out.count("\n") == 2 and "--format folder" in printed.err
    assert command(*arguments, "--format", "folder").out.count("\n") == 1
