"""A model as a table with a row for each feature and class, and the formula that goes with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from tallybayes._util.typing import Floats, Keys
from tallybayes.counts import bounds, from_tokens
from tallybayes.errors import TallyError
from tallybayes.export import features
from tallybayes.features import display, spellings
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.io import detect
from tallybayes.io.batch import Batch
from tallybayes.io.writers import Writer
from tallybayes.io.writers.output_columns import DictionaryColumn, OutputColumn
from tallybayes.model import Model
from tallybayes.weights.scoring import NumberWeights, TokenWeights

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_BEYOND = 1e300  # The open end of a range, since JSON and spreadsheets have no infinity.


@dataclass(frozen=True, eq=False)
class _Block:
    """Some features of one kind. Each field after `weights` is one of the table's, where the kind has it."""

    kind: str
    names: list[str]
    weights: Floats
    keys: Keys | None = None
    low: Floats | float = np.nan
    high: Floats | float = np.nan
    centre: float = np.nan
    scale: float = np.nan


def write(model: Model, path: str) -> int:
    """Write the table in the format of the extension, and return how many rows it has."""
    if detect.format_from_extension(path) not in FORMATS:
        raise TallyError(f"cannot tell the format of {path}; end its name with .{', .'.join(FORMATS)}")
    rows = 0
    with Writer(path) as writer:
        for column, block in _blocks(model):
            if block.weights.size:
                writer.write(Batch({}, block.weights.size), _table(model, column, block))
                rows += block.weights.size
    return rows


def kind_of(weights: TokenWeights, family: int) -> str:
    if weights.reading.whole:
        return "value"
    return ("word", "bucket" if weights.reading.buckets else "pair", "subword")[family]


def formula(model: Model) -> list[str]:
    """How the table's weights become this model's scores and probabilities."""
    lines = ["score(class) = bias + the sum, over the row's features, of amount * weight"]
    kinds = {column.kind for column in model.schema.columns}
    texts = [c for c in model.scoring.columns if isinstance(c, TokenWeights) and not c.reading.whole]
    for text in texts[:1]:  # All of a model's text columns are read alike.
        pairs = f" or {kind_of(text, PAIRS)}" if text.reading.pairs else ""
        amount = "1 if the cell holds it" if text.distinct else "how often it occurs in the cell"
        lines.append(f"  word{pairs}: {amount}")
        if text.reading.subwords:
            lines.append(f"  subword: how many of the cell's {'distinct ' * text.distinct}words hold it")
        if text.normalised:
            lines.append("  each of these is divided by sqrt(the cell's distinct words, known or not)")
    if "category" in kinds:
        lines.append("  value: 1 if the cell is that value")
    if "number" in kinds:
        lines.append("  present: 1; linear: z; square: z * z; where z = (x - centre) / scale")
        lines.append("  range, exact: 1 if low <= x < high")
    if kinds != {"text"}:
        lines.append("  missing: 1 if the cell is missing, and then the cell has no other feature")
    scaled = "score" if model.scoring.sharpness == 1 else f"{model.scoring.sharpness!r} * score"
    if not model.schema.multilabel:
        return [
            *lines,
            f"probabilities = softmax({scaled}); the highest wins, and a tie goes to the last class",
        ]
    fallback = ", or else the likeliest is" if model.policy.at_least_one else ""
    return [*lines, f"probability = sigmoid({scaled}); a label is given where {scaled} >= cutoff{fallback}"]


def _table(model: Model, column: str, block: _Block) -> dict[str, OutputColumn]:
    count, classes = block.weights.shape
    feature, label = np.divmod(np.arange(count * classes), classes)
    same = np.zeros(len(feature), np.int64)
    table: dict[str, OutputColumn] = {
        "feature": DictionaryColumn(block.names, feature),
        "class": DictionaryColumn(model.classes, label),
        "weight": block.weights.ravel() + 0.0,  # Adding zero makes −0 into 0.
        "column": DictionaryColumn([column], same),
        "kind": DictionaryColumn([block.kind], same),
        "key": DictionaryColumn([""], same)
        if block.keys is None
        else DictionaryColumn(_spelled(block.keys), feature),
    }
    if any(isinstance(weights, NumberWeights) for weights in model.scoring.columns):
        for name in ("low", "high", "centre", "scale"):
            table[name] = np.broadcast_to(getattr(block, name), count)[feature]
    if model.cutoffs is not None:
        table["cutoff"] = model.cutoffs[label] if block.kind == "bias" else np.full(len(label), np.nan)
    return table


def _spelled(keys: Keys) -> list[str]:
    return [f"#{key:016x}" for key in keys.tolist()]


def _blocks(model: Model) -> Iterator[tuple[str, _Block]]:
    yield "", _Block("bias", ["<bias>"], model.scoring.bias[None])
    for name, weights in zip(model.schema.names, model.scoring.columns, strict=True):
        if weights.missing is not None:
            yield name, _Block("missing", ["<missing>"], weights.missing[None])
        for block in _number(weights) if isinstance(weights, NumberWeights) else _tokens(weights):
            yield name, block


def _number(weights: NumberWeights) -> Iterator[_Block]:
    for kind, row in zip(("present", "linear", "square"), weights.polynomial, strict=True):
        yield _Block(kind, [f"<{kind}>"], row[None], centre=weights.centre, scale=weights.scale)
    ends = np.r_[-np.inf, weights.edges, np.inf]
    names = [f"[{low}, {high})" for low, high in pairwise(map(display.number, ends))]
    ends = ends.clip(-_BEYOND, _BEYOND)
    yield _Block("range", names, weights.steps, None, ends[:-1], ends[1:])
    if (exact := weights.exact) is not None:
        for keys, rows in features.parts(exact, WORDS):
            values = from_tokens(exact.vocabulary.spellings(WORDS, keys))
            low, high = bounds(values, weights.dropped)
            yield _Block(
                "exact", list(map(display.number, values)), rows, keys, low, np.nextafter(high, np.inf)
            )


def _tokens(weights: TokenWeights) -> Iterator[_Block]:
    for family in features.families(weights):
        spell = _speller(weights, family)
        for keys, rows in features.parts(weights, family):
            names = [name or key for name, key in zip(spell(keys), _spelled(keys), strict=True)]
            yield _Block(kind_of(weights, family), names, rows, keys)


def _speller(weights: TokenWeights, family: int) -> Callable[[Keys], list[str]]:
    """A function from a family's keys to their spellings, which are empty where the model has none."""
    spell = weights.vocabulary.spellings
    if family == WORDS:
        return partial(spellings.values if weights.reading.whole else spellings.words, spell)
    if family == PAIRS:
        return lambda keys: [" ".join(pair) if all(pair) else "" for pair in spellings.pairs(spell, keys)]
    pieces: dict[int, bytes] = {}  # Counts hold no subword's spelling, so it is found in a word.
    for some, _ in spellings.pieces(spell(WORDS, weights.vocabulary.keys(WORDS))):
        pieces.update(zip(some.keys().tolist(), some.to_bytes(), strict=True))

    def subwords(keys: Keys) -> list[str]:
        held = zip(spell(SUBWORDS, keys).to_bytes(), keys.tolist(), strict=True)
        return [display.readable(spelling or pieces.get(key, b"")) for spelling, key in held]

    return subwords
