"""A new kind of column needs only its own code and one entry in `KINDS`.

The kind here shares no code with the real ones. It is derived, as a weekday or an embedding would be: its
input is a file name, and its value is whether that ends in `.exe`.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from support.public import digest

from tallybayes import Classifier, TallyError, load
from tallybayes._native import NegativeCount
from tallybayes.io import convert
from tallybayes.kinds import KINDS
from tallybayes.kinds.classes import contrast, one_vs_rest
from tallybayes.kinds.column import AutoTerms, Column, Guess
from tallybayes.kinds.interfaces import Scores
from tallybayes.modelfile import container

SUFFIX = " is a program"


@dataclass
class Counts:
    rows: np.ndarray  # By value and class.

    def plus(self, other, sign):
        if (self.rows + sign * other.rows < 0).any():
            raise NegativeCount("a count would fall below zero")
        return Counts(self.rows + sign * other.rows)

    def relabel(self, new_indices, n_classes):
        return Counts(self.rows @ (new_indices[:, None] == np.arange(n_classes)))

    def digest_parts(self):
        yield self.rows.tobytes()

    @property
    def nbytes(self):
        return self.rows.nbytes


def log_likelihood(same, totals, multilabel):
    """From counts by row and class to a term by row and class."""
    same, totals = one_vs_rest(same.T, multilabel), one_vs_rest(totals.T, multilabel)
    return contrast(np.log((same + 1) / (totals + 2)), multilabel).T


@dataclass
class Weights:
    by_value: np.ndarray

    def score(self, values):
        return Scores(self.by_value[values.astype(int)], np.ones((len(values), 2)))


class Terms(AutoTerms):
    def __init__(self, column, counts, totals):
        super().__init__(column, totals)
        self.counts = counts

    def add_to(self, sink, first, values, removed):
        same = self.counts.rows[values.astype(int)] - removed
        sink.add(log_likelihood(same, self.totals.rows - removed, self.totals.multilabel)[None], first)
        return np.ones((len(values), 2)), 0


class ProgramColumn(Column):
    kind = "program"
    flag_help = "Columns of file names."
    n_terms = 1

    @classmethod
    def infer(cls, preview):
        return Guess(cls(preview.name + SUFFIX)) if preview.name == "file" else None

    @property
    def inputs(self):
        return (self.name.removesuffix(SUFFIX),)

    def read(self, batch):
        names = convert.decode(convert.to_strings(batch.columns.get(self.inputs[0], [None] * batch.rows)))
        return np.array([name.endswith(".exe") for name in names], float)

    def fingerprint(self, values):
        return values.astype(np.uint64), 0

    def count(self, values, labels):
        rows = np.zeros((2, labels.n_classes))
        np.add.at(rows, (values[labels.rows].astype(int), labels.classes), labels.weights[labels.rows])
        return Counts(rows)

    def excess_rows(self, counts, totals):
        return float(abs(counts.rows.sum(axis=0) - totals.rows).max(initial=0))

    def pack(self, counts, arrays):
        return {"rows": arrays.add(counts.rows)}

    def unpack(self, entry, arrays, n_classes):
        return Counts(arrays.read(entry["rows"], np.float64, 2, n_classes))

    def default_coefficients(self, multilabel):
        return (1.0,)

    def auto_weights(self, counts, totals, coefficients, cache_bytes):
        return Weights(coefficients[0] * log_likelihood(counts.rows, totals.rows[None], totals.multilabel))

    def auto_terms(self, counts, totals):
        return Terms(self, counts, totals)

    def describe(self, values):
        return [f"{self.name}: {bool(value)}" for value in values]


@pytest.fixture(autouse=True)
def program_kind(monkeypatch):
    monkeypatch.setitem(KINDS, "program", ProgramColumn)


def mail(rows=60, start=0):
    """The attachment decides the label, and the other columns are noise."""
    numbers = range(start, start + rows)
    return {
        "file": [f"f{n}.{'exe' if n % 2 else 'pdf'}" for n in numbers],
        "text": [f"please see item {n // 2 % 5} attached" for n in numbers],
        "size": [n // 2 % 7 + 0.5 for n in numbers],
        "label": ["spam" if n % 2 else "ham" for n in numbers],
    }


def test_it_is_inferred_tuned_saved_and_used(tmp_path):
    Classifier().fit(mail()).save(tmp_path / "m.tally")
    model = load(tmp_path / "m.tally")
    assert model.info(top=1)["columns"] == {"file": "program", "size": "number", "text": "text"}
    assert model.info()["estimated_accuracy"] == model.score(mail(start=100)) == 1


def test_it_learns_forgets_merges_and_relabels_exactly():
    model, whole = Classifier().fit(mail()), Classifier().fit(mail(100))
    assert digest(model.learn(mail(40, start=60))) == digest(whole)
    assert digest(model.forget(mail(60)).merge(Classifier().fit(mail(60)))) == digest(whole)
    assert model.relabel({"ham": "wanted"}).predict(mail(2)).tolist() == ["wanted", "spam"]


def test_it_takes_several_labels_a_row():
    rows = mail()
    rows["label"] = [[label, "mail"] for label in rows["label"]]
    assert Classifier().fit(rows).score(rows) == 1


def test_it_is_explained_and_audited():
    rows = mail()
    rows["label"][1] = "ham"
    model = Classifier().fit(rows)
    why = model.explain({"file": "a.exe", "text": "please see", "size": 1})
    assert why.features[0].feature == "file is a program: True"
    assert why.bias + sum(each.contribution for each in why.features) == pytest.approx(why.margin, abs=1e-6)
    [worst] = model.audit(rows).slice(0, 1).to_pylist()
    assert worst["row"] == 2 and worst["words"].startswith("file is a program: True")


def test_what_lacks_the_kind_refuses_it_by_name(tmp_path):
    model = Classifier().fit(mail())
    for attempt in (
        lambda: Classifier(refine=True).fit(mail()),
        lambda: Classifier(rule="multinomial", precision=0.9).fit(mail()),
        lambda: Classifier(rule="multinomial").fit(mail()),
        lambda: model.shrink("1MB"),
        *(lambda to=to: model.export(to, tmp_path / "out.csv") for to in ("weights", "sql", "js")),
    ):
        with pytest.raises(TallyError, match=r"column 'file is a program'.* of the kind 'program'"):
            attempt()
    assert not list(tmp_path.iterdir())


def test_only_a_file_that_holds_the_kind_gets_its_newer_version(monkeypatch, tmp_path):
    monkeypatch.setattr(ProgramColumn, "format_version", container.VERSION + 1)
    for ignore, expected in ((None, container.VERSION + 1), ("file,size", 1)):
        Classifier(ignore=ignore).fit(mail()).save(tmp_path / "m.tally")
        assert int.from_bytes((tmp_path / "m.tally").read_bytes()[8:12], "little") == expected
