"""What runs on a Dask worker."""

import copy
import logging
import os
import socket
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from tallybayes.errors import TallyError
from tallybayes.features.examples import Examples
from tallybayes.features.inference import ColumnSpec
from tallybayes.io.files import FileSource
from tallybayes.training.count import CountResult, CountSpec, count_on_threads

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class Parcel:
    """Rows on their way to a worker. Dask would take a bare dataclass apart in search of tasks."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples


@dataclass(frozen=True, eq=False)
class TaskResult:
    """A user's mistake is returned and not raised, so that Dask neither retries the task nor logs it."""

    counted: CountResult | None
    error: str | None = None
    notices: list[str] = field(default_factory=list)
    bytes_read: int = 0

    def __sizeof__(self) -> int:
        """Dask moves and spills results by their size, and cannot see into native tables."""
        return sum(counts.nbytes for counts in self.counted.tally.counts) if self.counted else 0

    def without_counts(self) -> "TaskResult":
        return replace(self, counted=None)


def run(task: Callable[[Any], TaskResult], argument: object) -> TaskResult:
    """Run a task, and keep its notices and any error for the user, who does not see a worker's log."""
    logging.getLogger("tallybayes").addFilter(_keep_notice)
    messages: list[str] = []
    token = _notices.set(messages)
    try:
        return replace(task(argument), notices=messages)
    except TallyError as error:
        return TaskResult(None, str(error), messages)
    finally:
        _notices.reset(token)


def count_file(spec: CountSpec, columns: ColumnSpec, part: FileSource) -> TaskResult:
    if not os.path.exists(path := part.specs[0]):
        raise TallyError(
            f"a worker on {socket.gethostname()} has no {path}; every worker needs the data at that path"
        )
    bytes_read = [0]
    part = copy.copy(part)
    part.progress = lambda done, _: bytes_read.append(done)
    batches = columns.read(part)
    return TaskResult(
        count_on_threads(replace(spec, threads=1).extract(batches), spec, threads=1),
        bytes_read=bytes_read[-1],
    )


def count_parcel(spec: CountSpec, parcel: Parcel) -> TaskResult:
    return TaskResult(spec.count(parcel.examples))


def add_up(results: list[TaskResult]) -> TaskResult:
    """Add up some results, or pass on the first that is an error."""
    counted = [result.counted for result in results if result.counted is not None]
    if len(counted) < len(results):
        return next(result for result in results if result.counted is None)
    return run(lambda parts: TaskResult(reduce(CountResult.plus, parts)), counted)


def _keep_notice(record: logging.LogRecord) -> bool:
    """A logging filter. Inside `run`, it keeps the message and stops it from being logged."""
    if (messages := _notices.get()) is not None:
        messages.append(record.getMessage())
    return messages is None
