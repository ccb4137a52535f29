import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes.errors import TallyError
from tallybayes.sklearn import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB, OneVsAllNB

GAUSSIANS = [GaussianNB(), GaussianNB(variance="shared")]
ESTIMATORS = [MultinomialNB(), OneVsAllNB(), ComplementNB(), BernoulliNB(), *GAUSSIANS]

# The counts of xx, yy and zz in three short texts; and one measurement in four rows.
T = [[2, 1, 0], [1, 0, 0], [0, 1, 1]], ["A", "A", "B"]
G = [[0], [2], [4], [6]], ["A", "A", "B", "B"]
P_AT_2 = 1 / (1 + np.exp(-4))


@pytest.fixture(params=ESTIMATORS, ids=repr)
def estimator(request):
    return clone(request.param)


@pytest.fixture(params=GAUSSIANS, ids=repr)
def gaussian(request):
    return clone(request.param)


@pytest.fixture(params=[np.array, sparse.csr_array, sparse.csc_matrix], ids=lambda kind: kind.__name__)
def matrix(request):
    return request.param


def sample(classes=3):
    """Counts in classes of unequal size, and a weight for each row."""
    random = np.random.default_rng(classes)
    y = np.sort(random.choice(classes, 120, p=np.arange(1, classes + 1) / sum(range(classes + 1))))
    X = random.poisson(random.uniform(0.5, 3, (classes, 5))[y]).astype(float)
    return X, y, random.uniform(0.1, 3, len(y))


@parametrize_with_checks([*ESTIMATORS, ComplementNB(norm=True)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "ours",
    [
        MultinomialNB(),
        MultinomialNB(alpha=0.01, fit_prior=False),
        MultinomialNB(alpha=[0.1, 1, 2, 3, 40]),
        ComplementNB(),
        ComplementNB(alpha=[0.1, 1, 2, 3, 40], norm=True),
        BernoulliNB(),
        BernoulliNB(alpha=0.3, binarize=1.5, fit_prior=False),
    ],
    ids=repr,
)
def test_counting_rules_match_scikit_learn(ours, classes, matrix):
    X, y, weights = sample(classes)
    ours = clone(ours).fit(matrix(X), y, weights)
    theirs = getattr(naive_bayes, type(ours).__name__)(**ours.get_params()).fit(X, y, weights)
    assert_allclose(ours.predict_proba(matrix(X)), theirs.predict_proba(X), atol=1e-12)
    assert_allclose(ours.predict_log_proba(matrix(X)), theirs.predict_log_proba(X), atol=1e-10)
    for name in ("class_count_", "feature_count_", "feature_log_prob_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("priors", [None, [0.7, 0.2, 0.1]])
def test_gaussian_matches_scikit_learn(priors, matrix):
    X, y, weights = sample()
    ours = GaussianNB(priors=priors).fit(matrix(X), y, weights)
    theirs = naive_bayes.GaussianNB(priors=priors).fit(X, y, weights)
    assert_allclose(ours.predict_proba(matrix(X)), theirs.predict_proba(X), atol=1e-7)
    for name in ("class_count_", "class_prior_", "theta_", "var_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)


def test_shared_variance_is_bayes_rule_with_the_pooled_variance():
    X, y, _ = sample()
    means = np.array([X[y == c].mean(axis=0) for c in range(3)])
    joint = np.bincount(y) * stats.norm.pdf(X[:, None], means, (X - means[y]).std(axis=0)).prod(axis=2)
    model = GaussianNB(variance="shared").fit(X, y)
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=1e-7)


def test_one_vs_all_gives_the_three_class_counterexample():
    counts, classes, row = [[12, 12, 1], [5, 5, 15], [1, 1, 23]], [1, 2, 3], [[1, 1, 1]]
    model = OneVsAllNB().fit(counts, classes)
    scores = np.array([[0.05472, -0.23865, -2.13546]])
    assert_allclose(model.decision_scores(row), scores, atol=1e-5)
    assert_allclose(
        model.predict_proba(row), np.exp(scores * 2 / 3) / np.exp(scores * 2 / 3).sum(), atol=1e-5
    )
    assert model.predict(row) == [1]
    assert MultinomialNB().fit(counts, classes).predict(row) == [2]


def test_one_vs_all_has_the_multinomials_probabilities_with_two_classes():
    X, y, _ = sample(2)
    expected = naive_bayes.MultinomialNB().fit(X, y).predict_proba(X)
    assert_allclose(OneVsAllNB().fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("model", "weights", "expected"),
    [
        (MultinomialNB(), None, 40 / 47),
        (OneVsAllNB(), None, 40 / 47),
        (MultinomialNB(class_prior=[0.1, 0.9]), None, 20 / 83),
        (MultinomialNB(), [1, 1, 3], 24 / 31),
        (ComplementNB(), None, 20 / 27),
        (ComplementNB(class_prior=[0.1, 0.9]), None, 20 / 83),
    ],
)
def test_probabilities_worked_out_by_hand(model, weights, expected):
    assert model.fit(*T, weights).predict_proba([[1, 0, 0]])[0, 0] == pytest.approx(expected)


def test_a_long_text_does_not_overflow():
    model = MultinomialNB().fit(*T)
    assert model.predict_proba([[0, 3000, 0]]).tolist() == [[0, 1]]
    assert np.isfinite(model.predict_log_proba([[0, 3000, 0]])).all()


@pytest.mark.parametrize("classes", [1, 2, 3])
def test_coef_and_intercept_give_the_scores(estimator, classes):
    X, y, _ = sample(classes)
    features = X
    if isinstance(estimator, BernoulliNB):
        features = X > 0
    elif getattr(estimator, "variance", None) == "class":
        features = np.hstack([X, X**2])
    estimator.fit(X, y)
    assert estimator.coef_.shape == (1 if classes == 2 else classes, features.shape[1])
    scores = features @ estimator.coef_.T + estimator.intercept_
    assert_allclose(estimator.decision_scores(X), scores[:, 0] if classes == 2 else scores, atol=1e-10)
    assert_array_equal(estimator.predict(X), scores[:, 0] >= 0 if classes == 2 else scores.argmax(axis=1))


def test_coef_needs_a_fit(estimator):
    with pytest.raises(NotFittedError):
        _ = estimator.coef_


@pytest.mark.parametrize("labels", ["ba", "bca"])
def test_a_tie_goes_to_the_last_class(estimator, labels):
    estimator.fit([[1, 0], [0, 2]] * len(labels), np.repeat(list(labels), 2))
    assert estimator.predict([[1, 1]]) == [max(labels)]
    probabilities = estimator.predict_proba([[1, 1]])
    assert probabilities.argmax() == len(labels) - 1
    assert_allclose(probabilities, 1 / len(labels), rtol=1e-14)


def test_a_tie_that_rounding_splits_still_goes_to_the_last_class():
    model = BernoulliNB().fit([[0, 0], [0, 0], [1, 1], [1, 1]], [0, 0, 1, 1])
    assert model.predict([[0, 0], [0, 1], [1, 0]]).tolist() == [0, 1, 1]


@pytest.mark.parametrize("size", [1, 50])
def test_batches_that_bring_new_classes_equal_one_fit(estimator, size, matrix):
    X, y, weights = (part[::-3] for part in sample())
    y = np.array(["a", "bb", "c"])[y]
    whole = clone(estimator).fit(X, y, weights)
    for batch in np.array_split(np.arange(len(y)), max(2, len(y) // size)):
        estimator.partial_fit(matrix(X[batch]), y[batch].tolist(), sample_weight=weights[batch])
    assert estimator.classes_.tolist() == ["a", "bb", "c"]
    assert_allclose(estimator.predict_proba(X), whole.predict_proba(X), atol=1e-10)


def test_a_new_class_brings_its_own_counts():
    model = MultinomialNB().fit(*T).partial_fit([[0, 0, 2]], ["C"])
    assert_allclose(model.predict_proba([[0, 0, 1]]), [[2 / 9, 14 / 45, 7 / 15]])


@pytest.mark.parametrize("model", [MultinomialNB(), OneVsAllNB(), BernoulliNB(), *GAUSSIANS], ids=repr)
def test_a_class_named_ahead_of_its_rows_never_wins(model):
    X, y, _ = sample(2)
    probabilities = clone(model).partial_fit(X, y, classes=[0, 1, 2]).predict_proba(X)
    assert_array_equal(probabilities[:, 2], 0)
    assert_allclose(probabilities.sum(axis=1), 1)


def test_one_class_is_always_the_answer(estimator):
    estimator.fit([[1, 2], [0, 3]], ["only", "only"])
    assert estimator.predict([[9, 0]]) == ["only"]
    assert estimator.predict_proba([[9, 0]]).tolist() == [[1]]


def test_fit_starts_afresh(estimator):
    expected = clone(estimator).fit(*T).predict_proba(T[0])
    assert_array_equal(estimator.fit(*sample()).fit(*T).predict_proba(T[0]), expected)


def test_a_later_batch_without_weight_changes_no_answer(estimator):
    expected = estimator.fit(*T).predict_proba(T[0])
    assert_array_equal(estimator.partial_fit(*T, sample_weight=0).predict_proba(T[0]), expected)


def test_repeated_entries_of_a_sparse_matrix_add_up(estimator):
    X, y, _ = sample()
    once = sparse.csr_array(X / 2)
    twice = sparse.csr_array((once.data.repeat(2), once.indices.repeat(2), once.indptr * 2), X.shape)
    expected = clone(estimator).fit(X, y).predict_proba(X)
    assert_allclose(estimator.fit(twice.copy(), y).predict_proba(twice), expected, atol=1e-10)


def test_gaussian_probabilities_worked_out_by_hand(gaussian):
    gaussian.fit(*G)
    assert gaussian.predict_proba([[2]])[0, 0] == pytest.approx(P_AT_2)
    assert gaussian.predict([[500]]) == ["B"]


def test_one_columns_units_do_not_touch_anothers(gaussian):
    gaussian.fit(np.hstack([G[0], [[0], [2e6], [0], [2e6]]]), G[1])
    assert gaussian.predict_proba([[2, 1e6]])[0, 0] == pytest.approx(P_AT_2)


def test_an_outlier_without_weight_is_ignored(gaussian):
    gaussian.fit([[1e17], *G[0]], ["B", *G[1]], [0, 1, 1, 1, 1])
    assert gaussian.predict_proba([[2]])[0, 0] == pytest.approx(P_AT_2)


def test_a_constant_column_adds_nothing(gaussian, matrix):
    gaussian.fit(matrix([[0.1], [0.1], [0.1]]), ["A", "A", "B"], [0.3, 1.1, 0.7])
    assert_allclose(gaussian.predict_proba(matrix([[0.1], [70]]))[:, 0], 2 / 3)
    assert not gaussian.coef_.any()


def test_an_offset_of_a_billion_costs_no_accuracy(gaussian, matrix):
    X, y, weights = sample()
    expected = clone(gaussian).fit(X, y, weights).predict_proba(X)
    for batch in (slice(0, 70), slice(70, None)):
        gaussian.partial_fit(matrix(X[batch] + 1e9), y[batch], sample_weight=weights[batch])
    assert_allclose(gaussian.predict_proba(matrix(X + 1e9)), expected, atol=1e-12)


def test_a_wide_sparse_matrix_stays_sparse(gaussian):
    rows, columns = 2000, 20_000
    cells = np.arange(rows * 10)
    X, y = sparse.csr_array((np.ones(len(cells)), (cells // 10, cells % columns))), np.arange(rows) % 2
    tracemalloc.start()
    try:
        predicted = gaussian.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(predicted, y)
    assert peak < rows * columns * 8 / 10


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (MultinomialNB(alpha=0), "above 0"),
        (MultinomialNB(alpha=-1, force_alpha=False), "above 0"),
        (MultinomialNB(alpha=np.nan), "above 0"),
        (MultinomialNB(alpha=[1, 2]), "each of the 3 features"),
        (MultinomialNB(alpha="one"), "alpha must be a number"),
        (MultinomialNB(fit_prior="no"), "True or False"),
        (OneVsAllNB(class_prior=[5, -1]), "add up to 1"),
        (ComplementNB(norm="l2"), "True or False"),
        (BernoulliNB(binarize=-1), "at least 0"),
        (BernoulliNB(binarize=None), "between 0 and 1"),
        (GaussianNB(priors=[1]), "each of the 2 classes"),
        (GaussianNB(variance="pooled"), "'class' or 'shared'"),
        (GaussianNB(var_smoothing=-1), "at least 0"),
        (GaussianNB(var_smoothing=0), "does not vary"),
    ],
)
def test_bad_arguments_are_refused(model, complaint):
    with pytest.raises(TallyError, match=complaint):
        model.fit(*T)
    with pytest.raises(NotFittedError):
        model.predict(T[0])


def test_without_force_alpha_a_tiny_alpha_is_raised():
    with pytest.warns(UserWarning, match="too small"):
        model = MultinomialNB(alpha=0, force_alpha=False).fit(*T)
    assert_array_equal(model.coef_, MultinomialNB(alpha=1e-10).fit(*T).coef_)


@pytest.mark.parametrize(
    ("labels", "weights", "complaint"),
    [(["C"], None, "each of the 3 classes"), (["A"], [-1], "at least 0"), ([7], None, "string and number")],
)
def test_a_refused_batch_changes_nothing(estimator, labels, weights, complaint):
    estimator.set_params(**{"priors" if isinstance(estimator, GaussianNB) else "class_prior": [0.5, 0.5]})
    before = pickle.dumps(estimator.fit(*T))
    with pytest.raises(ValueError, match=complaint):
        estimator.partial_fit([[1, 1, 1]], labels, sample_weight=weights)
    assert pickle.dumps(estimator) == before


def test_works_in_a_grid_search_on_a_frames_columns():
    frame = pd.DataFrame({"text": ["pay my bill", "app crash", "bill wrong", "crash again"] * 2})
    frame["label"] = ["billing", "bug"] * 4
    search = GridSearchCV(
        make_pipeline(CountVectorizer(), OneVsAllNB()), {"onevsallnb__alpha": [0.1, 1]}, cv=2
    )
    assert search.fit(frame["text"], frame["label"]).predict(["a crash"]) == ["bug"]


def test_importing_without_scikit_learn_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import tallybayes.sklearn"
    last_line = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert 'pip install ".[sklearn]"' in last_line


def test_a_pickle_names_only_the_public_module(estimator):
    assert type(estimator).__module__ == "tallybayes.sklearn"
    assert b"tallybayes.sklearn." not in pickle.dumps(estimator.fit(*T))
