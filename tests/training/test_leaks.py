"""A column that gives the label away is named, and a merely strong one is not."""

import numpy as np
import pytest

from tallybayes import Classifier
from tallybayes.training.notices import report_leaking_columns

N_ROWS = 600
RANDOM = np.random.default_rng(0)
IS_YES, NOISE = RANDOM.random(N_ROWS) < 0.3, RANDOM.random(N_ROWS)
LABELS = np.where(IS_YES, "yes", "no")


def list_notices(caplog, cells, labels=LABELS, **settings):
    model = Classifier(**settings).fit({"x": list(cells), "other": NOISE[::-1][: len(cells)]}, labels)
    caplog.clear()
    report_leaking_columns(model._model)
    return caplog.messages


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
@pytest.mark.parametrize(
    "cells",
    [
        LABELS,
        IS_YES.astype(int),
        np.where(IS_YES, np.where(NOISE < 0.5, "cancelled", "no-show"), "arrived"),
        np.where(IS_YES ^ (np.arange(N_ROWS) == 7), "refunded", "kept"),
        np.where(IS_YES, 1 + NOISE, NOISE),
        [f"ticket {row} was {'escalated' if yes else 'seen'} by the desk" for row, yes in enumerate(IS_YES)],
    ],
    ids=["copy", "coded", "finer", "nearly", "threshold", "word"],
)
def test_a_leak_is_named(caplog, cells, rule):
    [message] = list_notices(caplog, cells, rule=rule)
    assert message.startswith("column 'x' gives the answer away")


def test_a_cell_that_is_filled_for_one_class_only_is_a_leak(caplog):
    assert list_notices(caplog, np.where(IS_YES, NOISE, np.nan))


def test_a_copy_is_named_however_few_the_rows(caplog):
    assert "equals the label" in list_notices(caplog, ["a", "b"] * 2, ["a", "b"] * 2, category="x")[0]


def test_a_copy_of_one_of_several_labels_is_named(caplog):
    labels = [
        ["a"] * yes + ["b"] * (noise < 0.5) + ["c"]
        for yes, noise in zip(IS_YES.tolist(), NOISE.tolist(), strict=True)
    ]
    assert len(list_notices(caplog, IS_YES, labels)) == 1


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (np.where(IS_YES ^ (NOISE < 0.03), "high", "low"), {}),
        (IS_YES + RANDOM.normal(0, 0.3, N_ROWS), {}),
        ([f"id{row}" for row in range(N_ROWS)], {"category": "x"}),
        (np.where(IS_YES, "foul", "none")[:12], {}),
    ],
    ids=["strong category", "strong number", "id", "few rows"],
)
def test_an_honest_column_passes_quietly(caplog, cells, settings):
    assert list_notices(caplog, cells, LABELS[: len(cells)], **settings) == []
