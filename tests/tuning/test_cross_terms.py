"""The left-out terms of crosses are the weights that they have once the row is really forgotten."""

import copy

import numpy as np
import pytest
from support.crossed import make_table, train

from tallybayes._native import TermSink
from tallybayes.io.python_data import open_data
from tallybayes.kinds.crosses import find_crosses_column


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_left_out_term_is_the_term_after_forgetting(multilabel):
    rows = make_table()
    if multilabel:
        rows = [row | {"label": [row["label"], *["north"] * (row["region"] == "north")]} for row in rows]
    classifier = train(rows)
    model = classifier._model
    column, totals = find_crosses_column(model.schema.columns), model.state.totals
    index, n_terms = model.schema.columns.index(column), column.n_terms
    for row in rows[:8]:
        values = model.read(next(iter(open_data([row]).batches())))[index]
        after = copy.deepcopy(classifier).forget([row])._model.state
        terms = np.zeros((totals.n_classes, n_terms), np.float32)
        sink = TermSink.for_terms(terms, len(terms), np.array([0, len(terms)]), np.arange(len(terms)))
        removed = (totals.rows - after.totals.rows)[None]
        column.auto_terms(model.state.counts[index], totals).add_to(sink, 0, values, removed)
        for cross, only_this in enumerate(np.eye(n_terms)):
            # The prior keeps its full value, as it does for a row that is left out.
            weights = column.auto_weights(after.counts[index], totals, only_this, 2**16)
            found, expected = terms[:, cross], weights.score(values).by_class[0]
            if not multilabel:
                found, expected = found - found[0], expected - expected[0]
            np.testing.assert_allclose(found, expected, atol=1e-5)
