"""Deciding the columns of rows that have no labels yet, as training will once they have."""

from collections.abc import Sequence
from dataclasses import replace

from tallybayes.features.context import RANDOM_COLUMN
from tallybayes.features.inference import ColumnSpec, infer_schema
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.io.header import fold_name


def list_wanted(spec: ColumnSpec) -> list[str]:
    """Return the columns that the user has named, which unlabelled rows must have too."""
    return [name for name in spec.wanted if name != spec.template.label]


def is_added_by_labelling(name: str, label: str) -> bool:
    return fold_name(name) in (fold_name(label), RANDOM_COLUMN)


def infer_unlabelled_schema(batches: Sequence[Batch], spec: ColumnSpec) -> Schema:
    """Any labels that the rows do have are no evidence, and are not read."""
    label = spec.template.label

    def blank_labels(batch: Batch) -> Batch:
        columns = {
            name: cells for name, cells in batch.columns.items() if not is_added_by_labelling(name, label)
        }
        return replace(batch, columns={**columns, label: [""] * batch.rows})

    return infer_schema(spec, map(blank_labels, batches))[0]
