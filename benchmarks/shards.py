"""`predict` on a folder of shards: cores, memory, and a run that is killed and resumed."""

import gzip
import hashlib
import json
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.measure import COMMAND, load, process, show
from tallybayes import Classifier

SHARDS = 32
ROUNDS = 3


def run(data: Path, scratch: Path) -> None:
    Classifier().fit(*load(data, "imdb", "train")).save(model := scratch / "imdb.tally")
    texts, _ = load(data, "imdb", "test")
    shard = "".join(json.dumps({"id": row, "text": text}) + "\n" for row, text in enumerate(texts)).encode()
    packed = gzip.compress(shard)
    for name, count in ("small", SHARDS // 4), ("large", SHARDS):
        (scratch / name).mkdir()
        for index in range(count):
            (scratch / name / f"{index:03}.jsonl.gz").write_bytes(packed)

    def make_command(corpus: str, output: str, threads: int) -> list[str]:
        paths = str(model), str(scratch / corpus), "-o", f"{scratch / output}/"
        return [*COMMAND, "predict", *paths, "--score", "positive", "--threads", str(threads)]

    def measure(corpus: str, threads: int) -> tuple[float, float]:
        shutil.rmtree(scratch / "whole", ignore_errors=True)
        return process(*make_command(corpus, "whole", threads))

    _, small_peak = measure("small", 2)
    rounds = [(measure("large", 1), measure("large", 2)) for _ in range(ROUNDS)]
    (one, _), (two, large_peak) = map(min, zip(*rounds, strict=True))

    with subprocess.Popen(make_command("large", "resumed", 2)) as killed:
        time.sleep(two / 2)
        killed.kill()
    n_finished = len(list((scratch / "resumed").glob("*.jsonl.gz")))
    process(*make_command("large", "resumed", 2))
    is_same = _checksum_files(scratch / "resumed") == _checksum_files(scratch / "whole")

    size = SHARDS * len(shard) / 1e6
    show(
        f"Scoring {SHARDS} gzipped shards of imdb's test reviews into gzipped shards",
        ["Measure", "Result"],
        [
            ["JSON Lines, unpacked", f"{size:.0f} MB"],
            ["One core", f"{one:.1f} s, {size / one:.1f} MB/s"],
            ["Two cores", f"{two:.1f} s, {size / two:.1f} MB/s"],
            ["Two cores against one", f"{one / two:.2f} times"],
            [
                f"Peak memory with {SHARDS // 4} and {SHARDS} shards",
                f"{small_peak:.0f} and {large_peak:.0f} MB",
            ],
            [
                f"Killed after {n_finished} shards, and resumed",
                "the same files" if is_same else "OTHER FILES",
            ],
        ],
    )


def _checksum_files(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}
