"""Loading the data, measuring, and printing tables."""

import gc
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

COMMAND = (sys.executable, "-m", "tallybayes")
# A small parent, since a child's peak memory starts from that of the process that made it.
_WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))"""

shown: dict[str, str] = {}
"""The tables that `show` has printed, by title."""


def load(data: Path, name: str, part: str) -> tuple[list[str], list[Any]]:
    table = pq.read_table(data / name / f"{part}.parquet")
    return table["text"].to_pylist(), table.drop_columns("text").column(0).to_pylist()


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The least time of some runs, and the last one's result."""
    times = []
    for _ in range(repeats):
        result = None
        gc.collect()
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def cpu(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    return timed(work, repeats, time.process_time)


def in_turns(
    works: Sequence[Callable[[], Any]], rounds: int, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each one's least time. They take turns, so that a spell of a slower machine falls on all alike."""
    times = [[timed(work, 1, clock)[0] for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def process(*arguments: object, stdin: Any = None) -> tuple[float, float]:
    """The seconds and the peak megabytes of a new process."""
    watched = [sys.executable, "-c", _WATCH, *map(str, arguments)]
    seconds, peak = subprocess.run(watched, check=True, stdin=stdin, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), int(peak) / 1e6


def accuracy(predicted: Any, labels: Any) -> float:
    return 100 * float(np.mean(np.asarray(predicted) == np.asarray(labels)))


def calibration_error(probabilities: Any, classes: Any, labels: Any) -> float:
    """Of the top label, over 15 equal bins."""
    top, right = probabilities.max(axis=1), classes[probabilities.argmax(axis=1)] == np.asarray(labels)
    return float(abs(np.bincount(np.minimum((top * 15).astype(int), 14), top - right)).sum() / len(top))


def megabytes(texts: Iterable[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def show(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    shown[title] = ""
    for row in (headings, ["---"] * len(headings), *rows):
        line = "| " + " | ".join(map(str, row)) + " |"
        shown[title] += line + "\n"
        print(line, flush=True)


def update_page(page: Path) -> None:
    """Put each table shown since the last call in place of the page's table of the same title."""
    text = page.read_text(encoding="utf-8")
    for title, table in shown.items():
        if old := re.search(rf"^### {re.escape(title)}\n\n((?:\|.*\n)+)", text, re.M):
            text = text[: old.start(1)] + table + text[old.end(1) :]
        else:
            print(f"{page.name} has no table with the title {title!r}: paste it in.", file=sys.stderr)
    page.write_text(text, encoding="utf-8")
    shown.clear()
