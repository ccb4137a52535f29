"""Check an installed wheel: saved models give their recorded answers, and the main commands run."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tallybayes

ROOT = Path(__file__).resolve().parents[1]
TICKETS, LATER = ROOT / "examples" / "tickets.csv", ROOT / "examples" / "later.csv"


def check_saved_models() -> None:
    """These models hold keys that were made on another system, so this checks the tokeniser and the hash."""
    for path in sorted((ROOT / "tests" / "golden").glob("*.tally")):
        if not path.name.startswith("encoder"):  # That one needs an extra.
            recorded = json.loads(path.with_suffix(".json").read_bytes())
            found = tallybayes.load(path).predict_proba(recorded["rows"])
            np.testing.assert_allclose(found, recorded["probabilities"], atol=1e-4, err_msg=path.name)


def check_commands(folder: str) -> None:
    def run(*arguments: object, given: bytes = b"") -> bytes:
        command = [sys.executable, "-m", "tallybayes", *map(str, arguments)]
        return subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=folder, check=True).stdout

    run("train", TICKETS, "--label", "queue", "--refine", "-o", "refined.tally")
    run("train", TICKETS, "--label", "queue", "-o", "desk.tally")
    run("learn", "desk.tally", LATER)
    for name in ("desk.tally", "refined.tally"):
        assert b"billing" in run("predict", name, given=b"Please refund the double charge\n")
    run("export", "desk.tally", "--to", "js", "-o", "desk.js")


if __name__ == "__main__":
    check_saved_models()
    with tempfile.TemporaryDirectory() as scratch:
        check_commands(scratch)
    print("The wheel works.")
