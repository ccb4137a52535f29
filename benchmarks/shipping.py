"""What shrinking costs."""

from pathlib import Path

from benchmarks.measure import COMMAND, process, show
from tallybayes import Classifier, load

SIZES = {"20newsgroups": "2MB", "imdb": "2MB", "banking77": "500kB"}


def run(data: Path, scratch: Path) -> None:
    whole, small, rows = scratch / "whole.tally", scratch / "small.tally", []
    for name, size in SIZES.items():
        Classifier().fit(data / name / "train.parquet").save(whole)
        process(*COMMAND, "shrink", whole, "-o", small, "--size", size)
        scores = (f"{100 * load(file).score(data / name / 'test.parquet'):.2f}" for file in (whole, small))
        rows.append([name, *(f"{file.stat().st_size / 1e6:.2f}" for file in (whole, small)), *scores])
    show("`shrink`", ["Set", "MB", "MB, shrunk", "Accuracy", "Accuracy, shrunk"], rows)
