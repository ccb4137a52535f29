"""Exports read `1.200` and `1,200` as their model learned to."""

import pytest
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import Classifier, TallyError, load

_TEXTS = (
    "1.200 1,200 -1.200 0.200 0,200 12,5 12.5 1200 1.2000 1200.000 1.20 ? 1.150{0}5 1{1}150{0}5 1{1}000{1}200"
)

every_convention = pytest.mark.parametrize("written", ["1.150,5", "1,150.5", "1150,5"])


def _make_case(written, path):
    """Save a model, and return some rows with which of them it reads when each is alone."""
    model = Classifier(rule="multinomial", number="x").fit(
        {"x": [written, "-900", "2000", "5"]}, list("abab")
    )
    model.save(path)
    mark = written[-2]
    rows = [{"x": text} for text in _TEXTS.format(mark, "." if mark == "," else ",").split()]
    return [(row, _can_read(load(path), row)) for row in rows]


def _can_read(model, row):
    try:
        model.predict([row])
    except TallyError:
        return False
    return True


def _check(found, cases, path):
    for answer, (row, is_read) in zip(found, cases, strict=True):
        assert (answer.get("sure") is not None) == is_read, row
        if is_read:
            assert_answers_as_model([answer], path, [row])


@every_convention
def test_a_query_follows_the_convention_in_text_only(ask, written, tmp_path):
    cases = _make_case(written, path := tmp_path / "m.tally")
    _check(ask(path, [row for row, _ in cases]), cases, path)
    assert_answers_as_model(ask(path, [{"x": 1.234}]), path, [{"x": 1.234}])


@every_convention
def test_a_module_follows_the_convention_in_text_only(node, written, tmp_path):
    cases = [*_make_case(written, path := tmp_path / "m.tally"), ({"x": 1.234}, True)]
    with running(node, path, tmp_path) as call:
        _check(call("predict", [row for row, _ in cases]), cases, path)
