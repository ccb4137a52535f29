"""Usage: python -m benchmarks.vector_stream ROWS WIDTH

Trains on a stream of generated vectors. It stands apart from `vectors` so that the peak memory of its process
includes neither scikit-learn nor the encoder.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tallybayes import Classifier

CLASSES = 77
BATCH_ROWS = 10_000


def generate(rows: int, width: int) -> Iterator[pa.RecordBatch]:
    """Gaussian clouds that overlap, one for each class. No row is repeated."""
    random = np.random.default_rng(0)
    means = 0.2 * random.standard_normal((CLASSES, width), np.float32)
    names = pa.array([f"c{label:02}" for label in range(CLASSES)])
    for start in range(0, rows, BATCH_ROWS):
        labels = random.integers(CLASSES, size=min(BATCH_ROWS, rows - start))
        vectors = means[labels] + random.standard_normal((len(labels), width), np.float32)
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), width)
        yield pa.record_batch({"vector": column, "label": names.take(labels)})


if __name__ == "__main__":
    Classifier(vector="vector").fit(generate(*map(int, sys.argv[1:])))
