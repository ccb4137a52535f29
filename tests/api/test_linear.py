import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from tallybayes.errors import TallyError
from tallybayes.linear import LinearModel, softmax

MODEL = LinearModel(np.array([[1.0, -2.0], [0.5, 3.0]]), np.array([4.0, -1.0]))
WITH_SQUARES = LinearModel(np.array([[1.0, -2.0, 0.0, 1.0], [0.5, 3.0, -1.0, 0.0]]), MODEL.bias, squares=True)
TABLES = array_shapes(min_dims=2, max_dims=2)


def whole_numbers(shape):
    """Small whole numbers: sums of them are exact, and ties are common."""
    return arrays(np.float64, shape, elements=st.integers(-2, 2))


@pytest.mark.parametrize("matrix", [list, np.array, sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_scores_are_the_bias_plus_the_weighted_features(matrix):
    X = matrix([[2, 3], [0, 0]])
    assert MODEL.scores(X).tolist() == [[0, 9], [4, -1]]
    assert WITH_SQUARES.scores(X).tolist() == [[9, 5], [4, -1]]
    assert MODEL.predict(X).tolist() == [1, 0]


def test_one_vector_gets_one_answer():
    assert WITH_SQUARES.scores([2, 3]).tolist() == [9, 5]
    assert WITH_SQUARES.predict([2, 3]).tolist() == 0


def test_no_rows_get_no_answers():
    assert MODEL.predict(np.zeros((0, 2))).shape == (0,)


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_array])
def test_squares_of_small_integers_do_not_wrap(matrix):
    assert WITH_SQUARES.scores(matrix(np.array([[0, 200]], dtype=np.uint8))).tolist() == [[39604, 599]]


@pytest.mark.parametrize("model", [MODEL, WITH_SQUARES])
@pytest.mark.parametrize("X", [[[1, 2, 3, 4]], [1], 5, sparse.csr_array([[1]])])
def test_the_wrong_number_of_features_is_refused(model, X):
    with pytest.raises(TallyError, match="has 2 features"):
        model.scores(X)


@given(whole_numbers((2, 3)), whole_numbers(2), whole_numbers((8, 3)))
def test_class_1_wins_on_and_above_the_boundary(weights, bias, X):
    model = LinearModel(weights, bias)
    w, b = model.boundary()
    assert_array_equal(model.predict(X), b + X @ w >= 0)


def test_a_lead_is_a_tie_only_if_rounding_explains_it():
    weights = np.array([[0.1, 0.2], [0.3, 0.0]])
    assert LinearModel(weights, np.zeros(2)).predict([[1, 1], [1, 1 + 1e-13]]).tolist() == [1, 0]


@pytest.mark.parametrize("classes", [1, 3])
def test_a_boundary_needs_two_classes(classes):
    with pytest.raises(TallyError, match=f"has {classes}"):
        LinearModel(np.zeros((classes, 2)), np.zeros(classes)).boundary()


@given(arrays(np.float64, TABLES, elements=st.floats(-1e6, 1e6)))
def test_softmax_matches_scipy_and_leaves_the_scores_alone(scores):
    before = scores.copy()
    assert_allclose(softmax(scores), special.softmax(before, axis=1))
    assert_array_equal(scores, before)
