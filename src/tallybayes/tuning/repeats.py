"""Which of a sample's rows are copies of one another, and which are reserved from the search for crosses.

A row that is left out must not be predicted from its copies. And a search among thousands of crosses always
finds some that suit the rows that it was shown, so other rows must judge them.
"""

from collections.abc import Sequence

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys

RESERVED_ONE_IN = 5
"""One row in so many is reserved: no search for crosses ever sees it."""

_RARE = 0.05  # A row is a copy if chance would make fewer rows like it than this.
_MANY_ROWS = 100
_MOST_DRAWS = 64
_MIXER = np.uint64(0xD6E8FEB86659FD93)


def find_unlikely_repeats(columns: Sequence[Keys], copies: Ints, rates: Floats) -> Flags:
    """Return which rows would hardly recur by chance, if their columns were independent.

    `columns` has the rows' fingerprints, `copies` says how often each row occurs, and `rates` how likely each
    was to be sampled. In a table of a few categories, rows recur by nature, and each is evidence of its own.
    """
    if len(copies) >= _MANY_ROWS and np.median(copies) == np.gcd.reduce(copies) > 1:
        return np.ones(len(copies), bool)  # Chance does not give every row twice.
    stands_for = np.divide(copies, rates, out=np.full(len(copies), 1e-9), where=rates > 0)
    n_rows = stands_for.sum()
    log_expected = np.full(len(copies), np.log(n_rows))
    for keys in columns:
        _, values = np.unique(keys, return_inverse=True)
        log_expected += np.log(np.bincount(values, stands_for) / n_rows)[values]
    is_unlikely: Flags = log_expected < np.log(_RARE)
    return is_unlikely


def count_reserved(hashes: Keys, label_hashes: Keys, copies: Ints, are_copies: Flags) -> Ints:
    """Return how many of each row's occurrences are reserved.

    That depends on the row's contents alone, so that later tuning knows the reserved rows again. Copies go
    to one side together. Rows that recur by nature are drawn one by one.
    """
    reserved: Ints = copies * (hashes % np.uint64(RESERVED_ONE_IN) == 0)
    rows = np.flatnonzero(~are_copies & (copies > 1))
    draws = (hashes[rows] ^ label_hashes[rows])[:, None] + np.arange(_MOST_DRAWS, dtype=np.uint64)
    for _ in range(2):
        draws *= _MIXER
        draws ^= draws >> np.uint64(32)
    n_draws = np.minimum(copies[rows], _MOST_DRAWS)
    hits = ((draws % np.uint64(RESERVED_ONE_IN) == 0) & (np.arange(_MOST_DRAWS) < n_draws[:, None])).sum(
        axis=1
    )
    # For more occurrences than draws, the hits are scaled so as to have a binomial's mean and variance.
    surplus = (hits - n_draws / RESERVED_ONE_IN) * np.sqrt(copies[rows] / n_draws)
    reserved[rows] = np.round(copies[rows] / RESERVED_ONE_IN + surplus).clip(0, copies[rows])
    return reserved
