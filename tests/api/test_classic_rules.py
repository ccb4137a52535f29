import naive
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

from tallybayes import Classifier

PEERS = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}
KINDS = {"body": "text", "title": "text", "plan": "category", "seats": "number"}
COLUMNS = {"text": "body,title", "category": "plan", "number": "seats"}

texts = st.lists(st.sampled_from(["aa", "ab", "abc", "b", "cab", "!", "猫"]), max_size=5).map(" ".join)
row = st.fixed_dictionaries(
    {
        "body": texts,
        "title": st.none() | texts,
        "plan": st.sampled_from([None, "p", "q", "r"]),
        "seats": st.sampled_from([None, -3, 0, 0.5, 1, 2, 7.25]),
    }
)
weight = st.sampled_from([1, 1, 2, 0.5])
asked = st.lists(row, min_size=1, max_size=3)


@st.composite
def options(draw):
    rule = draw(st.sampled_from([*PEERS, "ova"]))
    families = ["words", "pairs"] + ["subwords"] * (rule != "bernoulli")
    return {
        "rule": rule,
        "alpha": draw(st.sampled_from([1, 0.01, 3])),
        "variance": draw(st.sampled_from(["class", "shared"])),
    }, draw(st.sets(st.sampled_from(families), min_size=1))


def assert_matches_peer(rule, train, labels, test, analyzer, weights=None, alpha=1.0, **options):
    vectoriser = CountVectorizer(analyzer=analyzer)
    peer = PEERS[rule](alpha=alpha).fit(vectoriser.fit_transform(train), labels, sample_weight=weights)
    model = Classifier(rule=rule, alpha=alpha, **options).fit(train, labels, weights)
    assert model.classes_.tolist() == peer.classes_.tolist()
    expected = peer.predict_proba(vectoriser.transform(test))
    np.testing.assert_allclose(model.predict_proba(test), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("rule", PEERS)
@pytest.mark.parametrize("families", [["words"], ["words", "pairs"]])
def test_probabilities_match_scikit_learn(examples, rule, families):
    rows = naive.read_csv((examples / "tickets.csv").read_text(encoding="utf-8"))
    texts, labels = [row["body"] for row in rows], [row["queue"] for row in rows]
    weights = np.random.default_rng(0).integers(1, 9, 250) / 4

    def analyzer(text):
        return list(map(str, naive.features(text, families)))

    assert_matches_peer(
        rule, texts[:250], labels[:250], texts[250:], analyzer, weights, 0.3, features=families
    )


@pytest.mark.parametrize("rule", PEERS)
def test_probabilities_match_scikit_learn_on_long_posts(real_data, rule):
    train, test = (pq.read_table(real_data / f"20newsgroups/{part}.parquet") for part in ("train", "test"))
    train, posts = train[:400].to_pydict(), sorted(test["text"].to_pylist(), key=len)
    assert_matches_peer(rule, train["text"], train["label"], posts[-12:] + posts[::100], Classifier().tokens)


@given(st.lists(st.tuples(row, st.sampled_from("ABCD"), weight), min_size=2, max_size=10), asked, options())
def test_a_mixed_table_follows_the_formulas(examples, asked, options):
    rows, labels, weights = map(list, zip(*examples, strict=True))
    assume(len(set(labels)) > 1)
    settings, families = options
    model = Classifier(**COLUMNS, **settings, features=families).fit(rows, labels, weights)
    expected = naive.probabilities(rows, labels, weights, asked, KINDS, **settings, families=families)
    np.testing.assert_allclose(model.predict_proba(asked), expected, atol=1e-5)


@given(
    st.lists(st.tuples(row, st.sets(st.sampled_from("ABC")), weight), min_size=2, max_size=8),
    asked,
    options(),
)
def test_each_of_several_labels_is_a_problem_of_its_own(examples, asked, options):
    rows, labels, weights = map(list, zip(*examples, strict=True))
    assume(set.union(*labels) and not set.intersection(*labels))
    settings, families = options
    model = Classifier(**COLUMNS, **settings, features=families).fit(rows, labels, weights)
    expected = naive.label_probabilities(rows, labels, weights, asked, KINDS, **settings, families=families)
    np.testing.assert_allclose(model.predict_proba(asked), expected, atol=1e-5)


@pytest.mark.parametrize("rule", [*PEERS, "ova"])
def test_a_label_that_every_row_has_is_always_given(rule):
    rows = {"text": ["xx", "yy", "xx zz"], "seats": [1, 2, 4]}
    model = Classifier(rule=rule).fit(rows, [["all", "x"], ["all"], ["all", "x"]])
    assert np.isfinite(model.predict_proba(rows)).all()
    assert all("all" in labels for labels in model.predict(rows))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_numbers_match_scikit_learn_whatever_their_offset(offset):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 300)
    X = np.round(random.normal(y[:, None], 1 + y[:, None], (300, 4)) * 64) / 64
    expected = GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    found = Classifier(rule="multinomial").fit(X + offset, y).predict_proba(X + offset)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_shared_variance_gives_a_linear_boundary():
    model = Classifier(rule="multinomial", variance="shared").fit([0, 2, 4, 10], list("AABB"))
    np.testing.assert_allclose(np.diff(model.decision_function([-5, 0, 5, 10])), 5 * (7 - 1) / 5)


@pytest.mark.parametrize("rule", ["multinomial", "ova", "complement", "bernoulli"])
def test_precision_sets_a_threshold_that_holds_on_later_rows(rule):
    chance = np.random.default_rng(0)
    labels, theta = chance.integers(3, size=6000), chance.dirichlet(np.full(200, 2), 3)
    texts = [" ".join(map(str, chance.choice(200, 8, p=theta[label]))) for label in labels]
    model = Classifier(rule=rule, precision=0.95).fit(texts[:3000], labels[:3000])
    answers = model.answers(texts[3000:]).to_pydict()
    right = answers["predicted"] == labels[3000:]
    assert right.mean() < 0.9
    assert right[answers["sure"]].mean() == pytest.approx(0.955, abs=0.02)
