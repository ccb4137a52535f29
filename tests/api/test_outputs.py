"""An output never destroys an input, a model never a user's file, and other output never a model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tallybayes import Classifier, TallyError, load

ROWS = "text,label\ngood day,a\ngood luck,a\nbad day,b\nbad luck,b\n"
MODEL_FROM_DATA = [
    "train {data} --text text -o {out}",
    "learn m {data} -o {out}",
    "forget m {data} -o {out}",
    "tune m {data} -o {out}",
    "shrink m --size 1MB --data {data} -o {out}",
]
WRITES_MODEL = [*MODEL_FROM_DATA, "merge m m -o {out}", "relabel m a=c -o {out}"]
WRITES_OTHER = [
    "predict m {data} -o {out}",
    "audit {data} --text text -o {out}",
    "export m --to js --verify {data} -o {out}",
    "test m {data} --report {out}",
]


@pytest.fixture(autouse=True)
def files(command):
    """Put a model `m` and the rows that it has learned, `dir/x.csv`, in the current folder."""
    Path("dir").mkdir()
    Path("dir/x.csv").write_text(ROWS)
    command("train", "dir/x.csv", "--text", "text", "-o", "m")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refuse(command, line):
    """Run a command that must fail without changing any file, and return its message."""
    before = read_files()
    message = command(*line.split(), status=2).err
    assert read_files() == before
    return message


def run_in_shell(line):
    """Run a command with redirections. A file may grow only so far, in case the command feeds itself."""
    script = f'ulimit -f 2000; exec "$0" -m tallybayes {line}'
    return subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("line", [*WRITES_OTHER, *(line + " --force" for line in MODEL_FROM_DATA)])
def test_an_output_may_not_replace_a_file_in_a_folder_that_is_read(command, line):
    assert "also an input" in refuse(command, line.format(data="dir", out="dir/x.csv"))


@pytest.mark.parametrize("data", ["a=b=dir/x.csv", "a=~/dir/x.csv", "a=~/dir", "a=b=k=v", "links", "hard"])
def test_an_input_is_recognised_under_any_name(command, monkeypatch, data):
    monkeypatch.setenv("HOME", os.getcwd())
    os.symlink("dir", "k=v")
    os.mkdir("links"), os.symlink("../dir/x.csv", "links/y.csv")
    os.mkdir("hard"), os.link("dir/x.csv", "hard/y.csv")
    assert "also an input" in refuse(command, f"predict m {data} -o dir/x.csv")


def test_a_folder_that_is_read_may_take_outputs_that_are_not(command):
    Path("dir/.hidden.csv").write_text("old")
    for output in ("dir/.hidden.csv", "dir/new.csv"):
        command("predict", "m", "dir", "-o", output)
        assert "predicted" in Path(output).read_text()
    assert "also an input" in refuse(command, "predict m dir -o dir/new.csv")


def test_a_model_is_not_edited_in_place_with_itself_among_the_data(command):
    os.rename("m", "dir/m")
    assert "also an input" in refuse(command, "learn dir/m a=dir")


@pytest.mark.parametrize(
    "line",
    [
        "train - -o dir/x.csv --force < dir/x.csv",
        "learn m a=- -o dir/x.csv < dir/x.csv",
        "predict m -o dir/x.csv < dir/x.csv",
        "train /dev/stdin -o dir/x.csv --force < dir/x.csv",
        "predict m dir/x.csv >> dir/x.csv",
        "predict m dir -o - >> dir/x.csv",
        "predict m < dir/x.csv >> dir/x.csv",
        "explain m --data dir/x.csv >> dir/x.csv",
        "train dir --text text -o n >> dir/x.csv",
        "info m >> m",
    ],
)
def test_redirections_may_not_join_an_output_to_an_input(line):
    before, done = read_files(), run_in_shell(line)
    assert done.returncode == 2 and "also an input" in done.stderr
    assert read_files() == before


def test_standard_output_may_be_appended_to_any_other_file_but_a_model():
    Path("log").write_text("old\n")
    assert run_in_shell("predict m < dir/x.csv >> log").returncode == 0
    Path("other").write_bytes(Path("m").read_bytes())
    assert "goes to a model" in run_in_shell("predict m dir >> other").stderr
    load("other")


@pytest.mark.parametrize("line", WRITES_MODEL)
def test_a_model_replaces_another_kind_of_file_only_by_force(command, line):
    Path("a.csv").write_text(ROWS)
    Path("few.csv").write_text("text,label\ngood day,a\nbad day,b\n")
    line = line.format(data="few.csv", out="a.csv")
    assert "--force" in refuse(command, line)
    command(*line.split(), "--force")
    load("a.csv")


def test_the_target_is_refused_before_the_data_is_read(command):
    Path("broken.jsonl").write_text('{"text": "cut')
    assert "--force" in refuse(command, "train -o dir/x.csv broken.jsonl")


def test_force_is_not_suggested_for_editing_a_file_that_is_no_model(command):
    assert "--force" not in command("relabel", "dir/x.csv", "a=c", status=2).err


def test_an_empty_output_name_does_not_mean_in_place(command):
    assert "empty" in command("learn", "m", "dir", "-o", "", status=2).err


def test_save_replaces_only_a_model_or_an_empty_file_unless_forced():
    model, whole = load("m"), Path("m").read_bytes()
    for contents in (b"", whole, whole[:20], whole[:8] + b"\xff" + whole[9:]):
        Path("n").write_bytes(contents)
        model.save("n")
        assert Path("n").read_bytes() == whole
    model.save(os.devnull)
    os.symlink("dir/x.csv", "link")
    for path in ("dir/x.csv", Path("link")):
        with pytest.raises(TallyError, match="force=True"):
            model.save(path)
    assert Path("dir/x.csv").read_text() == ROWS
    model.save("dir/x.csv", force=True)
    assert isinstance(load("dir/x.csv"), Classifier)


@pytest.mark.parametrize("line", WRITES_OTHER)
def test_other_output_may_not_replace_a_model(command, line):
    load("m").save("other.tally")
    message = refuse(command, line.format(data="dir", out="other.tally"))
    assert "remove the file or choose another name" in message
