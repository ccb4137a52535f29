"""Run the examples in the README and the manual, and compare their output with what the pages show.

    python scripts/run_doc_examples.py [--update] [PAGE ...]

With --update, a shown output that no longer matches is rewritten. docs/internals/contributing.md says which
blocks run.
"""

import argparse
import contextlib
import difflib
import doctest
import gc
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(r'^```(?P<language>[\w-]*)(?: title="(?P<file>[^"]+)")?\n(?P<body>.*?)^```$', re.M | re.S)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)
# A command that needs nothing of a shell but its quotes, and starts no workers that might print.
PLAIN_COMMAND = re.compile(r"(?!.*--cluster)tallybayes (?:[\w ,./:=+-]|'[^']*'|\\\n)*", re.S)
NEEDS_NODE = re.compile(r"^node |--to js\b.*--verify", re.S)
ERROR = re.compile(r"^(error:|Error:|Traceback)", re.M)
LONG_DECIMAL = re.compile(r"(\d\.\d{3})\d{4,}(?!\d*e)")  # Its last digits differ between processors.
ELISION = "..."


@dataclass
class Result:
    """An example that has run. Its shown output starts at the page's line `line`, counting from 0."""

    source: str
    line: int
    shown: list[str]
    printed: list[str]


class ExampleError(Exception):
    """An example did not run to its end, so it has no output to compare."""


def matches(shown: list[str], printed: list[str]) -> bool:
    """A line of `...` stands for any number of lines, and `...` within a line for any part of one."""
    patterns = [
        r"(?:.*\n)*?" if line.strip() == ELISION else ".*".join(map(re.escape, line.split(ELISION))) + r"\n"
        for line in shown
    ]
    return re.fullmatch("".join(patterns), "".join(line + "\n" for line in printed)) is not None


def rewrite(shown: list[str], printed: list[str]) -> list[str]:
    """The lines to show for `printed`, with as many of the elisions in `shown` as still fit."""
    partial = [line for line in shown if ELISION in line and line.strip() != ELISION]
    whole = [
        next((old for old in partial if matches([old], [line])), LONG_DECIMAL.sub(r"\1...", line))
        for line in printed
    ]
    lines = []
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, shown, whole, False).get_opcodes():
        old, new = shown[start:end], whole[new_start:new_end]
        gaps = [at for at, line in enumerate(old) if line.strip() == ELISION]
        if gaps:  # Show as many lines before and after the gap as the page did.
            before, after = gaps[0], len(old) - 1 - gaps[-1]
            if len(new) > before + after:
                new = [*new[:before], old[before], *new[len(new) - after :]]
        lines += new
    return lines


def output_lines(output: str) -> list[str]:
    return [line.rstrip() for line in output.rstrip().splitlines()]


def run_in_shell(command: str) -> tuple[int, str]:
    """Return a command's exit status, and all that it prints."""
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",  # Keeps standard output and standard error in order.
        "PYTHONUTF8": "1",
    }
    done = subprocess.run(
        ["sh", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=environment,
    )
    return done.returncode, done.stdout


def run_here(command: str) -> tuple[int, str]:
    """Do the same for a plain `tallybayes` command in this process, since starting takes most of its time."""
    from tallybayes import cli

    with tempfile.TemporaryFile(buffering=0) as file, open(os.devnull) as nothing:
        output = io.TextIOWrapper(file, encoding="utf-8", write_through=True)
        with mock.patch.multiple(sys, stdin=nothing, stdout=output, stderr=output):
            status = cli.run(shlex.split(command.replace("\\\n", ""))[1:])
        output.seek(0)
        return status, output.read()


def run_console(body: str, first_line: int) -> Iterator[Result]:
    """Run each `$ ` command. It may fail only if the page shows an error."""
    for example in COMMAND.finditer(body):
        command, shown = example["command"], example["shown"]
        if NEEDS_NODE.search(command) and not shutil.which("node"):
            continue
        status, printed = (run_here if PLAIN_COMMAND.fullmatch(command) else run_in_shell)(command)
        if bool(status or ERROR.search(printed)) != bool(ERROR.search(shown)):
            raise ExampleError(f"$ {command}\n{printed}(exit status {status})")
        line = first_line + body.count("\n", 0, example.start("shown"))
        yield Result(f"$ {command}", line, output_lines(shown), output_lines(printed))


class Recorder(doctest.DocTestRunner):
    """Runs a doctest, and keeps each example's output in `results`."""

    def __init__(self) -> None:
        super().__init__(verbose=False)
        self.results: list[Result] = []

    def report_success(self, out, test, example, got):
        if example.exc_msg is not None:  # Show the exception, but not this machine's stack.
            got = "Traceback (most recent call last):\n  ...\n" + got.splitlines()[-1]
        line = test.lineno + example.lineno + example.source.count("\n")
        printed = [text or doctest.BLANKLINE_MARKER for text in output_lines(got)]
        self.results.append(
            Result(f">>> {example.source.strip()}", line, output_lines(example.want), printed)
        )

    report_failure = report_success

    def report_unexpected_exception(self, out, test, example, exc_info):
        raise ExampleError(f">>> {example.source}{exc_info[1]!r}") from exc_info[1]


def run_page(text: str) -> list[Result]:
    """Run a page's examples in order, in a new folder that holds only a copy of `examples/`."""
    results: list[Result] = []
    names: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        for block in BLOCK.finditer(text):
            body, line = block["body"], text.count("\n", 0, block.start("body"))
            if block["file"]:
                Path(block["file"]).write_text(body, encoding="utf-8")
            elif block["language"] == "console":
                results += run_console(body, line)
            elif block["language"] == "pycon":
                session, recorder = doctest.DocTestParser().get_doctest(body, names, "", "", line), Recorder()
                recorder.run(session, clear_globs=False)
                results += recorder.results
                names = session.globs
    return results


def check_page(page: Path, update: bool) -> bool:
    """Print each output that differs from the page's. Returns whether the page is now right."""
    text = page.read_text(encoding="utf-8")
    try:
        stale = [result for result in run_page(text) if not matches(result.shown, result.printed)]
    except ExampleError as error:
        print(f"{page}: an example failed\n{error}\n")
        return False
    lines = text.split("\n")
    for result in reversed(stale):  # From the end, so that the earlier line numbers stay right.
        new = rewrite(result.shown, result.printed)
        lines[result.line : result.line + len(result.shown)] = new
        print(f"{page}:{result.line}: {result.source}")
        print(*(line for line in difflib.ndiff(result.shown, new) if line[0] != "?"), "", sep="\n")
    if update and stale:
        page.write_text("\n".join(lines), encoding="utf-8")
    return update or not stale


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", metavar="PAGE", nargs="*", type=Path, default=PAGES)
    parser.add_argument("--update", action="store_true", help="rewrite the outputs that no longer match")
    arguments = parser.parse_args()
    for name in ("FORCE_COLOR", "COLUMNS"):
        os.environ.pop(name, None)
    gc.set_threshold(100_000)  # Importing makes many objects and no garbage.
    wrong = [page for page in arguments.pages if not check_page(page, arguments.update)]
    gc.freeze()  # Nor is there any worth looking for on the way out.
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
