"""What commands print: results to standard output, the rest to standard error, and all of it as text."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tallybayes.io.format_value import escape_controls


def say(line: str = "") -> None:
    """Print a line of the result."""
    print(_printable(line, sys.stdout))


def tell(line: str) -> None:
    """Print a line that is not part of the result."""
    print(_printable(line, sys.stderr), file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> None:
    """Print a table, with the `numeric` columns aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    right = set(numeric)
    table = Table(box=None, pad_edge=False)
    for at, heading in enumerate(headings):
        table.add_column(
            Text(_printable(heading, sys.stdout)), justify="right" if at in right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_printable(str(cell), sys.stdout)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """Such as `1 row` or `1,200 classes`."""
    figure = f"{count:,.0f}" if count == int(count) else f"{count:,.2f}"
    return f"{figure} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """A function of (bytes done, bytes in all) that draws a bar; None unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn(doing), bars.BarColumn(), bars.DownloadColumn(), bars.TimeElapsedColumn()
    terminal = Console(file=sys.stderr)  # It must get its cursor back after a signal silences sys.stderr.
    with bars.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def showing_notices() -> Iterator[None]:
    logger, handler = logging.getLogger("tallybayes"), _Notices()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Notices(logging.Handler):
    """Shows each notice once, though a file may be read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            tell(f"notice: {message}")


def _printable(line: str, stream: Any) -> str:
    encoding = stream.encoding or "utf-8"
    return escape_controls(line).encode(encoding, "backslashreplace").decode(encoding)
