"""Counting with interactions: count the columns, search the sample for crosses, and then count those."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from tallybayes._util.progress import start_stage
from tallybayes._util.threads import ordered_map
from tallybayes.features.examples import Examples
from tallybayes.features.schema import Schema
from tallybayes.kinds.crosses import CrossesColumn
from tallybayes.tally import Tally
from tallybayes.training.count import CountResult
from tallybayes.tuning.interactions import find_crosses


def search_schema(counted: CountResult) -> Schema | None:
    """Return the schema with the crosses that the sample supports, or None if it supports none."""
    assert counted.sample is not None
    if (crosses := find_crosses(counted.tally, counted.sample)) is None:
        return None
    schema = counted.tally.schema
    columns = (*schema.columns, CrossesColumn.beside(schema.columns, crosses))
    return replace(schema, columns=tuple(sorted(columns, key=lambda column: column.name)))


def add_cross_counts(
    counted: CountResult, schema: Schema, rows: Iterable[Examples], threads: int
) -> CountResult:
    """Return what counting the same rows by the schema with crosses would, but count only the crosses."""
    start_stage("counting interactions")
    tally, names = counted.tally, [column.name for column in counted.tally.schema.columns]
    [(position, column)] = [(index, each) for index, each in enumerate(schema.columns) if each.sources]
    crosses_alone = replace(schema, columns=(column,))

    def count_part(part: Examples) -> Tally:
        values = column.derive(dict(zip(names, part.values, strict=True)))
        return Tally.from_examples(replace(part, values=[values]), crosses_alone, tally.classes)

    [counts] = reduce(Tally.plus, ordered_map(count_part, rows, threads)).counts
    assert counted.sample is not None
    return CountResult(
        replace(tally, schema=schema, counts=(*tally.counts[:position], counts, *tally.counts[position:])),
        counted.sample.with_derived(schema),
        counted.skipped,
    )
