"""Shrinking a model that has crosses."""

import numpy as np
from support.export_models import make_bookings

from tallybayes import load


def test_a_shrunk_model_keeps_what_its_crosses_know(crossed):
    (full, _), (small, _) = crossed("full"), crossed("shrunk")
    rows, labels = make_bookings(300, 2)
    assert small.stat().st_size <= full.stat().st_size // 2
    assert np.mean(load(small).predict(rows) == labels) > 0.9


def test_a_shrunk_model_names_its_cells(crossed, command):
    path, rows = crossed("shrunk")
    assert any(" and " in each.feature for each in load(path).explain(rows[0]).features)
    assert " and " in command("info", path, "--top", "5").out


def test_shrinking_loses_nothing_if_there_is_room(crossed, tmp_path):
    path, rows = crossed("tags")
    load(path).shrink("10MB").save(tmp_path / "roomy.tally")
    expected = load(path).predict_proba(rows)
    np.testing.assert_allclose(load(tmp_path / "roomy.tally").predict_proba(rows), expected, atol=0.01)
