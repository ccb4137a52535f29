"""Files are as docs/internals/format.md says."""

import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from modelfile import kinds
from support import documented

PAGE = (Path(__file__).parents[2] / "docs" / "internals" / "format.md").read_text()


def test_refined_weights_are_a_row_for_each_key():
    header, arrays = documented.opened(kinds.file("refined"))
    refinement, (plan, seats, text) = kinds.model("refined").refinement, header["refinement"]["columns"]
    for (keys, weights), stored in zip(
        plan + text, refinement.columns[0] + refinement.columns[2], strict=True
    ):
        assert np.array_equal(documented.array(arrays, keys, "<u8"), stored.keys)
        assert np.array_equal(documented.array(arrays, weights, "<f4").reshape(-1, 3), stored.weights)
    assert np.array_equal(documented.array(arrays, seats, "<f4").reshape(-1, 3), refinement.columns[1])
    assert np.array_equal(documented.array(arrays, header["refinement"]["bias"], "<f4"), refinement.bias)


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_a_shrunk_file_alone_gives_the_scores(kind):
    header, arrays = documented.opened(kinds.file(f"shrunk {kind}"))
    block = zlib.decompressobj(-15).decompress(documented.array(arrays, header["shrunk"]["block"], "u1"))
    reader, asked = documented.Shrunk(header, block), kinds.rows(30, seed=1)
    asked["text"][0] = "refunds crashing unheard-of"
    scores = np.array([reader.scores({name: cells[at] for name, cells in asked.items()}) for at in range(30)])
    odds = np.exp(
        (scores - (0 if header["schema"]["multilabel"] else scores.max(1)[:, None]))
        * header["shrunk"]["sharpness"]
    )
    expected = odds / (1 + odds if header["schema"]["multilabel"] else odds.sum(axis=1)[:, None])
    found = kinds.classifier(kinds.model(f"shrunk {kind}")).predict_proba(asked)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_page_names_every_entry_of_the_header():
    def names(value):
        if isinstance(value, dict):
            yield from value
        for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from names(part)

    found = {name for kind in kinds.KINDS for name in names(documented.opened(kinds.file(kind))[0])}
    assert found <= set(re.findall(r"`(\w+)`", PAGE))
