"""`predict` into a folder: one output for each shard, on threads or on a Dask cluster."""

import os
import socket
import threading
import zlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from tallybayes import __version__, modelfile
from tallybayes.cli import console, options
from tallybayes.cli.predict.job import Job, Totals
from tallybayes.cli.predict.records import Records, checksum_file
from tallybayes.errors import TallyError, count_of, import_extra, notice
from tallybayes.inspection.answers import AnswerOptions, Answers
from tallybayes.inspection.row_sample import RowSample
from tallybayes.inspection.unseen import UnseenValues
from tallybayes.io.files import FileSource
from tallybayes.io.shards import Shard, list_shards, make_writer
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model
from tallybayes.modelfile import overwrite

_RETRIES = 2


@dataclass(frozen=True)
class ModelFile:
    """Where a worker finds the model."""

    path: str
    checksum: str
    encoder: str | None


@dataclass(frozen=True)
class _Output:
    records: Records
    format: str | None
    separator: str | None


class _Finished(NamedTuple):
    path: str
    totals: Totals
    sample: RowSample


def predict_shards(
    job: Job,
    model_file: ModelFile,
    data: FileSource,
    folder: str,
    format: str | None,
    separator: str | None,
    cluster: str | None,
) -> None:
    """Write the shards of `data` that are not finished yet, and sum up all of them."""
    schema, totals, sample = job.model.schema, Totals(), RowSample()
    with options.start_reading(data, schema.label, remembered=schema.file_columns):
        shards = list_shards(data, folder, format)
        flags = job.asked, job.skips_bad_rows, format, separator, data.format, data.encoding, data.columns
        records = Records(os.path.abspath(folder), repr((__version__, model_file.checksum, flags)))
        waiting = []
        for shard in shards:
            if (recorded := records.find(shard)) is None:
                waiting.append(shard)
            else:
                totals.add(recorded)
        _prepare_targets(waiting)
        sizes = {shard.path: os.path.getsize(shard.path) for shard in waiting}
        waiting.sort(key=lambda shard: -sizes[shard.path])  # A large shard left to the last would run alone.
        output, done, total = _Output(records, format, separator), 0, sum(sizes.values())
        with closing(
            _run_on_cluster(job, output, waiting, model_file, cluster)
            if cluster is not None and waiting
            else _run_on_threads(job, output, waiting)
        ) as results:
            for finished in results:
                totals.add(finished.totals)
                sample.merge(finished.sample)
                done += sizes[finished.path]
                if data.progress:
                    data.progress(done, total)
    n_skipped = len(shards) - len(waiting)
    skipped = f"; skipped {count_of(n_skipped, 'shard')} finished before" if n_skipped else ""
    console.print_message(
        f"Saved {totals.written:,} of {count_of(totals.rows, 'row')} in {count_of(len(shards), 'shard')} "
        f"to {folder}{skipped}"
    )
    job.report(totals, RowSample() if n_skipped else sample)  # Some of the shards are no fair sample.


def _prepare_targets(shards: Sequence[Shard]) -> None:
    for shard in shards:
        try:
            os.makedirs(folder := os.path.dirname(shard.target), exist_ok=True)
        except OSError as error:
            raise TallyError(f"cannot make the folder {folder}: {error.strerror or error}") from error
        overwrite.check_output(shard.target, [shard.path])


def _write_shard(job: Job, output: _Output, watch: Callable[[list[Values]], None], shard: Shard) -> _Finished:
    key, sample = output.records.make_key(shard), RowSample(seed=zlib.crc32(os.fsencode(shard.name)))

    def watch_and_sample(values: list[Values], _: Answers) -> None:
        watch(values)
        sample.add(values)

    batches = shard.source.batches(job.model.schema.inputs)
    first = next(batches)
    writer = make_writer(shard, first, output.format, output.separator, filters=bool(job.asked.keep))
    output.records.remove(shard)
    with writer:
        totals = job.run(chain([first], batches), writer, watch_and_sample)
    if not totals.written and (output.format or first.format) == "eml":
        os.unlink(shard.target)  # A mail program would show the empty file as a message.
    output.records.save(shard, key, totals)
    return _Finished(shard.path, totals, sample)


def _run_on_threads(job: Job, output: _Output, shards: Sequence[Shard]) -> Generator[_Finished, None, None]:
    """Give each thread a shard of its own. After a failure, the others stop at their next batch."""
    n_workers = max(min(job.threads, len(shards)), 1)
    unseen, lock, stopped = UnseenValues(job.model), threading.Lock(), threading.Event()

    def watch(values: list[Values]) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            unseen.add(values)

    write = partial(_write_shard, replace(job, threads=job.threads // n_workers), output, watch)
    pool = ThreadPoolExecutor(n_workers)
    try:
        for future in as_completed(pool.submit(write, shard) for shard in shards):
            yield future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    unseen.report()


def _run_on_cluster(
    job: Job, output: _Output, shards: Sequence[Shard], model_file: ModelFile, cluster: str
) -> Generator[_Finished, None, None]:
    distributed = import_extra("distributed", "cluster")
    from tallybayes.training.dask.client import connect

    write = partial(_write_on_worker, model_file, job.asked, job.skips_bad_rows, output)
    with connect(distributed, cluster, min(job.threads, len(shards))) as client:
        if not client.nthreads():
            notice("the cluster has no workers yet; waiting for one to join")
        # Dask would take a bare dataclass apart in search of tasks, so each shard is bound to its function.
        futures = [client.submit(partial(write, shard), pure=False, retries=_RETRIES) for shard in shards]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                result, messages = future.result()
                future.release()
                for message in messages:
                    notice(message)
                if isinstance(result, str):
                    raise TallyError(result)
                yield result
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise TallyError(
                f"the cluster stopped before it had finished: {error}. Run the command again to resume"
            ) from error


def _write_on_worker(
    model_file: ModelFile, asked: AnswerOptions, skips_bad_rows: bool, output: _Output, shard: Shard
) -> tuple[_Finished | str, list[str]]:
    """Return the finished shard or a user's mistake, and the notices, since nobody reads a worker's log."""
    from tallybayes.training.dask import tasks

    finished = []

    def write(_: object) -> tasks.TaskResult:
        for path in model_file.path, shard.path, output.records.folder:
            if not os.path.exists(path):
                raise TallyError(f"a worker on {socket.gethostname()} has no {path}; every worker needs it")
        model = _load_once(model_file)
        unseen = UnseenValues(model)
        finished.append(_write_shard(Job(model, asked, skips_bad_rows, 1), output, unseen.add, shard))
        unseen.report()
        return tasks.TaskResult(None)

    result = tasks.run(write, None)
    return finished[0] if result.error is None else result.error, result.notices


@lru_cache(maxsize=1)
def _load_once(file: ModelFile) -> Model:
    model = modelfile.load(file.path, file.encoder)
    if checksum_file(file.path) != file.checksum:
        raise TallyError(f"{file.path} has changed since the command started, or differs on a worker")
    return model
