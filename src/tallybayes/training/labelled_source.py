"""`LabelledSource`: labelled rows for a model that exists already, to learn, forget, tune or test on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tallybayes.errors import TallyError
from tallybayes.features.context import read_with_marks
from tallybayes.features.extract import no_such_column
from tallybayes.features.labels import check_separator
from tallybayes.io.batch import Batch
from tallybayes.io.label_flags import read_labelled
from tallybayes.io.source import Source
from tallybayes.model.model import Model
from tallybayes.training.count import CountSpec


@dataclass(slots=True)
class LabelledSource:
    """Each of the last three fields is None where it is as it was in training."""

    source: Source
    threads: int = 1
    label: str | None = None
    weight: str | None = None
    label_separator: str | None = None

    def open(
        self, model: Model, keep_sample: bool = False, only: bool = True
    ) -> tuple[CountSpec, Iterator[Batch]]:
        """Return how the rows are to be read for this model, and their batches.

        With `only`, the columns that the model does not need may be left unread.
        """
        schema = model.schema
        label, weight = self.label or schema.label, self.weight or schema.weight
        if label in schema.inputs:
            raise TallyError(f"the model reads column {label!r} as evidence, so it cannot hold the labels")
        if (label, weight) != (schema.label, schema.weight):
            schema = replace(schema, label=label, weight=weight)
        if self.label_separator not in (None, schema.label_separator):
            schema = replace(schema, label_separator=check_separator(self.label_separator))
        spec = CountSpec(schema, keep_sample, model.classes, lambda: model.main_column, threads=self.threads)

        def read(more: list[str]) -> Iterator[Batch]:
            return read_labelled(self.source, spec.wanted + more, label, schema.inputs, only)

        batches = read_with_marks(self.source, read) if keep_sample else read([])
        return spec, batches if self.weight is None else map(self._require_weights, batches)

    def _require_weights(self, batch: Batch) -> Batch:
        """Later rows may lack the weights of training, but not a column that is named now."""
        if self.weight is not None and self.weight not in batch.columns and batch.rows:
            raise no_such_column(batch, [self.weight], "should hold the weights")
        return batch
