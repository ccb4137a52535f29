import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from tallybayes import rules
from tallybayes.errors import TallyError
from tallybayes.linear import softmax

CLASSES, FEATURES = st.integers(2, 4), st.integers(1, 5)


def numbers(shape, low, high):
    return arrays(np.float64, shape, elements=st.floats(low, high), fill=st.nothing())


def counts(shape):
    return arrays(np.float64, shape, elements=st.integers(0, 9), fill=st.nothing())


def normalised(values):
    return values / np.sum(values, axis=-1, keepdims=True)


def distributions(shape):
    return numbers(shape, 0.01, 1).map(normalised)


@given(FEATURES, st.data())
def test_inverse_temperature_gives_one_vs_all_the_multinomial_probabilities_of_two_classes(d, data):
    theta, prior, X = data.draw(
        st.tuples(distributions((2, d)), st.none() | distributions(2), counts((8, d)))
    )
    plain, ova = rules.multinomial(theta, prior), rules.one_vs_all(theta, prior)
    assert_allclose(softmax(ova.scores(X) * rules.inverse_temperature("ova", 2)), softmax(plain.scores(X)))


@given(CLASSES, FEATURES, st.floats(0.01, 5), st.data())
def test_weights_from_counts_are_those_of_the_smoothed_parameters(m, d, alpha, data):
    n = data.draw(counts((m, d)))
    expected = {
        "multinomial": rules.multinomial(normalised(n + alpha)).weights,
        "ova": rules.one_vs_all(normalised(n + alpha)).weights,
        "complement": -np.log(normalised(n.sum(axis=0) - n + alpha)),
    }
    for rule, weights in expected.items():
        assert_allclose(
            rules.weights_from_counts(rule, n, n.sum(axis=1)[:, None], alpha, d), weights, atol=1e-10
        )


@given(CLASSES, FEATURES, st.floats(0.01, 5), st.data())
def test_bernoulli_from_counts_is_that_of_the_smoothed_parameters(m, d, alpha, data):
    n, rows = data.draw(counts((m, d))), 9 + data.draw(counts((m, 1)))
    model = rules.bernoulli((n + alpha) / (rows + 2 * alpha))
    assert_allclose(rules.weights_from_counts("bernoulli", n, rows, alpha, d), model.weights, atol=1e-10)
    assert_allclose(rules.log1m_p(n, rows, alpha).sum(axis=1), model.bias)


def test_an_unknown_rule_is_refused_with_the_choices():
    with pytest.raises(TallyError, match="multinomial, ova, complement, bernoulli"):
        rules.weights_from_counts("poisson", np.ones((2, 2)), np.ones((2, 1)), 1, 2)
