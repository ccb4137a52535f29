"""A small model of every kind, with rows to try it on."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from support import sample_models
from support.sample_models import COUNTED, trained

from tallybayes import Classifier, modelfile
from tallybayes.kinds.crosses import CrossesColumn
from tallybayes.kinds.crosses.binning import CategoryBinning, NumberBinning
from tallybayes.kinds.crosses.cells import Crosses
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.model.refinement import Refinement
from tallybayes.training.shrink.search import shrink_model

WHOLE = [*COUNTED, "refined", "dates", "crosses"]
KINDS = [*WHOLE, *(f"shrunk {kind}" for kind in WHOLE)]


def rows(count=60, seed=0):
    """The rows of the sample models, with a column of dates besides."""
    days = np.random.default_rng(seed).integers(3, size=count).tolist()
    opened = [
        datetime(2024, 1, 22, 9) + timedelta(weeks=at % 4, hours=25 * (day + 2 * (at % 3)))
        for at, day in enumerate(days)
    ]
    written = [None if at % 10 == 9 else str(moment) for at, moment in enumerate(opened)]
    return sample_models.rows(count, seed) | {"opened": written}


@cache
def model(kind):
    if kind.startswith("shrunk "):
        return shrink_model(model(kind.removeprefix("shrunk ")), 10**6)
    if kind == "refined":
        return _refined(model("mixed"))
    if kind == "dates":
        options = {"label": "name", "category": "plan", "number": "seats", "date": "opened", "threads": 1}
        return Classifier(**options).fit(rows())._model
    if kind == "crosses":
        return _crossed(model("dates"))
    return trained(kind)._model


def _crossed(plain):
    """With crosses that are given and not sought, so that every form of binning is in the file."""
    seats, plan = NumberBinning("seats", (2.5, 7.5)), CategoryBinning("plan", (("free",), ("",), ("a\0b",)))
    weekday = CategoryBinning("weekday of opened", (("Monday", "Tuesday"), ("Wednesday", "Thursday")))
    crosses = Crosses.from_binnings([[plan, seats], [plan, NumberBinning("seats", (5.0,)), weekday]])
    columns = CrossesColumn.beside(plain.schema.columns, crosses), *plain.schema.columns
    schema, counts = replace(plain.schema, columns=columns), (None, *plain.state.counts)
    template = replace(plain, state=replace(plain.state, schema=schema, counts=counts))
    return Classifier(like=classifier(template), threads=1).fit(rows())._model


def _refined(counted):
    """With arbitrary weights added, so that losing any of them shows."""
    random, classes = np.random.default_rng(0), len(counted.classes)

    def weights(*shape):
        return random.normal(size=(*shape, classes)).astype(np.float32)

    def column(base):
        if isinstance(base, NumberWeights):
            return weights(len(base.steps))
        some = [base.vocabulary.keys(family)[::2] for family in range(1 if base.config.whole else 3)]
        return tuple(DenseWeights(keys, weights(len(keys))) for keys in some)

    return replace(counted, refinement=Refinement(tuple(map(column, counted.scorer.columns)), weights()))


def classifier(model):
    return Classifier(threads=1)._set_model(model)


def data(model):
    return modelfile.to_bytes(model)


@cache
def file(kind):
    return data(model(kind))
