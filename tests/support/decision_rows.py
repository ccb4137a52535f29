"""Made-up rows whose true probabilities are known, for testing when a model answers and is sure."""

import numpy as np

LABELS = np.array(["<=low", "a=b", ">high"], object)
MEANS, SHARES = np.array([0.0, 1.5, 3.0]), np.array([0.7, 0.2, 0.1])


def make_table(n_rows, seed):
    """Three overlapping Gaussians in `x`, and a column that says nothing."""
    random = np.random.default_rng(seed)
    classes = random.choice(3, n_rows, p=SHARES)
    x, noise = random.normal(MEANS[classes]), random.normal(size=n_rows)
    return {"x": x.round(3), "noise": noise.round(3)}, LABELS[classes]


def make_topics(n_rows, seed, topics=range(12)):
    """Texts of eight words, of which about half belong to the row's topic and the rest to any."""
    random = np.random.default_rng(seed)
    labels = random.choice(list(topics), n_rows)
    owners = np.where(
        random.random((n_rows, 8)) < 0.5, labels[:, None], random.integers(15, size=(n_rows, 8))
    )
    words = owners * 20 + random.integers(20, size=owners.shape)
    return [" ".join(f"w{word}" for word in row) for row in words], labels


def make_tags(n_rows, seed):
    """Every row has one of five tags, which `a`, `b` and `x` hint at, and a few have a second."""
    random = np.random.default_rng(seed)
    first, other = random.integers(5, size=(2, n_rows))
    hints = np.where(random.random((2, n_rows)) < 0.6, first, random.integers(5, size=(2, n_rows)))
    table = {name: [f"v{value}" for value in hint] for name, hint in zip("ab", hints, strict=True)}
    tags = [
        sorted({f"t{one}", f"t{one if at % 10 else two}"})
        for at, (one, two) in enumerate(zip(first, other, strict=True))
    ]
    return {**table, "x": random.normal(first, 2).round(2)}, tags


def to_rows(table):
    columns = [np.asarray(column).tolist() for column in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
