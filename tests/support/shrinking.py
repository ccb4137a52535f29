"""Texts for the tests of shrinking."""

import numpy as np


def corpus(count, seed, classes=4):
    """Texts of common words that say nothing, telling words of each class, and words that never recur."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count).tolist()

    def word(label):
        kind, rank = random.random(), min(random.zipf(1.3), 400)
        if kind < 0.3:
            return f"t{label if random.random() < 0.6 else random.integers(classes)}x{rank}"
        return f"c{rank}" if kind < 0.9 else f"r{random.integers(10**9)}"

    return [" ".join(word(label) for _ in range(14)) for label in labels], labels
