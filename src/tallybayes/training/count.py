"""Counting batches into a tally and a tuning sample, on threads."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice
from threading import Lock, Semaphore
from typing import NamedTuple

from tallybayes import _native
from tallybayes._util.chunks import COUNT_BYTES
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Label
from tallybayes.features.context import ContextReader, list_context_columns
from tallybayes.features.examples import Examples
from tallybayes.features.extract import FindMainColumn, extract_examples
from tallybayes.features.label_types import cast_labels
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.kinds.values import measure_all_rows, split_evenly
from tallybayes.tally import Tally
from tallybayes.tuning.sample import Sample


class LabelledBatch(NamedTuple):
    batch: Batch
    examples: Examples
    skipped: int
    """How many of its rows have no label. They are among the examples, with a weight of 0."""


@dataclass(eq=False, slots=True)
class CountResult:
    """All that is kept from one pass over some rows. Results add up in any order to the same sum."""

    tally: Tally
    sample: Sample | None
    skipped: int
    """How many rows had no label."""

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        sample_bytes = 0 if self.sample is None else int(self.sample.sizes.sum())
        return sample_bytes + sum(counts.nbytes for counts in self.tally.counts)

    def plus(self, other: "CountResult") -> "CountResult":
        """Add a result. The cost follows the size of the smaller one."""
        larger, smaller = sorted((self.tally, other.tally), key=lambda tally: -tally.totals.all_rows)
        return _join_results(larger.plus(smaller), (self, other))

    @staticmethod
    def add_up(results: Sequence["CountResult"]) -> "CountResult":
        """Add one or more results at once. The cost follows the size of them all."""
        return _join_results(Tally.add_up([result.tally for result in results]), results)


def _join_results(tally: Tally, results: Sequence[CountResult]) -> CountResult:
    """Make the sum of some results, given the sum of their tallies."""
    samples = [result.sample for result in results if result.sample is not None]
    has_sample = len(samples) == len(results)
    sample = reduce(lambda total, part: total.plus(part, tally.schema), samples) if has_sample else None
    return CountResult(tally, sample, sum(result.skipped for result in results))


@dataclass(slots=True)
class CountSpec:
    """The schema and the options that a thread or a worker needs to count its rows."""

    schema: Schema
    keep_sample: bool = False
    known_classes: tuple[Label, ...] = ()
    """The classes of a model that exists already. Labels take their type."""
    find_main_column: FindMainColumn | None = None
    example_labels: tuple[Label, ...] = ()
    """Where there is no model yet, a label whose type all the others are to take."""
    keep_misfit_labels: bool = False
    """Whether a file's label that cannot take that type is kept as text. Such rows cannot be counted."""
    threads: int = 1
    """How many threads may make a batch's values."""
    reads_context: bool = False
    """Whether the rows get their groups, their times and their marks of having been drawn at random."""

    @property
    def wanted(self) -> list[str]:
        """The columns that must be read."""
        schema = self.schema
        context = list_context_columns(schema) if self.keep_sample else []
        return [*schema.inputs, schema.label, *([schema.weight] if schema.weight else []), *context]

    def extract(self, batches: Iterable[Batch]) -> Iterator[LabelledBatch]:
        """Read each batch by the schema. All the labels get one type: that of the first, if none is known."""
        typed_like = self.known_classes or self.example_labels
        context = ContextReader(self.schema.group, self.schema.time) if self.reads_context else None
        for batch in batches:
            examples, skipped = extract_examples(batch, self.schema, self.find_main_column, self.threads)
            examples.labels = cast_labels(examples.labels, typed_like, batch, self.keep_misfit_labels)
            typed_like = typed_like or examples.labels.classes
            examples.contexts = None if context is None else context.read(batch)
            yield LabelledBatch(batch, examples, skipped)

    def with_label_type_of(self, batches: Iterable[Batch]) -> "CountSpec":
        """Return a spec under which any part of these batches is read as it would be after the first."""
        firsts = (part.examples.labels.classes[:1] for part in self.extract(batches))
        return replace(self, example_labels=next(filter(None, firsts), ()))

    def count(self, examples: Examples, skipped: int = 0) -> CountResult:
        tally = Tally.from_examples(examples, self.schema, self.known_classes)
        sample = Sample.from_examples(examples, self.schema) if self.keep_sample else None
        return CountResult(tally, sample, skipped)


class _RunningSum:
    """The sum of the results that threads add to it.

    Adding rewrites all the counts so far. So results wait until they are as large as that, and are then added
    together.
    """

    def __init__(self, threads: int) -> None:
        self._lock = Lock()
        self._waiting: list[CountResult] = []
        self._waiting_bytes = self._sum_bytes = 0
        self._idle_sums: list[CountResult] = []  # The partial sums that no thread is adding to just now.
        self._adders = Semaphore(max(threads // 3, 1))  # Each may grow as large as the model, so few exist.

    def add(self, result: CountResult) -> None:
        with self._lock:
            self._waiting.append(result)
            self._waiting_bytes += result.nbytes
            if self._waiting_bytes < self._sum_bytes:
                return
            results, self._waiting, self._waiting_bytes = self._waiting, [], 0
        with self._adders:
            with suppress(IndexError):
                results.append(self._idle_sums.pop())
            total = CountResult.add_up(results)
            self._sum_bytes = total.nbytes
            self._idle_sums.append(total)

    def finish(self) -> CountResult:
        results, self._idle_sums, self._waiting = [*self._idle_sums, *self._waiting], [], []
        return CountResult.add_up(results)


def count_on_threads(batches: Iterable[LabelledBatch], spec: CountSpec, threads: int) -> CountResult:
    """Count one or more batches. Each thread counts a part, and adds it to a running sum."""
    parts = _make_parts(batches, threads)
    first = deque(islice(parts, 2))
    if len(first) == 1:  # There is nothing to add up, and a few rows take less time than a running sum does.
        return spec.count(*first[0])
    running_sum, parts = _RunningSum(threads), chain((first.popleft() for _ in range(len(first))), parts)
    n_parts = sum(1 for _ in ordered_map(lambda part: running_sum.add(spec.count(*part)), parts, threads))
    total = running_sum.finish()
    if n_parts > 2:
        _native.return_freed_memory()
    return total


def _make_parts(batches: Iterable[LabelledBatch], threads: int) -> Iterator[tuple[Examples, int]]:
    """Join small batches and split large ones. Yield each part, with how many of its rows are skipped.

    Large parts leave less to add up, and small ones take less memory.
    """
    largest = COUNT_BYTES // min(threads, 8)
    waiting: list[Examples] = []
    waiting_bytes = done_bytes = skipped = 0
    for _, examples, unlabelled in batches:
        size = measure_all_rows(examples.values)
        if size > COUNT_BYTES // 8 and not unlabelled:
            yield from ((examples[rows], 0) for rows in split_evenly(examples.values, COUNT_BYTES, threads))
            continue
        waiting.append(examples)
        waiting_bytes, skipped = waiting_bytes + size, skipped + unlabelled
        # The first parts of a stream are small, so that a short stream is shared among the threads too.
        if waiting_bytes >= (largest if threads == 1 else min(max(done_bytes, largest // 4), largest)):
            yield Examples.concat(waiting), skipped
            waiting, done_bytes, waiting_bytes, skipped = [], done_bytes + waiting_bytes, 0, 0
            _native.return_freed_memory()
    if waiting:
        yield Examples.concat(waiting), skipped
