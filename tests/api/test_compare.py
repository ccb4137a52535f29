import json
import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from tallybayes import load, rules

ALPHAS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


def write(path, texts, labels):
    rows = [json.dumps({"text": text, "label": label}) for text, label in zip(texts, labels, strict=True)]
    path.write_text("\n".join(rows))
    return path


def corpus(count, classes):
    chance = np.random.default_rng(4)
    labels, theta = chance.integers(classes, size=count), chance.dirichlet(np.full(60, 3), classes)
    texts = [" ".join(f"w{word}" for word in chance.choice(60, 12, p=theta[label])) for label in labels]
    assert len(set(texts)) == count
    return texts, labels.tolist()


def compared(command, *arguments):
    found = json.loads(command("compare", *arguments, "--json").out)
    return found, {(entry["rule"], entry["alpha"]): entry["accuracy"] for entry in found["rules"]}


def test_accuracies_and_disagreement_are_those_of_refitting_scikit_learn(command, tmp_path):
    texts, labels = corpus(70, 7)
    found, accuracies = compared(command, write(tmp_path / "a.jsonl", texts, labels))
    X, y = CountVectorizer().fit_transform(texts).toarray(), np.array(labels)
    prior, answers = np.bincount(y) / len(y), {}
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        known = X[:, X[rest].any(axis=0)]
        for alpha in (0.03, 1):
            peers = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}
            fitted = {
                r: peer(alpha=alpha, class_prior=prior).fit(known[rest], y[rest]) for r, peer in peers.items()
            }
            fitted["ova"] = rules.one_vs_all(np.exp(fitted["multinomial"].feature_log_prob_), prior)
            for rule, peer in fitted.items():
                answers.setdefault((rule, alpha), []).append(peer.predict(known[[row]])[0])
    assert found["rows"] == len(y)
    for key, answer in answers.items():
        assert accuracies[key] == pytest.approx(np.mean(answer == y), abs=1e-6), key
    first, second = answers["multinomial", 1], answers["ova", 1]
    differing = [
        {"text": text, "label": label, "multinomial": one, "ova": other}
        for text, label, one, other in zip(texts, labels, first, second, strict=True)
        if one != other
    ]
    assert found["disagreement"] == pytest.approx(len(differing) / len(y), abs=1e-6)
    assert len(found["examples"]) == min(len(differing), 5) > 0
    assert all(example in differing for example in found["examples"])


def test_with_two_classes_the_rules_never_disagree(command, tmp_path):
    found, accuracies = compared(command, write(tmp_path / "a.jsonl", *corpus(200, 2)))
    assert (found["disagreement"], found["examples"]) == (0, [])
    assert all(accuracies["multinomial", alpha] == accuracies["ova", alpha] for alpha in ALPHAS)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("features", [[], ["--features", "words,pairs"]])
def test_each_figure_is_the_estimate_that_train_makes(command, examples, features, several):
    data = examples / "tickets.csv", "--label", "queue", *features, *["--multilabel"] * several
    _, accuracies = compared(command, *data)
    for rule, alpha in (("auto", None), ("complement", 0.3), ("bernoulli", 0.1)):
        command("train", *data, "-o", "m.tally", "--rule", rule, "--alpha", alpha or 1, "--precision", 0.8)
        assert accuracies[rule, alpha] == load("m.tally").info()["estimated_accuracy"]


def test_shuffled_labels_give_chance(command, tmp_path):
    texts, _ = corpus(600, 3)
    labels = random.Random(0).sample([0, 1, 2] * 200, 600)
    _, accuracies = compared(command, write(tmp_path / "a.jsonl", texts, labels))
    assert all(abs(accuracy - 1 / 3) < 0.08 for accuracy in accuracies.values())


def test_the_table_names_the_best_flags_and_shows_text_as_text(command, tmp_path):
    texts, labels = corpus(70, 7)
    path = write(tmp_path / "a.jsonl", [f"\x1b[31m{text}" for text in texts], labels)
    _, accuracies = compared(command, path)
    del accuracies["auto", None]
    rule, alpha = max(accuracies, key=accuracies.get)
    printed = command("compare", path).out
    assert f"{accuracies[rule, alpha]:.1%}, with --rule {rule} --alpha {alpha:g}" in printed
    assert "labelled" in printed
    assert "\x1b" not in printed


def test_bernoulli_sits_out_with_subwords(command, examples):
    printed = command("compare", examples / "later.csv", "--label", "queue", "--features", "words,subwords")
    assert "bernoulli is left out" in printed.err
    assert "bernoulli" not in printed.out


@pytest.mark.parametrize("rows", ["hi,a\n", "hi,a\nho,a\n", "hi,a\nho,b\n", ",a\n,a\n"])
def test_tiny_data_gives_figures(command, tmp_path, rows):
    (tmp_path / "a.csv").write_text("text,label\n" + rows)
    _, accuracies = compared(command, "a.csv")
    assert accuracies["multinomial", 1] == ("b" not in rows)
