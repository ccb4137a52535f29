"""What is particular to PostgreSQL: its limits, and the server that `--verify` starts."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from support.export_checks import assert_answers_as_model, awkward_model
from support.postgresql import find_programs

from tallybayes import Classifier
from tallybayes.export.databases import postgresql as verifier

_EXPORT = "--to", "sql", "--dialect", "postgresql", "-o", "q.sql"
in_postgresql_only = pytest.mark.parametrize("database", ["PostgreSQL"], indirect=True)


@in_postgresql_only
def test_tiny_and_huge_numbers_raise_no_error(ask, made):
    path = made("table ova")[0]
    sizes = ["1e-999", "5e-324", "1e-200", "1e99", "1e999", "1e9999999", "Infinity"]
    rows = [{"colour": "red", "flag": "", "count": "1", "size": size} for size in sizes]
    found = ask(path, rows)
    assert_answers_as_model(found[:4], path, rows[:4])
    assert [answer["sure"] for answer in found[4:]] == [None] * 3


@in_postgresql_only
def test_long_names_and_names_that_differ_in_case_are_read(ask, tmp_path):
    names = ["a", "A", "é" * 40]
    rows = [dict(zip(names, cells, strict=True)) for cells in ("xxx", "yxx", "xyx", "xxy")]
    Classifier(rule="multinomial", category=names).fit(rows, [0, 1, 2, 3]).save(path := tmp_path / "m.tally")
    assert_answers_as_model(ask(path, rows), path, rows)


@in_postgresql_only
def test_there_may_be_more_classes_than_a_table_has_columns(ask, tmp_path):
    data = {"way": ["up", "down"] * 1000}
    Classifier(rule="multinomial", category="way").fit(data, np.arange(2000)).save(
        path := tmp_path / "m.tally"
    )
    assert_answers_as_model(ask(path, rows := [{"way": "up"}]), path, rows)


@pytest.mark.parametrize(
    ("names", "flags", "message"),
    [(["n" * 63 + "a", "n" * 63 + "b"], [], "63 bytes"), (["a"], ["--prefix", "p" * 53], "shorten --prefix")],
)
def test_names_that_would_be_cut_short_are_refused(command, names, flags, message):
    data = {name: ["x", "y"] for name in names}
    Classifier(rule="multinomial", category=names).fit(data, [0, 1]).save("m.tally")
    assert message in command("export", "m.tally", *_EXPORT, *flags, status=2).err


def test_verify_ignores_the_callers_settings_and_leaves_nothing(command, monkeypatch, tmp_path):
    find_programs()
    rows = awkward_model("m.tally", "category")
    # A short row is stored in the room that long rows left in an earlier page, and so out of order.
    padding = np.random.default_rng(0).integers(150, size=300).tolist()
    rows = [{name: cell + " " * n for name, cell in rows[n % 10].items()} for n in padding]
    (tmp_path / ".psqlrc").write_text("\\quit\n")
    for name in ("HOME", "PGHOST", "PGDATA", "PGSERVICE", "PGOPTIONS", "PGUSER", "PGDATABASE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PSQLRC", str(tmp_path / ".psqlrc"))
    folders, make_folder = [], tempfile.mkdtemp
    monkeypatch.setattr(tempfile, "mkdtemp", lambda **how: folders.append(make_folder(**how)) or folders[-1])
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = command("export", "m.tally", *_EXPORT, "--prefix", "my ", "--verify", "rows.jsonl").out
    assert "300 of 300 rows agree in PostgreSQL" in printed
    assert folders and not any(map(os.path.exists, folders))


def test_the_server_stops_even_if_python_is_killed():
    find_programs()
    script = (
        "import sys; from tallybayes.export.databases.postgresql import start_server\n"
        "with start_server() as server: print(server.folder, flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        folder = Path(child.stdout.readline().decode().strip())
        assert (folder / "data" / "postmaster.pid").exists() and folder.stat().st_mode & 0o777 == 0o700
        child.kill()
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not folder.exists()


def test_verify_says_what_to_install(command, made, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(verifier, "_DEBIAN_VERSIONS", tmp_path)
    path, later, _ = made("categories")
    assert "install PostgreSQL" in command("export", path, *_EXPORT, "--verify", later, status=2).err
    assert not list(tmp_path.iterdir())
