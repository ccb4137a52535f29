"""The kind `embedding`: the vectors that a sentence encoder makes of a text column."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from tallybayes._util.progress import track_work
from tallybayes._util.typing import Floats
from tallybayes._util.validate import check_type, require
from tallybayes.encoder.spec import EncoderSpec
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.kinds.column import Guess
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.vector import VectorColumn, check_width
from tallybayes.kinds.vector.counts import quantise


@dataclass(frozen=True)
class EmbeddingColumn(VectorColumn):
    """No flag names one. A model with an encoder has one beside each of its text columns."""

    source: str = field(kw_only=True)
    """The name of the text column."""
    encoder: EncoderSpec = field(kw_only=True)

    kind = "embedding"
    flag_help = None
    # An encoder makes a vector of any text at all, so only the words can show that a text is unfamiliar.
    known_values = 0.0
    # Another CPU may round a few coordinates the other way. The words still show if a row was not learned.
    is_read_exactly = False

    @classmethod
    def beside(cls, source: str, encoder: EncoderSpec) -> Self:
        """Make the column that embeds the text column `source`."""
        width = check_width(encoder.width, encoder.name)
        return cls(f"(meaning of {source})", width, source=source, encoder=encoder)

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        return None

    def relocate(self, name_or_folder: str | os.PathLike[str]) -> Self:
        """Return the column that looks for the same encoder in another place."""
        return replace(self, encoder=self.encoder.relocate(name_or_folder))

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.source,)

    def read(self, batch: Batch) -> Floats:
        return self.read_on_threads(batch, 1)

    def read_on_threads(self, batch: Batch, threads: int) -> Floats:
        from tallybayes.encoder.embedding import embed

        vectors = np.zeros((batch.rows, self.width), np.float32)
        if self.source in batch.columns:
            texts = convert.decode(convert.to_strings(batch.columns[self.source]))
            present = [row for row, text in enumerate(texts) if text.strip()]
            with track_work(f"embedding {len(present):,} texts") as progress:
                vectors[present] = embed(self.encoder, [texts[row] for row in present], threads, progress)
        return quantise(vectors)

    def to_header(self) -> dict[str, Any]:
        return {**super().to_header(), "source": self.source, "encoder": asdict(self.encoder)}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        plain = VectorColumn.from_header(entry)
        encoder = EncoderSpec(**check_type(entry["encoder"], dict))
        require(encoder.width == plain.width, "the encoder's vectors do not fit their column")
        return cls(plain.name, plain.width, source=check_type(entry["source"], str), encoder=encoder)

    def describe(self, values: Floats) -> list[str]:
        return [self.name] * len(values)
