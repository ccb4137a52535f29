"""How much is worked on at once. These sizes trade memory for overhead, and never change a result.

A model may have millions of features and thousands of classes, so no code makes an array of all the features
(or all the rows) by all the classes. It takes a chunk of them at a time.
"""

from collections.abc import Iterator

CHUNK_VALUES = 2**18
"""The most numbers in one array of rows (or features) by classes."""
PART_BYTES = 4 * 2**20
"""The most input that a thread scores at once, or that is written to a temporary file at once."""
COUNT_BYTES = 32 * 2**20
"""The most input that is counted at once. It is larger, because each part's counts must then be added up."""
LEAVE_ONE_OUT_BYTES = 2**18
"""The most input, for each column, that is left out at once. It is smaller, because all its features are
listed."""

_FEWEST_FOR_A_THREAD = 128


def chunk_size(width: int, most_values: int = CHUNK_VALUES) -> int:
    """Return how many items fit in a chunk, if each takes `width` numbers."""
    return max(most_values // width, 1)


def chunk_slices(
    n_items: int, width: int, most_values: int = CHUNK_VALUES, threads: int = 1
) -> Iterator[slice]:
    """Cut `n_items` items, each of which takes `width` numbers, into chunks.

    There is one for each of the `threads` at least, unless the items are too few to repay a thread.
    """
    step = min(chunk_size(width, most_values), max(-(-n_items // threads), _FEWEST_FOR_A_THREAD))
    return (slice(start, min(start + step, n_items)) for start in range(0, n_items, step))
