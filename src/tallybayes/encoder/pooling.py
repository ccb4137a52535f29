"""Pooling: from a vector for each token, (texts, tokens, width), to one for each text, (texts, width).

Batches hold no padding, so there is no mask.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tallybayes._util.typing import Floats

POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1, dtype=np.float64),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1, dtype=np.float64) / np.sqrt(tokens.shape[1]),
    "lasttoken": lambda tokens: tokens[:, -1],
}
"""The modes by their names in Sentence Transformers, in the order in which it joins them."""


def pool(tokens: Floats, modes: Sequence[str]) -> Floats:
    """Pool by each mode, and join the results end to end."""
    return np.concatenate([POOLINGS[mode](tokens) for mode in modes], axis=1)
