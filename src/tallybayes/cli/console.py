"""What commands print. Results go to standard output, and the rest to standard error."""

import json
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from tallybayes._util.progress import ReportProgress, describe_time_left, watch_stages, watch_work
from tallybayes.io.format_value import escape_controls

_REMEMBERED_NOTICES = 1000  # A server may give notices without end.


def print_result(line: str = "") -> None:
    print(_make_printable(line, sys.stdout))


def print_message(line: str) -> None:
    """Print a line that is not part of the result."""
    print(_make_printable(line, sys.stderr), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()
) -> None:
    """Print a table, with the `numeric` columns aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    aligned_right = set(numeric)
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        text = Text(_make_printable(heading, sys.stdout))
        table.add_column(text, justify="right" if index in aligned_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_make_printable(str(cell), sys.stdout)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def show_progress(first_stage: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """Draw a bar that names the stage of the work, if standard error is a terminal.

    It yields a function that takes the bytes read and the bytes in all, or None if there is no bar. A
    later stage has no known length, so the bar then only shows that the work goes on.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console
    from rich.text import Text

    class BytesColumn(bars.DownloadColumn):
        def render(self, task: bars.Task) -> Text:
            if task.fields.get("is_work"):
                return Text("" if task.time_remaining is None else describe_time_left(task.time_remaining))
            return super().render(task) if task.completed else Text()

    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), BytesColumn(), bars.TimeElapsedColumn()
    terminal = Console(file=sys.stderr)  # It must get its cursor back after a signal silences sys.stderr.
    with bars.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        bar.add_task(first_stage, total=None)

        def start_stage(name: str) -> None:
            bar.remove_task(bar.task_ids[0])
            bar.add_task(name, total=None)

        @contextmanager
        def track(name: str) -> Iterator[ReportProgress]:
            task = bar.add_task(name, total=None, visible=False, is_work=True)
            try:
                yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
            finally:
                bar.remove_task(task)

        with watch_stages(start_stage), watch_work(track):
            yield lambda done, total: bar.update(bar.task_ids[0], completed=done, total=total)


@contextmanager
def show_notices() -> Iterator[None]:
    logger, handler = logging.getLogger("tallybayes"), _NoticeHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _NoticeHandler(logging.Handler):
    """Does not repeat a recent notice, though a file may be read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: deque[str] = deque(maxlen=_REMEMBERED_NOTICES)

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.append(message)
            print_message(f"notice: {message}")


def _make_printable(line: str, stream: TextIO) -> str:
    """Escape what could steer a terminal, and what the stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    return escape_controls(line).encode(encoding, "backslashreplace").decode(encoding)
