"""The CPU time to fit `auto` on sets with many classes, against tuned fastText."""

from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import cpu, load, show
from tallybayes import Classifier

SETS = ("banking77", "r52", "naics")


def run(data: Path, scratch: Path) -> None:
    rows = []
    for name in SETS:
        texts, labels = load(data, name, "train")
        # fastText takes so long that warming up cannot matter, so it runs once.
        theirs, _ = cpu(peers.FastText(name, texts, labels, scratch).fit)
        ours, _ = cpu(partial(Classifier().fit, texts, labels), 3)
        figures = f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"
        rows.append([name, f"{len(texts):,}", len(set(labels)), *figures])
    headings = ["Set", "Rows", "Classes", "fastText, tuned", "auto", "Times faster"]
    show("Sets with many classes: CPU seconds to fit", headings, rows)
