"""Real processes that are killed, interrupted, starved of disk or run side by side."""

import signal
import subprocess
import sys
from pathlib import Path

import naive
import pytest
from support.public import digest

from tallybayes import Classifier, load

T = {"text": ["xx xx yy", "xx", "yy zz"], "label": ["A", "A", "B"]}
CHANGES = [
    "learn m.tally t.csv",
    "forget m.tally t.csv",
    "tune m.tally t.csv",
    "relabel m.tally A=C",
    "merge m.tally m.tally -o m.tally",
    "train t.csv -o m.tally",
]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts the command beside a model and its data, after some lines of Python."""
    monkeypatch.chdir(tmp_path)
    Classifier().fit(naive.write_csv("t.csv", T)).save("m.tally")
    started = []

    def start(arguments, first=""):
        # A test run in the background inherits an ignored Ctrl-C.
        script = f"import os, signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{first}\n"
        line = [
            sys.executable,
            "-B",
            "-c",
            script + "from tallybayes.cli import main; main()",
            *arguments.split(),
        ]
        pipe = subprocess.PIPE
        started.append(subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=pipe))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def saved():
    return Path("m.tally").read_bytes()


def drafts():
    return list(Path().glob(".*.tmp"))


def ended(process):
    said = process.communicate(timeout=60)[1]
    return process.returncode, said.decode()


@pytest.mark.parametrize("change", CHANGES)
def test_a_full_disk_leaves_the_old_model(start, change):
    before = saved()
    status, said = ended(
        start(change, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))")
    )
    assert status == 2 and "error: cannot write m.tally" in said and "Traceback" not in said
    assert saved() == before and not drafts()


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_while_writing_leaves_the_old_model_and_blocks_nothing(start, change):
    before = saved()
    killed = start(change, "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)")
    assert ended(killed)[0] == -signal.SIGKILL
    assert saved() == before and drafts()
    load("m.tally").save("m.tally")
    assert not drafts()


def test_ten_learners_at_once_lose_no_row(start):
    rows = [{"text": [f"word{n} xx"], "label": [f"L{n % 3}"]} for n in range(10)]
    learners = [start(f"learn m.tally {naive.write_csv(f'{n}.csv', row)}") for n, row in enumerate(rows)]
    assert [ended(learner)[0] for learner in learners] == [0] * 10
    expected = Classifier().fit({name: [cell for row in [T, *rows] for cell in row[name]] for name in T})
    assert digest(load("m.tally")) == digest(expected)


@pytest.mark.parametrize("arguments", ["learn m.tally A=-", "predict m.tally -o out.csv"])
def test_ctrl_c_stops_quietly_and_leaves_nothing_behind(start, arguments):
    before, process = saved(), start(arguments)
    process.stdin.write(b"some words to read\n" * 100_000)  # More than a pipe holds, so it has begun.
    process.stdin.flush()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and process.stderr.read() == b""
    assert saved() == before and not drafts() and not Path("out.csv").exists()


def test_a_closed_pipe_stops_quietly(start):
    Path("q.txt").write_text("xx yy\n" * 100_000)
    process = start("predict m.tally q.txt")
    assert process.stdout.readline() == b"text,predicted,probability,sure\n"
    process.stdout.close()
    assert process.wait(60) == 141 and process.stderr.read() == b""
