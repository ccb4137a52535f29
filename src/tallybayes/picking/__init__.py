"""Choosing the rows that are most worth labelling. Each function returns their positions, best first.

It returns `count` of them, or all if there are fewer. The same rows always give the same choice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.progress import start_stage
from tallybayes._util.typing import Ints
from tallybayes.errors import check_count
from tallybayes.features.extract import extract_values
from tallybayes.features.inference import ColumnSpec
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.io.source import Source
from tallybayes.kinds.values import Values, concat_values, take_rows
from tallybayes.kinds.vector.embedding import EmbeddingColumn
from tallybayes.model.model import Model
from tallybayes.picking.doubtful import choose_doubtful
from tallybayes.picking.unlabelled import infer_unlabelled_schema, list_wanted
from tallybayes.picking.varied import choose_varied, draw_sample

MAX_COUNT = 10**9


def pick_rows(source: Source, model: Model | ColumnSpec, count: int, threads: int) -> Ints:
    """Choose rows for a model or, if there is none yet, for one that would have these columns."""
    count = check_count(count, "count", MAX_COUNT)
    if isinstance(model, Model):
        return _pick_doubtful(source.batches(model.schema.inputs, only=True), model, count, threads)
    return _pick_varied(list(source.batches(list_wanted(model))), model, count, threads)


def pick_at_random(n_rows: int, count: int) -> Ints:
    return np.random.default_rng(0).permutation(n_rows)[: check_count(count, "count", MAX_COUNT)]


def _pick_varied(batches: Sequence[Batch], spec: ColumnSpec, count: int, threads: int) -> Ints:
    """Choose rows that between them are like all the others."""
    if not (n_rows := sum(batch.rows for batch in batches)):
        return np.zeros(0, np.int64)
    schema, sample = infer_unlabelled_schema(batches, spec), draw_sample(n_rows, count)
    # Embedding is slow, so it waits until the sample has been drawn.
    plain = replace(schema, columns=tuple(c for c in schema.columns if not isinstance(c, EmbeddingColumn)))
    sampled = take_rows(_join(extract_values(batch, plain) for batch in batches), sample)
    by_name = dict(zip((column.name for column in plain.columns), sampled, strict=True))
    for column in schema.columns:
        if isinstance(column, EmbeddingColumn):
            texts = convert.decode(cast(StringColumn, by_name[column.source]))
            by_name[column.name] = column.read_on_threads(Batch({column.source: texts}, len(texts)), threads)
    start_stage("choosing")
    return sample[choose_varied(schema, [by_name[column.name] for column in schema.columns], count)]


def _pick_doubtful(batches: Iterable[Batch], model: Model, count: int, threads: int) -> Ints:
    """Choose rows that the model can hardly decide."""
    values = _join(model.read(batch, threads) for batch in batches)
    start_stage("choosing")
    return choose_doubtful(model, values, count, threads)


def _join(parts: Iterable[list[Values]]) -> list[Values]:
    return [concat_values(column) for column in zip(*parts, strict=True)]
