"""`auto`: its terms against the formulas and against recounting."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from support.auto import corpus, table

from tallybayes import Classifier
from tallybayes._native import StringColumn
from tallybayes.io.memory import MemorySource
from tallybayes.model.weights import class_offsets
from tallybayes.training.count import CountSpec
from tallybayes.training.first_pass import count_for_training
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.loo.auto import Candidates, DesignMatrix, apply_coefficients
from tallybayes.tuning.loo.rows import HoldoutRows


def features(text):
    """For each family, a text's (presences, occurrences) of each feature."""
    words = text.split()
    pairs = Counter(zip(["^", *words], [*words, "$"], strict=True))
    pieces = defaultdict(lambda: np.zeros(2))
    for word, times in Counter(words).items():
        marked = f"<{word}>"
        for piece in {marked[at : at + n] for n in (3, 4, 5) for at in range(len(marked) - n + 1)}:
            pieces[piece] += 1, times
    return [{key: np.array([1, n]) for key, n in bag.items()} for bag in (Counter(words), pairs)] + [pieces]


def recounted(rows, family, classes):
    """(rows, occurrences) by feature and class. The last class is all rows."""
    counts = defaultdict(lambda: np.zeros((classes + 1, 2)))
    for text, labels in rows:
        for key, amounts in features(text)[family].items():
            counts[key][[*labels, classes]] += amounts
    return dict(counts), sum(counts.values())[:classes, 0]


def naive_terms(text, kept, everything, classes, multilabel):
    """docs/internals/auto.md, word for word: counts from `kept`, and class sizes from `everything`."""
    terms = np.zeros((classes, 3, 20))
    for family, bag in enumerate(features(text)):
        counts, sizes = recounted(kept, family, classes)
        full = recounted(everything, family, classes)[1]
        mean = full.mean()
        for key in bag.keys() & counts.keys():
            q = counts[key][:classes, 0] * mean / (sizes + 0.1 * mean)
            n = q * (full + 0.1 * mean) / mean
            rows_with, occurrences = counts[key][classes]
            total, raw = q.sum(), rows_with if multilabel else n.sum()
            common = raw if multilabel else total
            purity, repeats = np.sqrt(q @ q) / (total + 1), np.log((occurrences + 1) / (rows_with + 1))
            gates = [1, purity, np.log1p(common / 3), repeats]
            size = np.ones(classes) if multilabel else np.log((full + 1) / (mean + 1))
            groups = [np.log1p(q / 0.03), np.log1p(q / 3)], [q / (total + 1), n / (raw + 1)], [size]
            terms[:, family] += bag[key][0] * np.array([g * t for ts in groups for g in gates for t in ts]).T
    return terms.reshape(classes, -1) / np.sqrt(len(set(text.split())))


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("classes", [2, 11, 12, 27, 90])  # Narrow rows, and then dense and sparse wide ones.
def test_the_scores_of_new_texts_are_their_terms_times_the_coefficients(classes, multilabel):
    rows = [
        (f"of banana w{at % 13} n{at}", sorted({at % classes, at % 2 if multilabel else at % classes}))
        for at in range(100)
    ]
    tally = counted([text for text, _ in rows], [own if multilabel else own[0] for _, own in rows]).tally
    coefficients = np.random.default_rng(classes).normal(size=60)
    weights = tally.schema.columns[0].auto_weights(tally.counts[0], tally.totals, tuple(coefficients), 2**20)
    texts = ["of w3 n7 of", "bananas aaaaaa w12 n99"]
    expected = np.array([naive_terms(text, rows, rows, classes, multilabel) for text in texts]) @ coefficients
    if not multilabel:
        expected -= expected.mean(axis=1, keepdims=True)
    for _ in range(2):  # The second time, they come from the cache.
        found = weights.score(StringColumn.from_strings(texts)).by_class
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


def counted(X, y, **options):
    with count_for_training(
        MemorySource(X, {"label": y}), TrainOptions.from_arguments(**options), keep_sample=True
    ) as counts:
        return counts.plain


@pytest.mark.parametrize("multilabel", [False, True])
def test_left_out_terms_are_those_of_recounting_without_the_row_and_its_copies(multilabel):
    texts, labels = corpus(20, 3, words=25)
    texts, labels = [*texts, texts[0], texts[1]], [*labels, 0, 2]
    sets = [[label, 2] if multilabel and at % 4 == 0 else [label] for at, label in enumerate(labels)]
    rows = [(text, sorted(set(own))) for text, own in zip(texts, sets, strict=True)]
    count = counted(texts, sets if multilabel else labels)
    holdout = count.sample.to_holdout(count.tally.schema, count.tally.classes)
    found = DesignMatrix(count.tally).make_all_terms(holdout)
    for terms, text in zip(found, map(bytes.decode, holdout.values[0].to_bytes()), strict=True):
        expected = naive_terms(text, [row for row in rows if row[0] != text], rows, 3, multilabel)
        np.testing.assert_allclose(terms[:, :60], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("multilabel", [False, True])
def test_with_many_classes_the_terms_of_some_and_the_scores_of_all_are_those_of_recounting(multilabel):
    classes = 140  # Nearly all hold "an" and "of", so those are too wide for the cache of decoded features.
    rows = [
        (
            f"{'an ' * (at % 9 > 0)}of w{at % 40} n{at}",
            sorted({at % classes, 7 if multilabel else at % classes}),
        )
        for at in range(200)
    ]
    count = counted([text for text, _ in rows], [own if multilabel else own[0] for _, own in rows])
    design, sample = (
        DesignMatrix(count.tally),
        count.sample.to_holdout(count.tally.schema, count.tally.classes),
    )
    texts = [text.decode() for text in sample.values[0].to_bytes()[:2]]
    expected = np.array(
        [
            naive_terms(text, [row for row in rows if row[0] != text], rows, classes, multilabel)
            for text in texts
        ]
    )
    coefficients = np.random.default_rng(0).normal(size=design.width) * (np.arange(design.width) < 60)
    for holdout in sample, sample.head(2):  # A feature that many of the rows have is laid out differently.
        chosen = np.tile([0, 7, 139], (len(holdout), 1))
        some = design.make_terms(holdout, Candidates.from_matrix(chosen)).reshape(*chosen.shape, -1)
        np.testing.assert_allclose(some[:2, :, :60], expected[:, chosen[0]], rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(design.make_all_terms(holdout)[:2, :, :60], expected, rtol=1e-4, atol=1e-4)
        scores = np.zeros((len(holdout), classes), np.float32)
        design.add_scores(scores, holdout, slice(0, len(holdout)), coefficients)
        np.testing.assert_allclose(scores[:2], expected @ coefficients[:60], rtol=1e-4, atol=1e-3)


def test_a_rows_terms_and_scores_do_not_depend_on_the_number_of_threads():
    classes, random = 150, np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in row) for row in random.zipf(1.3, (600, 12)) % 500]
    count = counted(texts, np.arange(600) % classes)
    rows = count.sample.to_holdout(count.tally.schema, count.tally.classes)

    def leave_out(threads):
        design, scores = DesignMatrix(count.tally, threads), np.zeros((len(rows), classes), np.float32)
        design.add_scores(scores, rows, slice(0, len(rows)), np.linspace(-1, 1, design.width))
        return scores, design.make_all_terms(rows)

    for alone, shared in zip(leave_out(1), leave_out(4), strict=True):
        np.testing.assert_array_equal(alone, shared)


def test_a_text_model_scores_by_its_terms_and_recipe():
    texts, labels = corpus(60, 3, words=40)
    classifier = Classifier().fit(texts, labels)
    recipe, rows = classifier._model.recipe, [(text, [y]) for text, y in zip(texts, labels, strict=True)]
    for text in corpus(5, 3, words=50)[0]:
        expected = naive_terms(text, rows, rows, 3, False) @ recipe.columns[0] + list(recipe.offsets.values())
        scores = classifier.decision_function([text])[0]
        np.testing.assert_allclose(scores - scores.mean(), expected - expected.mean(), atol=1e-4)


def test_a_tables_left_out_terms_are_those_of_recounting_without_the_row():
    X, labels = table(60)
    tally = counted(X, labels).tally
    [(_, examples, _)] = CountSpec(tally.schema).extract(MemorySource(X, {"label": labels}).batches())
    terms = DesignMatrix(tally).make_all_terms(HoldoutRows.from_examples(examples, tally))
    kinds, sizes = np.array(X["kind"]), X["size"]
    z = (sizes - np.nanmean(sizes)) / np.nanstd(sizes)
    for row in range(60):
        others = np.arange(60) != row

        def term(alike, others=others):
            n = np.bincount(labels[alike & others], minlength=3)
            return np.log((n + 2 / 3) / ((n.sum() + 2) / 3))

        category, missing, exact, gaussian = terms[row, :, :4].T
        np.testing.assert_allclose(category, term(kinds == kinds[row]), atol=1e-5)
        if np.isnan(sizes[row]):
            np.testing.assert_allclose(missing, term(np.isnan(sizes)), atol=1e-5)
            continue
        means = np.array(
            [(x := z[others & (labels == c) & ~np.isnan(z)]).sum() / (len(x) + 1) for c in range(3)]
        )
        np.testing.assert_allclose(exact, term(sizes == sizes[row]), atol=1e-5)
        np.testing.assert_allclose(gaussian, means * z[row] - means**2 / 2, atol=1e-5)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_table_model_scores_new_rows_by_the_terms_that_tuned_it(multilabel):
    X, labels = table(200)
    y = [[label, 3][: 1 + at % 2] for at, label in enumerate(labels.tolist())] if multilabel else labels
    model = Classifier().fit(X, y)._model
    tally, design = model.state, DesignMatrix(model.state)
    holdout = counted(table(200, seed=1)[0], y).sample.to_holdout(
        tally.schema, tally.classes, are_counted=False
    )
    terms = design.make_all_terms(holdout)
    coefficients, scores = design.to_vector(model.recipe), np.zeros(terms.shape[:2], np.float32)
    design.add_scores(scores, holdout, slice(0, len(holdout)), coefficients)
    np.testing.assert_allclose(scores, apply_coefficients(terms, coefficients), atol=1e-4)
    last = design.make_terms(holdout, Candidates.from_matrix(np.full((len(holdout), 1), 2)))
    np.testing.assert_array_equal(last, terms[:, 2])
    expected = scores + class_offsets(tally, model.settings, model.recipe.offsets)
    difference = model.decide(holdout.values).scores - expected
    np.testing.assert_allclose(difference - (0 if multilabel else difference[:, :1]), 0, atol=1e-4)
