import json
import pickle
import random
import struct
import zlib

import numpy as np
import pytest
from modelfile import kinds, lying
from support import documented

from tallybayes import TallyError, modelfile


def refused(data, cause):
    with pytest.raises(TallyError, match=cause):
        modelfile.from_bytes(data)


@pytest.mark.parametrize("kind", ["table", "shrunk table"])
def test_a_file_cut_anywhere_is_called_cut_short(kind):
    data = kinds.file(kind)
    for size in range(1, len(data)):
        refused(data[:size], "is cut short")


@pytest.mark.parametrize("kind", ["table", "shrunk table"])
def test_no_byte_can_be_zeroed_unnoticed(kind):
    data = kinds.file(kind)
    for at in np.flatnonzero(np.frombuffer(data, np.uint8)):
        refused(data[:at] + b"\0" + data[at + 1 :], "is not a tallybayes model" if at < 8 else "is damaged")


def test_bytes_after_the_end_are_damage():
    refused(kinds.file("text") + b"\n", "is damaged")


def test_a_newer_format_or_tokeniser_asks_for_an_upgrade():
    data = kinds.file("text")
    refused(data[:8] + struct.pack("<I", 99) + data[12:], r"newer format \(version 99.*upgrade")
    file = lying.File.of(data)
    file.header["tokeniser"] = 2
    refused(file.sealed(), "tokeniser 2.*upgrade")


@pytest.mark.parametrize(
    "data", [b"", b"text,label\nhello,a\n", pickle.dumps({}), bytes(100), b"\x89PNG\r\n"]
)
def test_another_kind_of_file_is_not_a_model(data, command, tmp_path):
    (tmp_path / "other").write_bytes(data)
    assert "other is not a tallybayes model" in command("info", "other", status=2).err


def test_a_missing_file_or_a_folder_is_in_the_error(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(TallyError, match=f"cannot read the model {path}"):
            modelfile.load(path)


@pytest.mark.parametrize("text", [b"", b"{", b"\xff", b"[]", b"1", b"{}", b"[" * 100_000, b"9" * 5000])
def test_a_header_that_is_no_model_s_is_damage(text):
    refused(lying.sealed(text), "is damaged")


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        ("text", "classes", ["bug", "bill", "z"], "out of order"),
        ("text", "classes", [1, "a", "b"], "label is unsound"),
        ("table", "classes", [1, 2, 2**63], "too large"),
        ("text", "rows", [20, 20], "rows do not match"),
        ("text", "rows", [20, 20, 0], "class has no rows"),
        ("text", "rows", [20, 20, float("nan")], "out of range"),
        ("table", "rows", [1, 1, 1], "belong to no row"),
        ("text", "schema columns", [], "column is unknown"),
        ("text", "schema columns 0 kind", "image", "column is unknown"),
        ("text", "schema families", ["pairs", "words"], "family is unknown"),
        ("text", "schema buckets", -1, "out of range"),
        ("text", "settings rule", "eval", "no rule"),
        ("multinomial", "settings alpha", 0, "alpha"),
        ("multinomial", "settings prior", [-1, 2], "out of range"),
        ("text", "recipe columns 0", [1.0], "wrong length"),
        ("text", "recipe bias 0", float("inf"), "out of range"),
        ("text", "policy familiarity", 2, "out of range"),
        ("text", "counts", [], "damaged"),
        ("text", "counts 0 words 0", [0, 2**40], "outside the file"),
        ("text", "counts 0 words 0", [-8, 8], "out of its place"),
        ("text", "counts 0 pairs 0", [0, 8], "out of its place"),
        ("table", "counts 1 squares 0", ["-1", 0], "sums"),
        ("table", "counts 1 sums 0", ["1", 10**9], "out of range"),
        ("table", "counts 1 dropped", 52, "histogram's keys"),
        ("refined", "refinement columns 2", [], "weights are missing"),
        ("refined", "settings rule", "ova", "classic rule is refined"),
        ("shrunk text", "shrunk sharpness", 0, "out of range"),
        ("shrunk text", "schema families", ["words"], "pairs that it does not read"),
        ("shrunk text", "schema families", ["words", "pairs"], "subwords that it does not read"),
        ("shrunk buckets", "schema buckets", 0, "pair is of no words"),
    ],
)
def test_a_header_that_lies_under_a_right_checksum(kind, path, value, cause):
    file = lying.File.of(kinds.file(kind))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split())
    holder = file.header
    for step in steps:
        holder = holder[step]
    holder[last] = value
    refused(file.sealed(), cause)


@pytest.mark.parametrize(
    ("keys", "records", "cause"),
    [
        ([2, 1], b"\1a\1\0\1b\1\0", "out of order"),
        ([1, 1], b"\1a\1\0\1b\1\0", "out of order"),
        ([1, 2], b"\1a\1\0", "cut short"),
        ([1], b"\1a\1\0\1b\1\0", "more records"),
        ([1], b"\x7fa\1\0", "cut short"),
        ([1], b"\xff" * 10, "too large"),
        ([1], b"\1a\0", "no counts"),
        ([1], b"\1a\1\x0c", "no class"),
        ([1], b"\1a\2\1\0", "out of range"),
        ([1], b"\1a\x11\3" + struct.pack("<dd", 1, np.nan), "out of range"),
        ([1], b"\1a\x11\3" + struct.pack("<dd", 2, 1), "out of range"),
    ],
)
def test_records_that_lie_under_a_right_checksum(keys, records, cause):
    header, size = lying.File.of(kinds.file("subwords")).header, 8 * len(keys)
    header["schema"]["families"] = ["words"]
    header["counts"] = [{"words": [[0, size], [size, len(records)]]}]
    refused(lying.sealed(json.dumps(header).encode(), np.array(keys, "<u8").tobytes() + records), cause)


@pytest.mark.parametrize(
    ("kind", "name", "at", "value", "cause"),
    [
        ("text", "bias", 0, np.nan, "out of range"),
        ("text", "flags", 0, 2, "out of range"),
        ("text", "words shared", 0, 1, "spellings are out of order"),
        ("text", "words rests", 0, 255, "spellings are out of order"),
        ("text", "words lengths", 0, 2**32 - 1, "wrong length"),
        ("text", "pairs", 1, 0, "pairs are out of order"),
        ("text", "pairs", 0, 2**40, "pair is of no words"),
        ("text", "words base", 0, np.inf, "out of range"),
        ("text", "words sizes", 0, 2**32 - 1, "wrong length"),
        ("text", "words classes", 0, 3, "no class"),
        ("text", "words classes", slice(None), 0, "classes are out of order"),
        ("text", "subwords weights", 0, np.nan, "out of range"),
        ("table", "centre and scale", 1, 0, "scale or bins"),
        ("table", "edges", 0, 1e9, "scale or bins"),
        ("table", "steps", 0, np.inf, "out of range"),
        ("table", "polynomial", -1, 1e300, "out of range"),
    ],
)
def test_shrunk_arrays_that_lie_under_a_right_checksum(kind, name, at, value, cause):
    file = lying.File.of(kinds.file(f"shrunk {kind}"))
    arrays = documented.Shrunk(file.header, file.arrays).arrays
    next(array for called, array in arrays if called == name)[at] = value
    file.arrays = b"".join(documented.planes(array) for _, array in arrays)
    refused(file.sealed(), cause)


def test_a_block_must_be_deflated_whole_and_of_a_likely_size():
    file = lying.File.of(kinds.file("shrunk text"))
    for block, cause in [
        (b"\xff" * 64, "cannot be decompressed"),
        (zlib.compress(file.arrays, 9, -15)[:-16], "cut short"),
        (zlib.compress(file.arrays + bytes(4), 9, -15), "more weights"),
        (zlib.compress(bytes(10**7), 9, -15), "inflate too far"),
        (b"", "cut short"),
    ]:
        file.header["shrunk"]["block"] = [0, len(block)]
        refused(lying.sealed(json.dumps(file.header).encode(), block), cause)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_whatever_loads_works():
    choices = random.Random(0)
    loaded = [lying.exercise(lying.mutated(choices.randbytes(32))) for _ in range(250)]
    assert any(loaded) and not all(loaded)
