"""Several labels a row."""

from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.measure import load, show
from tallybayes import Classifier


def run(data: Path, scratch: Path) -> None:
    (texts, labels), (tests, truth) = (load(data, "reuters_multilabel", part) for part in ("train", "test"))
    flags = MultiLabelBinarizer().fit(labels)
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC()))
    answers = {
        "One-vs-rest tf-idf LinearSVC": svm.fit(texts, flags.transform(labels)).predict(tests),
        "auto": flags.transform(Classifier().fit(texts, labels).predict(tests)),
        "refined": flags.transform(Classifier(refine=True).fit(texts, labels).predict(tests)),
    }
    show(
        "reuters_multilabel",
        ["Model", "Micro-F1", "Macro-F1"],
        (
            [
                name,
                *(
                    f"{f1_score(flags.transform(truth), given, average=kind):.3f}"
                    for kind in ("micro", "macro")
                ),
            ]
            for name, given in answers.items()
        ),
    )
