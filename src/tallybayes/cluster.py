"""Counting on a Dask cluster. Workers count parts of the data, and their counts merge in a tree.

Counts add in any order to the same result, so Dask is free to place, repeat and move the work.
"""

import copy
import copyreg
import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from tallybayes import counting
from tallybayes._native import CountTable, StringColumn
from tallybayes._util.typing import Keys
from tallybayes.counting import Count, Job, Source
from tallybayes.errors import TallyError, notice, quoted, require
from tallybayes.features.rows import Examples, even_parts
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.plan import Plan

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_RETRIES = 2  # After an exception. The scheduler has its own limit for work that a dead worker took with it.
_BRANCHES = 4
_PART_BYTES = 16 * 2**20

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def count(source: Source, batches: Iterator[Batch], job: Job, plan: Plan) -> Count:
    """Count the source, whose `batches` these are: on the plan's cluster or, if it has none, on threads."""
    if plan.cluster is None:
        return counting.count(batches, job, plan.threads)
    distributed = require("distributed", "cluster")
    parts: Sequence[FileSource | _Rows]
    work: Callable[[Any], _Outcome]
    if isinstance(source, FileSource):
        parts = source.parts()
        work = partial(_count_file, job.typed_by(batches), plan.layout.wanted, bool(plan.layout.kinds))
    else:
        parts = [
            _Rows(examples.part(start, stop))
            for _, examples, _ in job.examples(batches)
            for start, stop in even_parts(examples.values, _PART_BYTES, plan.threads)
        ]
        work = partial(_count_rows, job)
    progress = source.progress if isinstance(source, FileSource) else None
    with _connected(distributed, plan.cluster, min(plan.threads, len(parts))) as client:
        try:
            return _run(client, work, parts, progress)
        except distributed.KilledWorker as error:
            raise TallyError(
                "workers died again and again on one task, most likely for lack of memory; give them more, "
                "or make the model smaller with --buckets or --features words"
            ) from error
        except (CancelledError, OSError) as error:
            raise TallyError(f"the cluster stopped before it had finished counting: {error}") from error


class _Rows:
    """Rows from memory, where none may lack a label. Dask would take a dataclass apart in search of tasks."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples


@dataclass(frozen=True, eq=False)
class _Outcome:
    """What a task gives. A user's mistake is a value, so that Dask neither retries nor logs it."""

    count: Count | None
    error: str | None = None
    notices: list[str] = field(default_factory=list)
    bytes_read: int = 0

    def __sizeof__(self) -> int:
        """For Dask, which moves and spills results by their size, and cannot see into native tables."""
        columns = self.count.tally.columns if self.count else ()
        tables = [table for counts in columns for table in counts.counted]
        return sum(array.nbytes for table in tables for array in table.arrays())

    def report(self) -> "_Outcome":
        return replace(self, count=None)


def _run(
    client: Any,
    work: Callable[[Any], _Outcome],
    parts: Sequence[Any],
    progress: Callable[[int, None], None] | None,
) -> Count:
    import dask

    if not client.nthreads():
        notice("the cluster has no workers yet; waiting for one to join")
    submit = partial(client.map, pure=False, retries=_RETRIES)
    # Rows in memory travel inside their tasks, so that the scheduler can hand them out again.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        level = submit(partial(_attempt, work), parts)
    # Later steps go first, so that workers merge what they hold before they count more.
    reports, height = submit(_Outcome.report, level, priority=len(parts)), 0
    while len(level) > 1:
        height += 1
        level = submit(
            _merge, [level[at : at + _BRANCHES] for at in range(0, len(level), _BRANCHES)], priority=height
        )
    try:
        done = 0
        for future in reports:  # In the order of the data, as a local run would meet them.
            done += _passed_on(future.result()).bytes_read
            if progress:
                progress(done, None)
        counted = _passed_on(replace(level[0].result(), notices=[])).count
    finally:
        for future in (*reports, *level):  # Dask drops the work that nobody waits for.
            future.release()
    assert counted is not None
    return counted


def _passed_on(outcome: _Outcome) -> _Outcome:
    for message in outcome.notices:
        notice(message)
    if outcome.error is not None:
        raise TallyError(outcome.error)
    return outcome


@contextmanager
def _connected(distributed: Any, cluster: Any, workers: int) -> Iterator[Any]:
    """A client. One that the user made is left open."""
    if isinstance(cluster, distributed.Client):
        if cluster.status != "running":
            raise TallyError("the cluster's client is closed; make a new one")
        yield cluster
    elif not isinstance(cluster, str):
        raise TallyError(
            f"the cluster is a scheduler's address, 'local' or a Dask Client, not {cluster!r:.60}"
        )
    elif cluster == "local":
        with (
            _started(distributed, workers) as local,
            distributed.Client(local, set_as_default=False) as client,
        ):
            yield client
    else:
        with _reached(distributed, cluster) as client:
            yield client


def _started(distributed: Any, workers: int) -> Any:
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # It serves HTTP even so.
            memory_limit=0,  # The last merge needs more than one worker's even share.
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise TallyError(
            f"cannot start local workers ({error}). Each imports the main script, so a script must "
            'train under `if __name__ == "__main__":`'
        ) from error


def _reached(distributed: Any, address: str) -> Any:
    try:
        place = distributed.comm.get_address_host_port(address)
        # Dask would go on trying a closed port until its time was up.
        socket.create_connection(place, _CONNECT_SECONDS / 2).close()
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, OverflowError, NotImplementedError) as error:
        raise TallyError(
            f"{quoted(address)} is not a cluster's address; give one such as tcp://host:8786, or 'local'"
        ) from error
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TallyError(
            f"cannot reach a Dask scheduler at {quoted(address)}: {cause}. "
            "Start one with `dask scheduler`, or use --cluster local"
        ) from error


# What follows runs on the workers.


def _attempt(work: Callable[[Any], _Outcome], part: Any) -> _Outcome:
    """Do the work, keeping its notices and any mistake for the user, who does not see a worker's log."""
    logging.getLogger("tallybayes").addFilter(_kept)
    messages: list[str] = []
    token = _notices.set(messages)
    try:
        return replace(work(part), notices=messages)
    except TallyError as error:
        return _Outcome(None, str(error), messages)
    finally:
        _notices.reset(token)


def _kept(record: logging.LogRecord) -> bool:
    if (messages := _notices.get()) is not None:
        messages.append(record.getMessage())
    return messages is None


def _count_file(job: Job, wanted: list[str], only: bool, part: FileSource) -> _Outcome:
    if not os.path.exists(path := part.specs[0]):
        raise TallyError(
            f"a worker on {socket.gethostname()} has no {path}; every worker needs the data at that path"
        )
    read = [0]
    part = copy.copy(part)
    part.progress = lambda done, _: read.append(done)
    return _Outcome(counting.count(part.batches(wanted, only=only), job, 1), bytes_read=read[-1])


def _count_rows(job: Job, part: _Rows) -> _Outcome:
    return _Outcome(job.count(part.examples, 0))


def _merge(outcomes: list[_Outcome]) -> _Outcome:
    counts = [outcome.count for outcome in outcomes if outcome.count is not None]
    if len(counts) < len(outcomes):
        return next(outcome for outcome in outcomes if outcome.count is None)
    return _attempt(lambda counts: _Outcome(reduce(Count.plus, counts)), counts)


def _table(keys: Keys, records: Any, classes: int) -> CountTable:
    return CountTable.from_arrays(np.require(keys, requirements="A"), records, classes)


def _texts(cells: list[bytes]) -> StringColumn:
    return StringColumn.from_bytes(cells)


copyreg.pickle(CountTable, lambda table: (_table, (*table.arrays(), table.n_classes)))
copyreg.pickle(StringColumn, lambda texts: (_texts, (texts.to_bytes(),)))
