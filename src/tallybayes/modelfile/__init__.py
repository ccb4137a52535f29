"""Saving and loading a model. A file is checked whole before anything trusts it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes._util import atomic, limits
from tallybayes.errors import TallyError
from tallybayes.features.schema import TOKENISER
from tallybayes.model import Model, Shrunk
from tallybayes.modelfile import checks, container, counts, header, refinement, shrunk
from tallybayes.modelfile.container import Packer, Unpacker
from tallybayes.tally import Tally


def save(model: Model, path: str | os.PathLike[str]) -> int:
    """Write the model, and return its size. `path` always holds its old contents or all the new."""
    with atomic.replace_file(path) as file:
        return sum(map(file.write, pieces(model)))


def load(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            if not file.seekable():
                return from_bytes(file.read(), name)
            size = os.fstat(file.fileno()).st_size
            data = np.empty(container.check_start(file.read(container.PREAMBLE.size), size, name), np.uint8)
            file.seek(0)
            return _read(data[: file.readinto(data.data)], name)
    except OSError as error:
        raise TallyError(f"cannot read the model {name}: {error.strerror or error}") from error


def from_bytes(data: bytes, name: str = "the model") -> Model:
    return _read(np.frombuffer(data, np.uint8).copy(), name)


def pieces(model: Model) -> Iterator[Any]:
    """The bytes of the model's file, in pieces."""
    packer, body, schema = Packer(), model.body, model.schema
    entries = {"tokeniser": TOKENISER, **header.described(model)}
    if isinstance(body, Shrunk):
        entries["shrunk"] = shrunk.pack(body.scoring, packer)
    else:
        columns = zip(body.columns, schema.columns, strict=True)
        entries["counts"] = [counts.pack(*pair, schema, packer) for pair in columns]
    if model.refinement is not None:
        entries["refinement"] = refinement.pack(model.refinement, packer)
    return packer.pieces(entries)


def _read(data: Any, name: str) -> Model:
    file = Unpacker(data, name)
    tokeniser = file.header.get("tokeniser") if isinstance(file.header, dict) else None
    if isinstance(tokeniser, int) and tokeniser != TOKENISER:
        raise TallyError(
            f"{name} was made with tokeniser {tokeniser}, and this release has tokeniser {TOKENISER}; "
            "upgrade tallybayes"
        )
    try:
        checks.whole(tokeniser, TOKENISER, TOKENISER)
        return _model(file)
    except KeyError as error:
        raise container.damaged(name, f"its header lacks {error}") from error
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise container.damaged(name, error) from error


def _model(file: Unpacker) -> Model:
    entries = file.header
    schema, classes = header.schema(entries["schema"]), header.classes(entries["classes"])
    rows = np.array([checks.number(value, 0, header.MOST_ROWS) for value in entries["rows"]], np.float64)
    checks.require(len(rows) == len(classes) + schema.multilabel, "the rows do not match the classes")
    checks.require((rows[: len(classes)] >= limits.WEIGHT_STEP).all(), "a class has no rows")
    settings = header.settings(entries["settings"], classes, schema.multilabel)
    policy = header.policy(entries["policy"], classes)
    estimate = None if entries["estimate"] is None else header.estimate(entries["estimate"])
    if "shrunk" in entries:
        scoring = shrunk.unpack(entries["shrunk"], schema, len(classes), file)
        return Model(Shrunk(schema, classes, rows, scoring), settings, None, policy, estimate)
    columns = zip(entries["counts"], schema.columns, strict=True)
    tally = Tally(
        schema, classes, rows, tuple(counts.unpack(*pair, schema, len(rows), file) for pair in columns)
    )
    tally.check_consistent()
    recipe = header.recipe(entries["recipe"], schema, classes) if settings.rule == "auto" else None
    model = Model(tally, settings, recipe, policy, estimate)
    if "refinement" not in entries:
        return model
    checks.require(recipe, "a named rule is refined")
    return replace(model, refinement=refinement.unpack(entries["refinement"], model.scoring, file))
