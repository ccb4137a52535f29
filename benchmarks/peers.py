"""The other classifiers, each set up as well as we know how. Preparing their input is never timed."""

import random
import re
from pathlib import Path
from typing import Any

import fasttext
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

_UNSPACED, _LANGUAGES = "thucnews_titles", "langid"


def naive_bayes(pairs: bool = False) -> Any:
    return make_pipeline(CountVectorizer(ngram_range=(1, 1 + pairs)), MultinomialNB())


def svm(name: str) -> Any:
    """Sublinear tf-idf of word 1-2-grams, punctuation included, and character 2-5-grams.

    Chinese does best with character 1-2-grams alone.
    """
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
    features = make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))
    if name == _UNSPACED:
        features = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
    return make_pipeline(features, LinearSVC(random_state=0))


def spaced(texts: list[str], name: str = "") -> list[str]:
    """Lower-cased, with punctuation split off; Chinese is split into characters."""
    pattern = re.compile(r"\S" if name == _UNSPACED else r"[^\s!-/:-@\[-`{-~]+|\S")
    return [" ".join(pattern.findall(text.lower())) for text in texts]


class FastText:
    def __init__(
        self, name: str, texts: list[str], labels: list[Any], scratch: Path, tuned: bool = True
    ) -> None:
        self.classes, self.path = sorted(set(labels)), scratch / "fasttext.txt"
        rows = zip(spaced(texts, name), labels, strict=True)
        lines = [f"__label__{self.classes.index(label)} {text}\n" for text, label in rows]
        random.Random(0).shuffle(lines)
        self.path.write_text("".join(lines), encoding="utf-8")
        grams = {"minn": 2, "maxn": 4} if name == _LANGUAGES else {"wordNgrams": 2}
        self.settings = {"epoch": 25, "lr": 1.0, "dim": 50, **grams} if tuned else {}

    def fit(self) -> "FastText":
        # With fewer threads, fastText leaves most of its matrix unset and fails with NaN.
        self.model = fasttext.train_supervised(str(self.path), thread=12, verbose=0, **self.settings)
        return self

    def predict(self, prepared: list[str]) -> list[Any]:
        return self.model.predict(prepared)[0]  # type: ignore[no-any-return]

    def labels(self, predicted: list[Any]) -> list[Any]:
        return [self.classes[int(row[0].removeprefix("__label__"))] for row in predicted]


class VowpalWabbit:
    """One pass of one-against-all over words, from a file, in its own native driver."""

    def __init__(self, texts: list[str], labels: list[Any], tests: list[str], scratch: Path) -> None:
        self.classes, self.scratch = sorted(set(labels)), scratch
        clean = str.maketrans("|:", "  ")
        lines = [
            f"{self.classes.index(y) + 1} | {x.translate(clean)}\n"
            for x, y in zip(spaced(texts), labels, strict=True)
        ]
        random.Random(0).shuffle(lines)
        (scratch / "vw.train").write_text("".join(lines), encoding="utf-8")
        (scratch / "vw.test").write_text(
            "".join(f"| {x.translate(clean)}\n" for x in spaced(tests)), encoding="utf-8"
        )

    def fit(self) -> None:
        self._run(
            "--oaa",
            len(self.classes),
            "-b",
            22,
            "-d",
            self.scratch / "vw.train",
            "-f",
            self.scratch / "vw.model",
        )

    def predict(self) -> list[Any]:
        self._run(
            "-t",
            "-i",
            self.scratch / "vw.model",
            "-d",
            self.scratch / "vw.test",
            "-p",
            self.scratch / "vw.out",
        )
        return [self.classes[int(line) - 1] for line in (self.scratch / "vw.out").read_text().split()]

    def _run(self, *arguments: object) -> None:
        from vowpalwabbit import Workspace

        Workspace(arg_list=["--quiet", *map(str, arguments)]).finish()


def river() -> Any:
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
