"""The command works without the modules and names that Python lacks on Windows."""

import shutil
import subprocess
import sys

SCRIPT = """
import os, signal, sys
# These choose their own ways as they load, so they must see the real system.
import asyncio, click, concurrent.futures.thread, filelock, numpy, pyarrow.dataset, rich.console, tempfile

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
for name in "SIGALRM SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 alarm pthread_sigmask".split():
    delattr(signal, name)
for name in "chown fork geteuid getuid pread sched_getaffinity set_blocking sysconf".split():
    vars(os).pop(name, None)
signal.set_wakeup_fd = lambda descriptor: -1  # Only on Windows does it take a descriptor that blocks.

from tallybayes.cli import main

for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as done:
        assert done.code == 0, line
"""
LINES = [
    "train tickets.csv --label queue -o m",
    "train tickets.csv --label queue --refine -o refined",
    "learn m later.csv",
    "test m later.csv",
    "explain m refund",
    "info m",
    "shrink m --size 30KB -o small",
    "export m --to js -o m.js",
    "predict refined later.csv -o shards/",
    "predict m later.csv -o out.csv",
]


def test_the_main_commands_run(command, examples, tmp_path):
    for name in ("tickets.csv", "later.csv"):
        shutil.copy(examples / name, tmp_path)
    done = subprocess.run([sys.executable, "-c", SCRIPT, *LINES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.csv").read_text() == command("predict", "m", "later.csv").out
    assert not list(tmp_path.rglob(".*.tmp"))
