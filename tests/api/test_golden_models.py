"""Models saved by earlier releases open whole, and answer as they did."""

import json
from pathlib import Path

import numpy as np
import pytest

from tallybayes import load

FILES = sorted((Path(__file__).parents[1] / "golden").glob("*.tally"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_model_answers_as_it_did(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    load(path).save(tmp_path / "again.tally")
    encoder = None
    if load(path).info()["encoder"]:
        pytest.importorskip("onnxruntime")
        encoder = path.with_name("encoder")
    for model in (load(each, encoder=encoder) for each in (path, tmp_path / "again.tally")):
        info = json.loads(json.dumps(model.info()))
        assert {name: info[name] for name in expected["info"]} == expected["info"]
        np.testing.assert_allclose(
            model.predict_proba(expected["rows"]), expected["probabilities"], atol=1e-6
        )
        assert (
            model.answers(expected["rows"]).select(["predicted", "sure"]).to_pydict() == expected["answers"]
        )
