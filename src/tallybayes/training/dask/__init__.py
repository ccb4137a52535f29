"""Counting on a Dask cluster. Workers count parts of the data, and their counts are added up in a tree.

Counts add in any order to the same result, so Dask is free to place, repeat and move the work.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from typing import Any

from tallybayes._util.chunks import COUNT_BYTES
from tallybayes.errors import TallyError, import_extra, notice
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.memory import MemorySource
from tallybayes.io.source import Source
from tallybayes.kinds.values import split_evenly
from tallybayes.training.count import CountResult, CountSpec, count_on_threads
from tallybayes.training.dask import tasks
from tallybayes.training.dask.client import connect
from tallybayes.training.dask.tasks import TaskResult
from tallybayes.training.options import TrainOptions

_RETRIES = 2  # After an exception. The scheduler has its own limit for work that a dead worker took with it.
_BRANCHES = 4  # How many results one task adds up.


def count_on_cluster(
    source: Source, batches: Iterator[Batch], spec: CountSpec, options: TrainOptions
) -> CountResult:
    """Count a source, whose batches these are. Workers read files for themselves, and are sent other rows."""
    distributed = import_extra("distributed", "cluster")
    parts: Sequence[object]
    count_part: Callable[[Any], TaskResult]
    progress = None
    if isinstance(source, FileSource):
        parts, progress = source.parts(), source.progress
        count_part = partial(tasks.count_file, spec.with_label_type_of(batches), options.columns)
    elif isinstance(source, MemorySource):
        parts = [
            tasks.Parcel(examples[rows])
            for _, examples, _ in spec.extract(batches)
            for rows in split_evenly(examples.values, COUNT_BYTES // 2, options.threads)
        ]
        count_part = partial(tasks.count_parcel, spec)
    else:
        notice(
            "a stream is counted on this machine, so the cluster is not used; save it to files to share it"
        )
        return count_on_threads(spec.extract(batches), spec, options.threads)
    with connect(distributed, options.cluster, min(options.threads, len(parts))) as client:
        try:
            return _run(client, count_part, parts, progress)
        except distributed.KilledWorker as error:
            raise TallyError(
                "workers died again and again on one task, most likely for lack of memory; give them more, "
                "or make the model smaller with --buckets or --features words"
            ) from error
        except (CancelledError, OSError) as error:
            raise TallyError(f"the cluster stopped before it had finished counting: {error}") from error


def _run(
    client: Any,
    count_part: Callable[[Any], TaskResult],
    parts: Sequence[object],
    progress: Callable[[int, None], None] | None,
) -> CountResult:
    import dask

    if not client.nthreads():
        notice("the cluster has no workers yet; waiting for one to join")
    submit = partial(client.map, pure=False, retries=_RETRIES)
    # Rows in memory travel inside their tasks, so that the scheduler can hand them out again.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        level = submit(partial(tasks.run, count_part), parts)
    # Later steps get priority, so that workers add up what they hold before they count more.
    reports, height = submit(TaskResult.without_counts, level, priority=len(parts)), 0
    while len(level) > 1:
        height += 1
        groups = [level[start : start + _BRANCHES] for start in range(0, len(level), _BRANCHES)]
        level = submit(tasks.add_up, groups, priority=height)
    try:
        bytes_read = 0
        for report in reports:  # These are in the order of the data, as a local run would meet them.
            bytes_read += _pass_on_messages(report.result()).bytes_read
            if progress:
                progress(bytes_read, None)
        counted = _pass_on_messages(replace(level[0].result(), notices=[])).counted
    finally:
        for future in (*reports, *level):  # Dask drops the work that nobody waits for.
            future.release()
    assert counted is not None
    return counted


def _pass_on_messages(result: TaskResult) -> TaskResult:
    for message in result.notices:
        notice(message)
    if result.error is not None:
        raise TallyError(result.error)
    return result
