"""`rate_crosses`, against the same sums in NumPy."""

import numpy as np
import pytest

from tallybayes import _native

CROSSES = [[0, 1, -1, -1], [2, -1, -1, -1], [0, 1, 2, 3]]  # The last has more cells than there are rows.


def make_arguments(n_rows, n_sets, n_classes):
    random = np.random.default_rng(n_rows)
    labels, weights = random.integers(n_classes, size=n_rows), random.integers(1, 9, n_rows) / 4
    set_rows = random.permutation(n_rows)[:n_sets]
    candidates = (labels[set_rows] + np.arange(min(n_classes, 4))[:, None]) % n_classes
    return {
        "codes": random.integers(256, size=(3, n_rows), dtype=np.uint8),
        "rows": np.arange(n_rows),
        "classes": labels,
        "weights": weights,
        "smoothing": random.dirichlet(np.full(n_classes, 5)),
        "set_rows": set_rows,
        "set_weights": random.random(n_sets),
        "set_classes": candidates,
        "removed": weights[set_rows] * (candidates == labels[set_rows]),
        "probabilities": random.dirichlet(np.ones(len(candidates)), n_sets).T.copy(),
        "columns": np.array([0, 1, 2, 0]),
        "tables": np.array([random.integers(bins, size=256) for bins in (2, 3, 5, 12)], np.uint8),
        "crosses": np.array(CROSSES),
    }


def rate_naively(cross, given):
    bins = np.array([given["tables"][at][given["codes"][given["columns"][at]]] for at in cross if at >= 0])
    sums = np.zeros(3)
    for index, row in enumerate(given["set_rows"]):
        candidates, chances = given["set_classes"][:, index], given["probabilities"][:, index]
        in_cell = (bins == bins[:, [row]]).all(axis=0)
        counts = np.array([given["weights"][in_cell & (given["classes"] == c)].sum() for c in candidates])
        terms = np.log1p((counts - given["removed"][:, index]) / given["smoothing"][candidates])
        slope, curvature = terms[0] - chances @ terms, chances @ (terms - chances @ terms) ** 2
        sums += given["set_weights"][index] * np.array([slope, curvature, slope**2])
    return sums


@pytest.mark.parametrize("sizes", [(1, 1, 2), (40, 0, 2), (200, 61, 2), (300, 160, 7)])
def test_the_slope_the_curvature_and_the_squares_are_as_defined(sizes):
    arguments = make_arguments(*sizes)
    expected = [rate_naively(cross, arguments) for cross in CROSSES]
    np.testing.assert_allclose(_native.rate_crosses(*arguments.values()), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "value"),
    [("rows", 40), ("classes", 2), ("set_rows", -1), ("set_classes", 2), ("columns", 3), ("crosses", 4)],
)
def test_an_index_out_of_range_is_refused(name, value):
    arguments = make_arguments(40, 10, 2)
    arguments[name].flat[0] = value
    with pytest.raises((ValueError, IndexError)):
        _native.rate_crosses(*arguments.values())


def test_a_cross_with_too_many_cells_is_refused():
    arguments = make_arguments(40, 10, 2) | {"crosses": np.full((1, 7), 3)}
    with pytest.raises(ValueError, match="too many cells"):
        _native.rate_crosses(*arguments.values())
