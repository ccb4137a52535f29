"""Usage: python -m benchmarks DATA_FOLDER [SECTION ...]

Prints the tables of docs/reference/benchmarks.md. Run it while the machine does nothing else.
"""

import importlib
import logging
import os
import sys
import tempfile
from pathlib import Path

SECTIONS = ("accuracy", "trust", "tables", "multilabel", "speed", "latency", "scale", "shipping")


def main() -> None:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or not set(sys.argv[2:]) <= set(SECTIONS):
        sys.exit(f"{__doc__}\nThe sections are {', '.join(SECTIONS)}.")
    os.environ["OPENBLAS_NUM_THREADS"] = (
        "1"  # Idle BLAS threads spin, and would count as everyone's CPU time.
    )
    logging.getLogger("tallybayes").setLevel(logging.ERROR)
    data = Path(sys.argv[1]).resolve()
    for section in sys.argv[2:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"benchmarks.{section}").run(data, Path(scratch))


main()
