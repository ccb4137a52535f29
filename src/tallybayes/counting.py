"""Batches to a tally and a tuning sample, on threads."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from threading import Semaphore

from tallybayes import _native
from tallybayes._util.threads import ordered_map
from tallybayes.errors import TallyError
from tallybayes.features import labels, reading
from tallybayes.features.rows import Examples, even_parts, row_bytes
from tallybayes.features.schema import Label, Schema
from tallybayes.io.batch import Batch
from tallybayes.io.memory import MemorySource
from tallybayes.io.source import Source as Source
from tallybayes.model import Model
from tallybayes.tally import Tally
from tallybayes.tuning.sample import Sample

_PART_BYTES = 32 * 2**20


@dataclass(frozen=True, eq=False)
class Count:
    """All that one pass over some rows keeps. Counts add in any order to the same result."""

    tally: Tally
    sample: Sample | None
    skipped: int
    """How many rows had no label."""

    def plus(self, other: "Count") -> "Count":
        big, small = (self, other) if self.tally.total >= other.tally.total else (other, self)
        sample = self.sample and other.sample and self.sample.plus(other.sample, self.tally.schema)
        return Count(big.tally.plus(small.tally), sample, self.skipped + other.skipped)


@dataclass(frozen=True)
class Job:
    """What to count rows by."""

    schema: Schema
    sampled: bool = False
    classes: tuple[Label, ...] = ()
    """Classes that are known already. Labels take their type, and the tally may have them all, even empty."""
    main: str | None = None
    """The column for bare texts."""
    like: tuple[Label, ...] = ()
    """Where no class is known yet, a label whose type the others take."""
    lenient: bool = False
    """Whether a file's label that cannot take that type stays as text. Such rows cannot be counted."""

    @property
    def wanted(self) -> list[str]:
        schema = self.schema
        return [*schema.names, schema.label, *([schema.weight] if schema.weight else [])]

    def examples(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Examples, int]]:
        """Each batch with its labelled rows, and how many it skips. All labels are of one type."""
        classes = self.classes or self.like
        for batch in batches:
            found, skipped = reading.examples(batch, self.schema, self.main)
            named = labels.matched(
                found.labels, classes, batch.origin if batch.from_file else None, self.lenient
            )
            classes = classes or named.classes
            yield batch, Examples(found.values, named, found.weights), skipped

    def typed_by(self, batches: Iterable[Batch]) -> "Job":
        """The job for any part of these batches alone, which reads labels as it would after the first."""
        firsts = (examples.labels.classes[:1] for _, examples, _ in self.examples(batches))
        return replace(self, like=next(filter(None, firsts), ()))

    def count(self, examples: Examples, skipped: int) -> Count:
        sample = Sample.of(examples, self.schema) if self.sampled else None
        return Count(Tally.of(examples, self.schema, self.classes), sample, skipped)


@dataclass(frozen=True)
class Rows:
    """Labelled rows for a model that exists."""

    source: Source
    threads: int = 1
    label: str | None = None
    """With `weight`, a column's name where it is not the one used in training."""
    weight: str | None = None
    label_separator: str | None = None

    def read(self, model: Model, sampled: bool = False, only: bool = True) -> tuple[Job, Iterator[Batch]]:
        schema = model.schema
        label, weight = self.label or schema.label, self.weight or schema.weight
        if label in schema.names:
            raise TallyError(f"the model reads column {label!r} as evidence, so it cannot hold the labels")
        if (label, weight) != (schema.label, schema.weight):
            schema = replace(schema, label=label, weight=weight)
        if self.label_separator not in (None, schema.label_separator):
            schema = replace(schema, label_separator=labels.checked_separator(self.label_separator))
        bare = len(schema.columns) > 1 and not (
            isinstance(self.source, MemorySource) and self.source.batch.named
        )
        job = Job(schema, sampled, model.classes, model.main_column if bare else None)
        return job, map(self._checked, self.source.batches(job.wanted, only=only))

    def _checked(self, batch: Batch) -> Batch:
        if self.weight is not None and self.weight not in batch.columns and batch.rows:
            raise reading.no_column(batch, [self.weight], "should hold the weights")
        return batch


def count(batches: Iterable[Batch], job: Job, threads: int) -> Count:
    """Count at least one batch."""
    idle: list[Count] = []  # Partial sums that no thread is adding to.
    adders = Semaphore(max(threads // 3, 1))  # Each may come to hold a sum as large as the model.

    def work(part: tuple[Examples, int]) -> None:
        counted, other = job.count(*part), None
        with adders:
            with suppress(IndexError):
                other = idle.pop()
            idle.append(counted if other is None else other.plus(counted))

    parts = sum(1 for _ in ordered_map(work, _parts(batches, job, threads), threads))
    if parts > 2:
        _native.return_freed_memory()
    return reduce(Count.plus, idle)


def _parts(batches: Iterable[Batch], job: Job, threads: int) -> Iterator[tuple[Examples, int]]:
    """Rows to count at once, and how many were skipped. Large parts spare adding up; small ones, memory."""
    waiting: list[Examples] = []
    size = seen = skipped = 0
    largest = _PART_BYTES // min(threads, 8)
    for batch, examples, unlabelled in job.examples(batches):
        if not batch.from_file:  # Data in memory comes whole.
            if len(examples) <= 8:
                yield examples, 0
            else:
                yield from (
                    (examples.part(*rows), 0) for rows in even_parts(examples.values, _PART_BYTES, threads)
                )
            continue
        waiting.append(examples)
        size, skipped = size + int(row_bytes(examples.values).sum()), skipped + unlabelled
        # The first parts of a stream are small, so that a short one is shared among threads too.
        if size >= (largest if threads == 1 else min(max(seen, largest // 4), largest)):
            yield Examples.joined(waiting), skipped
            waiting, seen, size, skipped = [], seen + size, 0, 0
            _native.return_freed_memory()
    if waiting:
        yield Examples.joined(waiting), skipped
