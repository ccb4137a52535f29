"""Writing a model as a table with a row for each feature and class, and the formula that goes with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from tallybayes._util.typing import Floats, Keys
from tallybayes.errors import TallyError
from tallybayes.export.iterate import iterate_weights, list_families
from tallybayes.io.batch import Batch
from tallybayes.io.detect import format_from_extension
from tallybayes.io.writers import Writer
from tallybayes.io.writers.output_columns import DictionaryColumn, OutputColumn
from tallybayes.kinds.crosses import count_crosses
from tallybayes.kinds.crosses.binning import CategoryBinning
from tallybayes.kinds.crosses.weights import CrossWeights
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS
from tallybayes.kinds.number import format_number
from tallybayes.kinds.number.counts import coarse_range, from_tokens
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.spellings import (
    decode_token,
    spell_pairs,
    spell_values,
    spell_words,
    split_subwords,
)
from tallybayes.kinds.tokens.weights import TokenWeights
from tallybayes.model.label_calibration import MAX_EVIDENCE, OTHERS_FLOOR
from tallybayes.model.model import Model

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx")

_OPEN_END = 1e300  # It stands for the open end of a range, since JSON and spreadsheets have no infinity.


@dataclass(frozen=True, eq=False)
class _Block:
    """Some features of one type. The fields after `weights` are the table's, for the types that have them."""

    feature_type: str
    """What the table calls `kind`, such as `word` or `range`."""
    names: list[str]
    weights: Floats
    keys: Keys | None = None
    low: Floats | float = np.nan
    high: Floats | float = np.nan
    centre: float = np.nan
    scale: float = np.nan


def write_table(model: Model, path: str) -> int:
    """Write the table in the format of the extension, and return how many rows it has."""
    if format_from_extension(path) not in FORMATS:
        raise TallyError(f"cannot tell the format of {path}; end its name with .{', .'.join(FORMATS)}")
    n_rows = 0
    with Writer(path) as writer:
        for column, block in _make_blocks(model):
            if block.weights.size:
                writer.write(Batch({}, block.weights.size), _to_columns(model, column, block))
                n_rows += block.weights.size
    return n_rows


def has_numbers(model: Model) -> bool:
    """Tell whether the table has the fields that only a number's features need."""
    return any(isinstance(weights, NumberWeights) for weights in model.scorer.columns)


def list_class_fields(model: Model) -> dict[str, Floats]:
    """Return the fields that only the bias rows have, each with its number for each class."""
    fields = {"cutoff": model.class_thresholds.cutoffs, "shift": model.class_thresholds.shifts}
    return {name: by_class for name, by_class in fields.items() if by_class is not None}


def name_feature_type(weights: TokenWeights, family: int) -> str:
    if weights.config.whole:
        return "value"
    return ("word", "bucket" if weights.config.buckets else "pair", "subword")[family]


def describe_formula(model: Model) -> list[str]:
    """Say, in some lines, how the table's weights become this model's scores and probabilities."""
    lines = ["score(class) = bias + the sum, over the row's features, of amount * weight"]
    tokens = [weights for weights in model.scorer.columns if isinstance(weights, TokenWeights)]
    has_categories = any(weights.config.whole for weights in tokens)
    # All of a model's text columns are read alike, so the first stands for them.
    if text := next((weights for weights in tokens if not weights.config.whole), None):
        pairs = f" or {name_feature_type(text, PAIRS)}" if text.config.pairs else ""
        amount = "1 if the cell holds it" if text.distinct else "how often it occurs in the cell"
        lines.append(f"  word{pairs}: {amount}")
        if text.config.subwords:
            lines.append(f"  subword: how many of the cell's {'distinct ' * text.distinct}words hold it")
        if text.normalised:
            lines.append("  each of these is divided by sqrt(the cell's distinct words, known or not)")
    if has_categories:
        lines.append("  value: 1 if the cell is that value")
    if any(isinstance(column, DateColumn) for column in model.schema.columns):
        lines.append("  the weekday, month and hour of a date are each a column of values")
    if count_crosses(model.schema.columns):
        lines.append("  cross: 1 if the row meets all of the feature's conditions")
    if has_numbers(model):
        lines.append("  present: 1; linear: z; square: z * z; where z = (x - centre) / scale")
        lines.append("  range, exact: 1 if low <= x < high")
    if has_categories or has_numbers(model):
        lines.append("  missing: 1 if the cell is missing, and then the cell has no other feature")
    logit = "score" if model.inverse_temperature == 1 else f"{model.inverse_temperature!r} * score"
    return [*lines, *_describe_decisions(model, logit)]


def _describe_decisions(model: Model, logit: str) -> Iterator[str]:
    thresholds = model.thresholds
    if not model.schema.multilabel:
        winner = f"the highest {logit} + shift" if thresholds.shifts else "the highest"
        yield f"probabilities = softmax({logit}); {winner} wins, and a tie goes to the last class"
        return
    if thresholds.calibration is not None:
        low, high, others, offset = thresholds.calibration
        yield f"p = sigmoid({logit}); others = the sum, over the other labels, of -ln(1 - p)"
        yield f"  each label adds at most {MAX_EVIDENCE:g} to that sum"
        yield (
            f"logit = {low!r} * ln(p) - {high!r} * ln(1 - p) - {others!r} * ln({OTHERS_FLOOR!r} + others) "
            f"{'-' if offset < 0 else '+'} {abs(offset)!r}"
        )
        logit = "logit"
    fallback = ", or else the likeliest is" if thresholds.at_least_one else ""
    yield f"probability = sigmoid({logit}); a label is given where {logit} >= cutoff{fallback}"


def _to_columns(model: Model, column: str, block: _Block) -> dict[str, OutputColumn]:
    n_features, n_classes = block.weights.shape
    features, classes = np.divmod(np.arange(n_features * n_classes), n_classes)

    def repeat(text: str) -> DictionaryColumn:
        return DictionaryColumn([text], np.zeros(len(features), np.int64))

    columns: dict[str, OutputColumn] = {
        "feature": DictionaryColumn(block.names, features),
        "class": DictionaryColumn(model.classes, classes),
        "weight": block.weights.ravel() + 0.0,  # Adding zero makes −0 into 0.
        "column": repeat(column),
        "kind": repeat(block.feature_type),
        "key": repeat("") if block.keys is None else DictionaryColumn(_format_keys(block.keys), features),
    }
    if has_numbers(model):
        for name in ("low", "high", "centre", "scale"):
            columns[name] = np.broadcast_to(getattr(block, name), n_features)[features]
    is_bias = block.feature_type == "bias"
    for name, by_class in list_class_fields(model).items():
        columns[name] = by_class[classes] if is_bias else np.full(len(classes), np.nan)
    return columns


def _format_keys(keys: Keys) -> list[str]:
    return [f"#{key:016x}" for key in keys.tolist()]


def _make_blocks(model: Model) -> Iterator[tuple[str, _Block]]:
    """Yield all the features, each block with the name of its column."""
    yield "", _Block("bias", ["<bias>"], model.scorer.bias[None])
    for column, weights in zip(model.schema.columns, model.scorer.columns, strict=True):
        if isinstance(weights, CrossWeights):
            yield from ((column.name, block) for block in _make_cross_blocks(weights))
            continue
        assert isinstance(weights, NumberWeights | TokenWeights)
        if weights.missing is not None:
            yield column.name, _Block("missing", ["<missing>"], weights.missing[None])
        blocks = (
            _make_number_blocks(weights)
            if isinstance(weights, NumberWeights)
            else _make_token_blocks(weights)
        )
        yield from ((column.name, block) for block in blocks)


def _make_number_blocks(weights: NumberWeights) -> Iterator[_Block]:
    for feature_type, row in zip(("present", "linear", "square"), weights.polynomial, strict=True):
        yield _Block(
            feature_type, [f"<{feature_type}>"], row[None], centre=weights.centre, scale=weights.scale
        )
    ends = np.r_[-np.inf, weights.edges, np.inf]
    names = [f"[{low}, {high})" for low, high in pairwise(map(format_number, ends))]
    ends = ends.clip(-_OPEN_END, _OPEN_END)
    yield _Block("range", names, weights.steps, low=ends[:-1], high=ends[1:])
    if (exact := weights.exact) is not None:
        for keys, rows in iterate_weights(exact, WORDS):
            values = from_tokens(exact.vocabulary.spellings(WORDS, keys))
            low, high = coarse_range(values, weights.dropped_bits)
            yield _Block(
                "exact", list(map(format_number, values)), rows, keys, low, np.nextafter(high, np.inf)
            )


class _BinningInFull(CategoryBinning):
    """It names every value that its last bin excludes, so that the table alone says which rows are there."""

    def describe(self, index: int) -> str:
        values = [value or "missing" for group in self.groups for value in group]
        if index < len(self.groups) or len(values) == 1:
            return super().describe(index)
        return f"{self.source} is not {' or '.join(values)}"


def _make_cross_blocks(weights: CrossWeights) -> Iterator[_Block]:
    binnings = tuple(
        _BinningInFull(each.source, each.groups) if isinstance(each, CategoryBinning) else each
        for each in weights.crosses.binnings
    )
    crosses, words = replace(weights.crosses, binnings=binnings), weights.words
    for keys, rows in iterate_weights(words, WORDS):
        yield _Block("cross", crosses.describe(words.vocabulary.spellings(WORDS, keys)), rows, keys)


def _make_token_blocks(weights: TokenWeights) -> Iterator[_Block]:
    for family in list_families(weights):
        spell = _make_speller(weights, family)
        for keys, rows in iterate_weights(weights, family):
            names = [name or key for name, key in zip(spell(keys), _format_keys(keys), strict=True)]
            yield _Block(name_feature_type(weights, family), names, rows, keys)


def _make_speller(weights: TokenWeights, family: int) -> Callable[[Keys], list[str]]:
    """Return a function from a family's keys to their spellings, which are empty where the model has none."""
    vocabulary = weights.vocabulary
    if family == WORDS:
        return partial(spell_values if weights.config.whole else spell_words, vocabulary)
    if family == PAIRS:
        return lambda keys: [" ".join(pair) if all(pair) else "" for pair in spell_pairs(vocabulary, keys)]
    from_words: dict[int, bytes] = {}  # Counts hold no subword's spelling, so it is looked for in the words.
    for subwords, _ in split_subwords(vocabulary.spellings(WORDS, vocabulary.keys(WORDS))):
        from_words.update(zip(subwords.keys().tolist(), subwords.to_bytes(), strict=True))

    def spell_subwords(keys: Keys) -> list[str]:
        kept = zip(vocabulary.spellings(SUBWORDS, keys).to_bytes(), keys.tolist(), strict=True)
        return [decode_token(spelling or from_words.get(key, b"")) for spelling, key in kept]

    return spell_subwords
