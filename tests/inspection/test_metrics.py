import json
import tracemalloc
from functools import partial
from types import SimpleNamespace

import pytest
from api import test_metrics as public

from tallybayes import Classifier
from tallybayes._util.chunks import chunk_size
from tallybayes.inspection.metrics import evaluate
from tallybayes.io.memory import WEIGHT_COLUMN, MemorySource
from tallybayes.training.labelled_source import LabelledSource


def evaluated(model, texts, labels, weights=None, threads=1):
    beside = {"label": labels} if weights is None else {"label": labels, WEIGHT_COLUMN: weights}
    return evaluate(
        model._model,
        LabelledSource(
            MemorySource(texts, beside), threads, None, None if weights is None else WEIGHT_COLUMN
        ),
    )


def test_memory_does_not_follow_rows_times_classes():
    texts, labels = [f"w{label}" for label in range(3000)], list(range(3000))
    model = Classifier(rule="multinomial").fit(texts, labels)
    tracemalloc.start()
    found = evaluated(model, texts, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found["accuracy"], len(found["per_class"])) == (1, 3000)
    assert peak < 3000 * 3000 * 8 / 2


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rule", ["auto", "multinomial", "ova"])
def test_figures_hold_for_rows_in_memory_scored_in_small_parts(rule, weighted, monkeypatch):
    def figures(*arguments, **options):
        return SimpleNamespace(**json.loads(json.dumps(evaluated(*arguments, **options))))

    monkeypatch.setattr("tallybayes.kinds.values.chunk_size", partial(chunk_size, most_values=4 * 37))
    public.test_figures_are_those_of_scikit_learn(rule, weighted, figures)
