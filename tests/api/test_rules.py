import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tallybayes import rules
from tallybayes.errors import TallyError
from tallybayes.linear import softmax

THETA = np.array([[13, 13, 2], [6, 6, 16], [2, 2, 24]]) / 28
CLASSES, FEATURES = st.integers(2, 4), st.integers(1, 5)


def numbers(shape, low, high):
    return arrays(np.float64, shape, elements=st.floats(low, high), fill=st.nothing())


def counts(shape):
    return arrays(np.float64, shape, elements=st.integers(0, 9), fill=st.nothing())


def normalised(values):
    return values / np.sum(values, axis=-1, keepdims=True)


def distributions(shape):
    return numbers(shape, 0.01, 1).map(normalised)


def bits(d):
    return np.array(list(itertools.product([0, 1], repeat=d)))


def chance_of_bits(p, x):
    return math.prod(chance if bit else 1 - chance for chance, bit in zip(p, x, strict=True))


def test_multinomial_picks_the_second_class_of_the_counterexample():
    model = rules.multinomial(THETA)
    assert_allclose(model.scores([[1, 1, 1]]), [[-4.17357, -3.64051, -5.43227]], atol=1e-5)
    assert model.predict([[1, 1, 1]]).tolist() == [1]


def test_one_vs_all_picks_the_first_class_of_the_counterexample():
    model = rules.one_vs_all(THETA)
    assert_allclose(model.scores([[1, 1, 1]]), [[0.05472, -0.23865, -2.13546]], atol=1e-5)
    assert model.predict([[1, 1, 1]]).tolist() == [0]


@given(CLASSES, FEATURES, st.data())
def test_multinomial_is_bayes_rule(m, d, data):
    theta, prior, f = data.draw(st.tuples(distributions((m, d)), distributions(m), counts(d)))
    joint = prior * [math.prod(row**f) for row in theta]
    assert_allclose(softmax(rules.multinomial(theta, prior).scores(f)), normalised(joint))


@given(CLASSES, FEATURES, st.data())
def test_one_vs_all_sets_each_class_against_the_mean_of_the_rest(m, d, data):
    theta, prior, f = data.draw(st.tuples(distributions((m, d)), distributions(m), counts(d)))
    own = prior * [math.prod(row**f) for row in theta]
    rest = [np.delete(prior, c).mean() * math.prod(np.delete(theta, c, 0).mean(0) ** f) for c in range(m)]
    assert_allclose(rules.one_vs_all(theta, prior).scores(f), np.log(own / rest), atol=1e-10)


@given(FEATURES, st.data())
def test_with_two_classes_one_vs_all_is_multinomial(d, data):
    theta, prior, X = data.draw(
        st.tuples(distributions((2, d)), st.none() | distributions(2), counts((8, d)))
    )
    plain, ova = rules.multinomial(theta, prior), rules.one_vs_all(theta, prior)
    clear = np.ptp(plain.scores(X), axis=1) > 1e-9
    assert_array_equal(ova.predict(X)[clear], plain.predict(X)[clear])
    assert_allclose(softmax(ova.scores(X) * 0.5), softmax(plain.scores(X)))


def test_a_dominant_class_does_not_swallow_the_rest():
    weights = rules.one_vs_all([[1, 1e-30], [1e-30, 1], [3e-30, 1]]).weights
    assert weights[0, 0] == pytest.approx(-math.log(2e-30))


@given(FEATURES, st.floats(0.01, 0.99), st.data())
def test_the_bernoulli_boundary_is_the_log_odds_on_every_input(d, p, data):
    b, a = data.draw(numbers((2, d), 0.01, 0.99))
    model = rules.bernoulli([b, a], prior=[1 - p, p])
    w, bias = model.boundary()
    assert_allclose(w, np.log(a * (1 - b) / (b * (1 - a))), atol=1e-10)
    assert_allclose(bias, math.log(p / (1 - p)) + np.log((1 - a) / (1 - b)).sum(), atol=1e-10)
    odds = np.array([p * chance_of_bits(a, x) / ((1 - p) * chance_of_bits(b, x)) for x in bits(d)])
    assert_allclose(np.exp(bias + bits(d) @ w), odds)
    clear = abs(odds - 1) > 1e-9
    assert_array_equal(model.predict(bits(d))[clear], odds[clear] > 1)


@given(CLASSES, FEATURES, st.data())
def test_bernoulli_scores_are_log_joint_probabilities(m, d, data):
    p, prior = data.draw(st.tuples(numbers((m, d), 0.01, 0.99), distributions(m)))
    joint = [prior * [chance_of_bits(row, x) for row in p] for x in bits(d)]
    assert_allclose(np.exp(rules.bernoulli(p, prior).scores(bits(d))), joint)


@pytest.mark.parametrize("prior", [None, [0.5, 0.5]])
@pytest.mark.parametrize(
    ("p", "expected"),
    [
        ([[0.3, 0.6], [0.3, 0.6]], [1, 1, 1, 1]),
        ([[0.25, 0.75], [0.75, 0.25]], [1, 0, 1, 1]),
        ([[0.25, 0.25], [0.75, 0.75]], [0, 1, 1, 1]),
    ],
)
def test_a_bernoulli_tie_gives_1(p, expected, prior):
    assert rules.bernoulli(p, prior).predict(bits(2)).tolist() == expected


@pytest.mark.parametrize("p", [Fraction(1, 2), Fraction(1, 4)])
def test_bernoulli_agrees_with_exact_fractions_ties_included(p):
    chances = list(itertools.product([Fraction(n, 8) for n in (1, 2, 4, 6, 7)], repeat=2))
    for b, a in itertools.product(chances, repeat=2):
        expected = [p * chance_of_bits(a, x) >= (1 - p) * chance_of_bits(b, x) for x in bits(2)]
        assert rules.bernoulli([b, a], [1 - p, p]).predict(bits(2)).tolist() == expected


@given(CLASSES, FEATURES, st.booleans(), st.data())
def test_gaussian_is_bayes_rule_with_normal_densities(m, d, shared, data):
    mean, prior, X = data.draw(st.tuples(numbers((m, d), -3, 3), distributions(m), numbers((4, d), -3, 3)))
    variance = data.draw(numbers(d if shared else (m, d), 0.5, 9))
    model = rules.gaussian(mean, variance, prior)
    joint = prior * stats.norm.pdf(X[:, None], mean, np.sqrt(variance)).prod(axis=2)
    assert model.weights.shape == (m, d if shared else 2 * d)
    assert_allclose(softmax(model.scores(X)), normalised(joint))


@given(FEATURES, st.data())
def test_a_shared_variance_gives_a_boundary_that_is_linear_in_x(d, data):
    mean, variance = data.draw(st.tuples(numbers((2, d), -3, 3), numbers(d, 0.5, 9)))
    model = rules.gaussian(mean, variance)
    w, b = model.boundary()
    assert_allclose(w, (mean[1] - mean[0]) / variance, atol=1e-12)
    assert_allclose(b + w @ mean.mean(axis=0), 0, atol=1e-12)
    assert_allclose(model.bias, -(mean**2 / (2 * variance)).sum(axis=1), atol=1e-12)


def test_a_variance_for_each_class_can_give_a_boundary_that_no_line_does():
    assert rules.gaussian([[0], [0]], [[1], [9]]).predict([[-5], [0], [5]]).tolist() == [1, 0, 1]


def gaussian(mean, prior=None):
    return rules.gaussian(mean, np.ones(3), prior)


every_rule = pytest.mark.parametrize("rule", [rules.multinomial, rules.one_vs_all, rules.bernoulli, gaussian])


@pytest.mark.parametrize("rule", [rules.multinomial, rules.one_vs_all])
def test_without_a_prior_the_bias_is_zero(rule):
    assert rule(THETA).bias.tolist() == [0, 0, 0]


@every_rule
@pytest.mark.filterwarnings("error")
def test_a_lone_class_is_certain(rule):
    assert softmax(rule(THETA[:1], [1]).scores([[1, 0, 1]])).tolist() == [[1]]


@every_rule
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", [[0.5, 0.5, 0], [1, 0, 0]])
def test_a_class_whose_prior_is_zero_never_wins(rule, prior):
    assert softmax(rule(THETA, prior).scores([0, 0, 1000]))[2] == 0


@every_rule
def test_a_prior_may_miss_1_by_rounding(rule):
    assert np.isfinite(rule(THETA, prior=[0.7, 0.2, 0.1]).bias).all()


@every_rule
@pytest.mark.parametrize(
    "prior", [[5, -1, -3], [0.2, 0.2, 0.2], [0.5, 0.5], [np.nan, 0.5, 0.5], "uniform", 1]
)
def test_a_bad_prior_is_refused(rule, prior):
    with pytest.raises(TallyError, match="the prior"):
        rule(THETA, prior)


@every_rule
@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ([0.2, 0.3, 0.5], "a row for each class"),
        (np.zeros((0, 3)), "a row for each class"),
        ([[0.5, 0.5], [1]], "array of numbers"),
        ([["a", "b", "c"]], "array of numbers"),
        ([[np.nan, 0.5, 0.5]], "finite"),
        ([[np.inf, 0.5, 0.5]], "finite"),
    ],
)
def test_parameters_that_are_not_a_table_of_numbers_are_refused(rule, values, complaint):
    with pytest.raises(TallyError, match=complaint):
        rule(values)


@pytest.mark.parametrize("rule", [rules.multinomial, rules.one_vs_all, rules.bernoulli])
@pytest.mark.parametrize("value", [0, -0.1, 1.1])
def test_impossible_probabilities_are_refused(rule, value):
    with pytest.raises(TallyError, match="above 0 and at most 1"):
        rule([[0.5, 0.5], [value, 0.5]])


def test_a_certain_bernoulli_feature_is_refused():
    with pytest.raises(TallyError, match="below 1"):
        rules.bernoulli([[0.5], [1]])


@pytest.mark.parametrize("variance", [[1, 0], [1, -1], [1], 1, [[1, 1]], [1, np.inf]])
def test_a_bad_variance_is_refused(variance):
    with pytest.raises(TallyError, match="variance"):
        rules.gaussian([[0, 0], [1, 1]], variance)
