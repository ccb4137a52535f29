"""Writers that run side by side, or are stopped by a signal, harm no one and leave nothing behind.

No test waits for a guessed time: a process either signals itself or says when it is ready.
"""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tallybayes import load

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
PREAMBLE = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # The test run may have inherited ignored signals.
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
"""
PAUSE_BEFORE_RENAME = """
def replace(*paths, replace=os.replace):
    print("ready", flush=True)
    sys.stdin.readline()
    replace(*paths)
os.replace = replace
"""
WRITERS = ["train t.csv --text text -o out", "predict m t.csv -o out", "export m --to js -o out"]


@pytest.fixture
def start(command):
    """Return a function that starts the command, after some lines of Python, beside a model and its data."""
    Path("t.csv").write_text("text,label\ngood day,a\ngood luck,a\nbad day,b\n")
    command("train", "t.csv", "--text", "text", "-o", "m")
    started = []

    def start(line, first=""):
        script = f"{PREAMBLE}\n{first}\nfrom tallybayes.cli import main\nmain()"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen([sys.executable, "-c", script, *line.split()], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def start_paused(start, line, first=""):
    """Start a command, and wait until its draft is whole. A line on its standard input lets it go on."""
    process = start(line, first + PAUSE_BEFORE_RENAME)
    assert process.stdout.readline() == "ready\n"
    return process


def finish(process):
    errors = process.communicate("\n", timeout=30)[1]
    return process.returncode, errors


def list_drafts():
    return list(Path().glob(".*.tmp"))


@pytest.mark.parametrize("prefix", ["n" * 60, "n" * 254, "😀" * 63], ids=["60", "254", "emoji"])
def test_long_names_share_neither_drafts_nor_locks(start, prefix):
    first = start_paused(start, f"learn m t.csv -o {prefix}a")
    assert finish(start(f"learn m t.csv -o {prefix}b"))[0] == 0
    assert finish(first)[0] == 0
    assert Path(prefix + "a").read_bytes() == Path(prefix + "b").read_bytes()


def test_a_name_of_any_length_can_be_written(start):
    model = load("m")
    for length in range(54, 64):
        model.save("😀" * length)


def test_a_short_name_keeps_the_lock_and_draft_cleaning_of_the_first_release(start):
    Path(".m.0123456789ab.tmp").write_text("abandoned")
    for name in ("m", "n" * 60):
        writer = start_paused(start, f"learn m t.csv -o {name}")
        with pytest.raises(TimeoutError):
            FileLock(f".{name}.lock").acquire(timeout=0)
        assert finish(writer)[0] == 0
    assert not list_drafts()


def test_a_live_draft_is_left_alone(start, command):
    first = start_paused(start, "predict m t.csv -o out")
    for line in reversed(WRITERS):
        command(*line.split())
        os.remove("out")
    assert finish(first) == (0, "")
    assert "predicted" in Path("out").read_text()


@pytest.mark.parametrize("line", ["predict m t.csv -o out", "export m --to js -o " + "é" * 120])
def test_the_next_write_removes_the_draft_of_a_killed_writer(start, command, line):
    before, killed = set(os.listdir()), start_paused(start, line)
    killed.kill(), killed.wait()
    assert list_drafts()
    command(*line.split())
    assert set(os.listdir()) == before | {line.split()[-1]}


def test_a_large_folder_is_seldom_listed_and_still_loses_its_abandoned_drafts(start, monkeypatch):
    model, listed = load("m"), []
    for index in range(3000):
        Path(f"other{index}").touch()
    for index in range(20):
        Path(f".m{index}.0123456789abcdef.tmp").write_text("abandoned")
    monkeypatch.setattr(os, "listdir", lambda path, listdir=os.listdir: listed.append(path) or listdir(path))
    for index in range(20):
        model.save(f"m{index}")
    assert len(listed) <= 4 and not list_drafts()


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="there is no /proc")
def test_a_folder_that_can_hold_no_new_file_is_refused(start):
    status, errors = finish(start("train t.csv --text text -o /proc/x"))
    assert status == 2 and "cannot lock /proc/x" in errors


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("line", WRITERS)
def test_a_signal_leaves_no_draft(start, line, number):
    process = start_paused(start, line)
    process.send_signal(number)
    assert process.wait(30) == 128 + number and process.stderr.read() == ""
    assert not list_drafts() and not Path("out").exists()


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_ends_a_long_native_call(start, number):
    first = """
import hashlib
def fsync(descriptor):
    print("ready", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
os.fsync = fsync
"""
    process = start("predict m t.csv -o out", first)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    assert process.wait(30) == 128 + number and process.stderr.read() == ""
    assert not list_drafts()


def test_an_ignored_hangup_stays_ignored(start):
    process = start_paused(start, "predict m t.csv -o out", "signal.signal(signal.SIGHUP, signal.SIG_IGN)")
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.parametrize("module", ["typing", "tallybayes.errors", "click", "numpy", "datetime"])
def test_ctrl_c_during_an_import_is_quiet(start, module):
    first = f"""
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)
sys.modules.pop({module!r}, None)
sys.meta_path.insert(0, Interrupter())
"""
    assert finish(start("predict m t.csv", first)) == (130, "")


@pytest.mark.parametrize("line", WRITERS)
def test_the_folder_is_synced_after_the_rename_if_the_system_allows(start, command, monkeypatch, line):
    synced = []

    def fsync(descriptor):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        synced.append((is_folder, Path("out").exists()))
        if is_folder:
            raise OSError("not supported")

    monkeypatch.setattr(os, "fsync", fsync)
    command(*line.split())
    assert synced == [(False, False), (True, True)]
