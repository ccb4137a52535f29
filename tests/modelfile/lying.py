"""Model files whose checksum is right and whose contents are not. The fuzzer shares these with the tests."""

import json
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from modelfile import kinds

from tallybayes import TallyError, modelfile
from tallybayes.inspection.info import describe_model
from tallybayes.training.shrink.search import shrink_model

_GOLDEN = Path(__file__).parents[1] / "golden"
KINDS = [*kinds.KINDS, "rare entries", *sorted(path.name for path in _GOLDEN.glob("*-2.tally"))]
"""The golden files add vectors, an encoder, targets, calibrated labels and decimal commas."""

_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 3, 52, 53, 2**31, 2**32, 2**63, 10**400, 2400, -2400),
    *(0.0, 0.5, -0.5, 1e-300, 2.0**-20, 1e12, -1e12, 1e30, 1e100, 1e308, float("nan"), float("inf")),
    *("", "auto", "ova", "bernoulli", "complement", "multinomial", "text", "category", "number"),
    *("uniform", "shared", "words", "pairs", "subwords", "ff", "-1", "\ud800", "\0"),
    *("date", "vector", "embedding", "crosses", "dmy", "mdy", "hour", "weekday", "month", ",", "."),
    *([], [0], [0, 0], [None], [[]], {}, {"": 0}),
]
_PATTERNS = [
    *(bytes([byte]) for byte in (0, 1, 2, 3, 0x7B, 0x7C, 0x7F, 0x80, 0xFF)),
    *(struct.pack("<d", x) for x in (0, -0.0, 5e-324, 1e29, 1e100, 1e308, np.nan, np.inf)),
    b"\xff" * 7 + b"\x7f",
    bytes(8),
]


@dataclass
class File:
    """A model file taken apart. For a shrunk model, `arrays` is its block, decompressed."""

    header: dict
    arrays: bytearray
    shrunk: bool

    @staticmethod
    def of(data):
        end = 32 + int.from_bytes(data[24:32], "little")
        header, arrays = json.loads(data[32:end]), data[end:]
        shrunk = "shrunk" in header
        return File(
            header, bytearray(zlib.decompressobj(-15).decompress(arrays) if shrunk else arrays), shrunk
        )

    def sealed(self):
        arrays = bytes(self.arrays)
        if self.shrunk:
            arrays = zlib.compress(arrays, 0, -15)
            with suppress(LookupError, TypeError):
                self.header["shrunk"]["block"][1] = len(arrays)
        return sealed(json.dumps(self.header).encode(), arrays)


def sealed(text, arrays=b""):
    text, arrays = text + b" " * (-len(text) % 8), arrays + bytes(-len(arrays) % 8)
    rest = struct.pack("<QQ", 32 + len(text) + len(arrays), len(text)) + text + arrays
    return b"\x89TALLY\r\n" + struct.pack("<II", 1, zlib.crc32(rest)) + rest


def read_original(kind):
    if kind == "rare entries":
        return _add_rare_entries(File.of(kinds.file("mixed")))
    return kinds.file(kind) if kind in kinds.KINDS else (_GOLDEN / kind).read_bytes()


def _add_rare_entries(file):
    """A lie never adds an entry, so one file must have the optional entries that all the others lack."""
    header = file.header
    header["schema"] |= {
        "file_columns": ["name", "text"],
        "derived": ["plan"],
        "group": "one",
        "time": "opened",
    }
    header["recipe"] |= {"as_tuned": dict(header["recipe"]), "refitted": True}
    header["estimate"]["basis"] = ["group", "time"]
    return file.sealed()


def mutated(choices):
    """A file of some kind with up to four lies. The bytes of `choices` decide everything."""
    choices = iter(choices)

    def below(count):
        return (
            int.from_bytes(bytes(next(choices, 0) for _ in range(1 + (count > 256) + (count > 65536))))
            % count
        )

    def pick(options):
        return options[below(len(options))]

    file = File.of(read_original(pick(KINDS)))
    for _ in range(pick([1, 1, 1, 2, 2, 4])):
        action = below(8)
        if action < 4:
            places = list(_places(file.header))
            holder, key = pick(places)
            other, other_key = pick(places)
            value = other[other_key] if action == 2 else pick(_VALUES)
            if action == 3:
                del holder[key]
            elif action == 1 and type(holder[key]) in (int, float):
                holder[key] = pick([holder[key] + 1, holder[key] - 1, holder[key] + 8, -holder[key], 0])
            else:
                holder[key] = json.loads(json.dumps(value))
        else:
            at = below(len(file.arrays))
            patch = pick(_PATTERNS) if action < 6 else bytes([file.arrays[at] ^ 1 << below(8)])
            file.arrays[at : at + len(patch)] = patch[: len(file.arrays) - at]
    return file.sealed()


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


def _make_rows():
    """Return six rows with the columns of every kind of file, and some extreme numbers."""
    rows = {}
    for path in sorted(_GOLDEN.glob("*-2.json")):
        asked = (json.loads(path.read_text())["rows"] * 6)[:6]
        rows |= {name: [row[name] for row in asked] for name in asked[0]}
    return rows | kinds.rows(6, seed=1) | {"seats": [None, 0, 2.5, -1e100, 1e100, 1e-300]}


_ROWS = _make_rows()
_FIRST = {name: cells[:3] for name, cells in (_ROWS | kinds.rows()).items()}


def exercise(data, export_folder=None):
    """Whatever loads must work, or refuse with a TallyError. Returns whether the file loaded."""
    try:
        model = modelfile.from_bytes(data)
    except TallyError:
        return False
    modelfile.from_bytes(kinds.data(model))
    if model.schema.encoder is not None:
        model = model.relocate_encoder(_GOLDEN / "encoder")
    _answers(model)
    for change in (
        lambda: kinds.classifier(model).learn(_label(_ROWS, model))._model,
        lambda: kinds.classifier(model).forget(_label(_FIRST, model))._model,
        lambda: _merge_with_itself(model),
        lambda: shrink_model(model, 10**6),
    ):
        try:
            changed = change()
        except TallyError:
            continue
        _answers(changed)
        modelfile.from_bytes(kinds.data(changed))
    for target, name in _EXPORTS.items() if export_folder else ():
        with suppress(TallyError):
            kinds.classifier(model).export(target, export_folder / name)
    return True


_EXPORTS = {"js": "model.js", "sql": "model.sql", "weights": "weights.csv"}


def _merge_with_itself(model):
    """Saving may refuse the sum, since a slight excess of counts that loading allows is doubled in it."""
    return modelfile.from_bytes(kinds.data(kinds.classifier(model).merge(kinds.classifier(model))._model))


def _label(rows, model):
    """Give the rows the model's first class, unless they have its column of labels."""
    first = list(model.classes[:1]) or ["a"]
    return {model.schema.label: [first if model.schema.multilabel else first[0]] * len(rows["seats"])} | rows


def _answers(model):
    classifier = kinds.classifier(model)
    json.dumps(describe_model(model), allow_nan=False)
    with suppress(TallyError):
        probabilities = classifier.predict_proba(_ROWS)
        assert ((probabilities >= 0) & (probabilities <= 1)).all(), probabilities
        assert len(classifier.answers(_ROWS)) == len(probabilities)
        explanation = classifier.explain({name: cells[4] for name, cells in _ROWS.items()})
        json.dumps(explanation.to_dict(), allow_nan=False)
