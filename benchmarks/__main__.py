"""Usage: python -m benchmarks DATA_FOLDER [SECTION ...] [--update]

Prints the tables of docs/reference/benchmarks.md, and with --update also writes them into that page.
Run it while the machine does nothing else.
"""

import importlib
import logging
import os
import sys
import tempfile
from pathlib import Path

SECTIONS = (
    "accuracy",
    "trust",
    "estimates",
    "alerts",
    "tables",
    "interactions",
    "multilabel",
    "vectors",  # It times the encoder, and so comes before any section that would fill its cache.
    "decisions",
    "speed",
    "latency",
    "fitting",
    "classes",
    "refine",
    "scale",
    "shards",
    "shipping",
    "labelling",
    "serving",
)
PAGE = Path(__file__).resolve().parents[1] / "docs/reference/benchmarks.md"


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--update"]
    if not arguments or not Path(arguments[0]).is_dir() or not set(arguments[1:]) <= set(SECTIONS):
        sys.exit(f"{__doc__}\nThe sections are {', '.join(SECTIONS)}.")
    os.environ["OPENBLAS_NUM_THREADS"] = (
        "1"  # Idle BLAS threads spin, and would count as everyone's CPU time.
    )
    logging.getLogger("tallybayes").setLevel(logging.ERROR)
    from benchmarks.measure import update_page  # This loads NumPy, which reads the setting above.

    data = Path(arguments[0]).resolve()
    for section in arguments[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"benchmarks.{section}").run(data, Path(scratch))
        if "--update" in sys.argv:
            update_page(PAGE)


main()
