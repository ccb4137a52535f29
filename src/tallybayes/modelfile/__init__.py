"""Saving and loading a model. docs/internals/format.md describes the file.

A file is checked whole before anything trusts it. A model goes through the same checks before it is saved, so
a file that `load` would refuse never takes the place of a good one.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes._util.atomic import lock_file, replace_file
from tallybayes._util.typing import FilePath
from tallybayes._util.validate import check_integer, check_number, require
from tallybayes.errors import TallyError
from tallybayes.kinds.interfaces import ArrayReader
from tallybayes.kinds.tokens.counts import TOKENISER_VERSION
from tallybayes.model.known_values import attach_known_values
from tallybayes.model.model import FrozenWeights, Model
from tallybayes.modelfile import container, header, policy, refinement, shrunk
from tallybayes.modelfile.container import Packer, Unpacker
from tallybayes.modelfile.overwrite import check_model_target
from tallybayes.tally import Tally

# What reading a header or an array raises when it is not what the format says.
_FORMAT_ERRORS = (KeyError, ValueError, TypeError, IndexError, OverflowError)
# Forgetting rows with huge weights can leave counts that rounding has put a little above their class's rows.
_MAX_EXCESS_ROWS = 0.5


def save(model: Model, path: str | os.PathLike[str]) -> int:
    """Write the model, and return its size. At any moment, `path` holds its old contents or all the new."""
    pieces = _pack_and_check(model).to_pieces()
    with replace_file(path) as file:
        return sum(map(file.write, pieces))


def save_guarded(model: Model, path: str | os.PathLike[str], force: bool = False) -> int:
    """Save once no other command is changing `path`. Only `force` replaces what is not a model."""
    check_model_target(path, force)  # This comes first, so that a refusal leaves no lock file behind.
    with lock_file(path):
        return save(model, path)


def to_bytes(model: Model) -> bytes:
    return b"".join(_pack_and_check(model).to_pieces())


def measure_size(model: Model) -> int:
    """Return how many bytes the model's file would take."""
    return sum(map(len, _pack(model).to_pieces()))


def load(path: FilePath, encoder: FilePath | None = None) -> Model:
    """Open a model. `encoder` says where its encoder is, if that is not where the file says."""
    model = _read_file(path)
    return model if encoder is None else model.relocate_encoder(encoder)


def _read_file(path: FilePath) -> Model:
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            if not file.seekable():
                return from_bytes(file.read(), name)
            size = os.fstat(file.fileno()).st_size
            container.check_preamble(file.read(container.PREAMBLE.size), size, name)  # Before reading it all.
            data = np.empty(size, np.uint8)
            file.seek(0)
            return _read(Unpacker(data[: file.readinto(data.data)], name), name)
    except OSError as error:
        raise TallyError(f"cannot read the model {name}: {error.strerror or error}") from error


def from_bytes(data: bytes, name: str = "the model") -> Model:
    return _read(Unpacker(np.frombuffer(data, np.uint8).copy(), name), name)  # The copy is aligned.


def _pack(model: Model) -> Packer:
    # A file gets the lowest version that can hold it, so that older releases open all that they can.
    packer = Packer(version=model.format_version)
    entries = {"tokeniser": TOKENISER_VERSION, **header.write_header(model)}
    if isinstance(model.state, FrozenWeights):
        entries["shrunk"] = shrunk.pack(model.state.scorer, packer)
    else:
        entries["counts"] = [column.pack(counts, packer) for column, counts in model.state.columns]
    if model.refinement is not None:
        entries["refinement"] = refinement.pack(model.refinement, packer)
    packer.set_header(entries)
    return packer


def _pack_and_check(model: Model) -> Packer:
    try:
        packer = _pack(model)
        _unpack(packer.read_header(), packer)
    except _FORMAT_ERRORS as error:
        raise TallyError(
            f"cannot save the model, because it would not load again ({error}); nothing was written. "
            "If the rows have very large weights, scale them down"
        ) from error
    return packer


def _read(file: Unpacker, name: str) -> Model:
    tokeniser = file.header.get("tokeniser") if isinstance(file.header, dict) else None
    if isinstance(tokeniser, int) and tokeniser != TOKENISER_VERSION:
        raise TallyError(
            f"{name} was made with tokeniser {tokeniser}, and this release has tokeniser "
            f"{TOKENISER_VERSION}; upgrade tallybayes"
        )
    try:
        check_integer(tokeniser, TOKENISER_VERSION, TOKENISER_VERSION)
        return attach_known_values(_unpack(file.header, file))
    except _FORMAT_ERRORS as error:
        cause = f"its header lacks {error}" if isinstance(error, KeyError) else error
        raise container.damaged_file(name, cause) from error


def _unpack(entries: Any, arrays: ArrayReader) -> Model:
    schema, classes = header.read_schema(entries["schema"]), header.read_classes(entries["classes"])
    rows = np.array([check_number(value, 0, header.MAX_ROWS) for value in entries["rows"]], np.float64)
    require(len(rows) == len(classes) + schema.multilabel, "the rows do not match the classes")
    require((rows[: len(classes)] >= limits.WEIGHT_STEP).all(), "a class has no rows")
    settings = header.read_settings(entries["settings"], classes, schema.multilabel)
    has_rule = settings.rule == "auto" or all(column.has_classic_rules for column in schema.columns)
    require(has_rule, "the rule cannot weigh a column")
    thresholds = policy.read_thresholds(entries["policy"], schema, classes)
    estimate = None if entries["estimate"] is None else header.read_estimate(entries["estimate"], classes)
    if "shrunk" in entries:
        scorer = shrunk.unpack(entries["shrunk"], schema, len(classes), arrays)
        return Model(FrozenWeights(schema, classes, rows, scorer), settings, None, thresholds, estimate)

    require(not thresholds.frozen_ranges, "a model with counts has ranges of its own")
    columns = zip(schema.columns, entries["counts"], strict=True)
    tally = Tally(
        schema, classes, rows, tuple(column.unpack(entry, arrays, len(rows)) for column, entry in columns)
    )
    excess, fault = tally.find_excess_rows()
    require(excess <= _MAX_EXCESS_ROWS + tally.rounding_error, fault)
    recipe = header.read_recipe(entries["recipe"], schema, classes) if settings.rule == "auto" else None
    model = Model(tally, settings, recipe, thresholds, estimate)
    if "refinement" not in entries:
        return model
    require(recipe, "a classic rule is refined")
    return replace(model, refinement=refinement.unpack(entries["refinement"], model, arrays))
