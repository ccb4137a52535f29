import json
import re
from dataclasses import replace

import numpy as np
import pytest
from api.export import test_verify as api_tests
from api.export.test_verify import _FILES, _all_agree
from support.export_checks import awkward_model

from tallybayes import Classifier, export
from tallybayes.export import js, sql
from tallybayes.model.model import FrozenWeights

_WRITERS = {"weights": (export, "write_table"), "sql": (sql, "write_query"), "js": (js, "write_module")}


target = api_tests.target  # The same fixture serves both files.


def _shift_bias(monkeypatch, target, shift):
    """Makes the exported file differ from the model, in favour of the first class."""
    write = getattr(*_WRITERS[target])

    def shifted(model, *arguments):
        scorer = replace(model.scorer, bias=model.scorer.bias + shift * np.eye(len(model.classes))[0])
        state = FrozenWeights(model.schema, model.classes, model.state.rows, scorer)
        return write(replace(model, state=state), *arguments)

    monkeypatch.setattr(*_WRITERS[target], shifted)


@pytest.mark.parametrize("name", ["categories", "table tags"])
def test_verify_fails_if_a_label_differs(command, made, monkeypatch, target, name):
    path, later, _ = made(name)
    _shift_bias(monkeypatch, target, 50)
    printed = command("export", path, "--to", target, "-o", _FILES[target], "--verify", later, status=1)
    assert "rows agree" in printed.out and re.search(
        r"row \d+: the model gives .*, and .* gives 'a'", printed.err
    )


def test_verify_allows_a_rounding_tie(command, monkeypatch, target, tmp_path):
    Classifier(rule="multinomial", category="way").fit({"way": ["up", "down"]}, [False, True]).save("m.tally")
    (tmp_path / "rows.csv").write_text("way\nup\nneither\n")
    _shift_bias(monkeypatch, target, 1e-7)
    printed = command("export", "m.tally", "--to", target, "-o", _FILES[target], "--verify", "rows.csv").out
    assert "1 of 2 rows agree" in printed and "1 more differ only by a rounding tie" in printed


def test_awkward_text_is_verified_and_never_reaches_the_terminal(command, monkeypatch, target, tmp_path):
    rows = awkward_model("m.tally", "category")
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    arguments = "export", "m.tally", "--to", target, "-o", _FILES[target], "--verify", "rows.jsonl"
    assert _all_agree(command(*arguments).out, len(rows))
    _shift_bias(monkeypatch, target, 50)
    printed = command(*arguments, status=1)
    assert "[31mred" in printed.err and "\x1b" not in printed.out + printed.err
