"""A small model of every kind, with rows to try it on."""

from dataclasses import replace
from functools import cache

import numpy as np
from support.sample_models import COUNTED, trained
from support.sample_models import rows as rows

from tallybayes import Classifier, modelfile
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.model.refinement import Refinement
from tallybayes.training.shrink.search import shrink_model

WHOLE = [*COUNTED, "refined"]
KINDS = [*WHOLE, *(f"shrunk {kind}" for kind in WHOLE)]


@cache
def model(kind):
    if kind.startswith("shrunk "):
        return shrink_model(model(kind.removeprefix("shrunk ")), 10**6)
    if kind == "refined":
        return _refined(model("mixed"))
    return trained(kind)._model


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
