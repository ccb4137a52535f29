import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose

from tallybayes.linear import argmax_last, sigmoid

TABLES = array_shapes(min_dims=2, max_dims=2)


def whole_numbers(shape):
    """Small whole numbers: sums of them are exact, and ties are common."""
    return arrays(np.float64, shape, elements=st.integers(-2, 2))


@given(whole_numbers(TABLES))
def test_the_best_class_is_the_last_with_the_highest_score(scores):
    assert argmax_last(scores).tolist() == [
        max((score, c) for c, score in enumerate(row))[1] for row in scores
    ]


@pytest.mark.filterwarnings("error")
def test_sigmoid_is_exact_at_the_extremes():
    assert_allclose(sigmoid(np.array([-1e30, -700, 0, math.log(3), 1e30])), [0, math.exp(-700), 0.5, 0.75, 1])
