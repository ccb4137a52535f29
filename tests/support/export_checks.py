"""What the tests of several exports share."""

import pytest

from tallybayes import Classifier, load

AWKWARD = [
    "it's",
    'say "hi"',
    "</script><!--",
    "constructor",
    "__proto__",
    "\x1b[31mred",
    "=1+1",
    "'); DROP TABLE data; --",
    "${1}`\\ $source",
    "two\nlines\u2028é",
]


def awkward_model(path, kind):
    """Saves a model in which each awkward string is a column's name, its value, and the label of that."""
    rows = [{name: name if name == label else "plain" for name in AWKWARD} for label in AWKWARD]
    Classifier(rule="multinomial", **{kind: AWKWARD}).fit(rows * 3, AWKWARD * 3).save(path)
    return rows


def assert_answers_as_model(found, path, rows):
    expected = load(path).answers(rows).to_pylist()
    assert [(row["predicted"], row["sure"]) for row in found] == [
        (r["predicted"], r["sure"]) for r in expected
    ]
    for ours, theirs in zip(expected, found, strict=True):
        assert theirs["probability"] == pytest.approx(ours["probability"], abs=1e-5)
