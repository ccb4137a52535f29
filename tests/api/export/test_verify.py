import re

import pytest

_FILES = {"weights": "out.csv", "sql": "out.sql", "js": "out.js"}


@pytest.fixture(params=_FILES)
def target(request):
    if request.param == "js":
        request.getfixturevalue("node")
    return request.param


def _all_agree(printed, rows):
    found = re.findall(
        r"^(\S+) of (\S+) rows agree in .*; probabilities differ by at most (\S+)$", printed, re.M
    )
    return found and all(same == all_ == f"{rows:,}" and float(gap) < 1e-4 for same, all_, gap in found)


@pytest.mark.parametrize("name", ["table", "table tags"])
def test_verify_counts_the_rows_that_agree(command, made, target, name):
    path, later, rows = made(name)
    printed = command("export", path, "--to", target, "-o", _FILES[target], "--verify", later).out
    assert _all_agree(printed, len(rows))


@pytest.mark.parametrize(("name", "file"), [("buckets", "w.parquet"), ("shrunk", "w.csv.gz")])
def test_weights_of_text_are_verified_too(command, made, name, file):
    path, later, rows = made(name)
    assert _all_agree(
        command("export", path, "--to", "weights", "-o", file, "--verify", later).out, len(rows)
    )


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("auto", "--to sql -o out.sql", "--to js"),
        ("auto", "--to weights -o out.xyz", ".parquet"),
        ("auto", "--to js -o out.js --table t", "--table is for --to sql"),
        ("auto", "--to js -o out.js --dialect sqlite", "--dialect is for --to sql"),
        ("auto", "--to js -o out.js --prefix p", "--prefix is for --to sql"),
        ("auto", "--to js -o -", "name a file"),
        ("categories", "--to sql -o out.sql --table a..b", "SCHEMA.NAME"),
        ("categories", "--to js -o out.js --verify rows.csv", "install Node"),
    ],
)
def test_a_mistake_names_its_fix_and_writes_nothing(
    command, made, monkeypatch, tmp_path, name, flags, message
):
    monkeypatch.setenv("PATH", "")
    assert message in command("export", made(name)[0], *flags.split(), status=2).err
    assert not list(tmp_path.iterdir())


def test_no_rows_verify_nothing(command, made, tmp_path):
    (tmp_path / "rows.csv").write_text("colour,flag\n")
    flags = "--to", "sql", "-o", "out.sql", "--verify", "rows.csv"
    assert "no rows" in command("export", made("categories")[0], *flags, status=2).err


@pytest.mark.parametrize(
    ("to", "folder", "suffix", "label", "rows"),
    [("js", "banking77", "parquet", "label", 3080), ("sql", "tables/penguins", "csv", "species", 86)],
)
def test_real_models_agree_on_every_test_row(command, node, real_data, to, folder, suffix, label, rows):
    command("train", real_data / folder / f"train.{suffix}", "--label", label, "-o", "m.tally")
    data = real_data / folder / f"test.{suffix}"
    assert _all_agree(command("export", "m.tally", "--to", to, "-o", _FILES[to], "--verify", data).out, rows)
