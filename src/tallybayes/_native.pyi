"""The compiled module: the loops over bytes and counts, built from `native/`.

A *key* is a feature's 64-bit hash, and its *spelling* is its stored text. A *family* is 0 for words, 1 for
pairs and 2 for subwords. An *entry* is the count of one feature in one class. With several labels a row, a
table has one more class than there are labels, and that last class counts every row.

Long calls release the GIL. Arrays whose lengths do not match raise ValueError.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tallybayes._util.typing import Flags, Floats, Ints, Keys

_Bytes: TypeAlias = NDArray[np.uint8]
_Records: TypeAlias = NDArray[np.uint32]

EDGE: int
"""The key that stands for the start or the end of the text in a pair."""
SUM_POINT: int
"""An exact sum is held as an integer, to be divided by 2 ** SUM_POINT."""
TERMS: int
"""How many terms, and so how many coefficients, the `auto` rule has for each family."""
ENTRY_TERMS: int
"""How many of those terms come from a feature's entries. The rest, which come last, are of class size."""
MOST_CELLS: int
"""The largest product of the numbers of bins in a cross that `rate_crosses` takes."""

class CorruptModel(ValueError):
    """The bytes of a count table are malformed, or hold an impossible count."""

class NegativeCount(ValueError):
    """A subtraction would remove more than was counted."""

class FeatureConfig:
    """How a column's cells become features. Words are always read, since the other families need them."""

    @property
    def whole(self) -> bool:
        """Whether the whole cell is one token, as a category is."""
    @property
    def pairs(self) -> bool:
        """Whether each two neighbouring tokens make a feature."""
    @property
    def subwords(self) -> bool:
        """Whether each word's pieces of 3 to 5 characters are features."""
    @property
    def buckets(self) -> int:
        """How many buckets the pairs are hashed into, or 0 to keep every pair apart."""
    def __init__(
        self, whole: bool = False, pairs: bool = False, subwords: bool = False, buckets: int = 0
    ) -> None:
        """The defaults read words alone."""

class StringColumn:
    """An immutable column of UTF-8 cells, which shares its source's memory. A missing cell is empty."""

    @staticmethod
    def from_strings(cells: Sequence[str | None]) -> StringColumn:
        """Make a column of strings. Anything but a string or None raises TypeError."""
    @staticmethod
    def from_bytes(cells: Sequence[bytes | None]) -> StringColumn:
        """Make a column of byte strings, which need not be valid UTF-8."""
    @staticmethod
    def from_spans(starts: Ints, ends: Ints, data: _Bytes) -> StringColumn:
        """Make a column whose cell i is `data[starts[i]:ends[i]]`, without copying the bytes."""
    @staticmethod
    def concat(parts: Sequence[StringColumn]) -> StringColumn:
        """Join columns end to end."""
    def __len__(self) -> int:
        """The number of cells."""
    def __getitem__(self, rows: Ints | slice, /) -> StringColumn:
        """Select cells by non-negative indices, or by a slice with no step."""
    def to_bytes(self) -> list[bytes]:
        """A copy of each cell."""
    def max_size(self) -> int:
        """The size in bytes of the largest cell, or 0 if there are none."""
    @property
    def nbytes(self) -> int:
        """The size in bytes of all the cells."""
    def sizes(self) -> Ints:
        """Each cell's size in bytes."""
    def keys(self) -> Keys:
        """The key of each cell, taken as one token just as it is."""
    def fingerprints(self, config: FeatureConfig) -> tuple[Keys, Ints]:
        """A hash of each cell's tokens in order, and their total size in bytes.

        Cells that no model can tell apart have the same hash.
        """
    def to_categories(self) -> StringColumn:
        """Trim each cell, and write equal values one way: `3.0` becomes `3`, and `TRUE` becomes `true`."""
    def parse_numbers(self) -> tuple[Floats, Ints]:
        """Each cell's number (NaN if it has none), and a code for how it is written.

        The codes are 0 empty, 1 no decimal mark, 2 a point, 4 a comma, and 6 not a number; 3 and 5 are a
        point and a comma that could also group thousands, as in `1,234`.
        """

class CountTable:
    """An immutable sparse table of counts by feature and class.

    Each entry has two sums of row weights: of the rows that hold the feature, and of its occurrences.
    """

    @staticmethod
    def from_arrays(keys: Keys, records: _Bytes, n_classes: int) -> CountTable:
        """Make a table over what `arrays` returned, without copying. Bad bytes raise CorruptModel."""
    @property
    def n_classes(self) -> int:
        """The number of classes."""
    def __len__(self) -> int:
        """The number of features."""
    def arrays(self) -> tuple[Keys, _Bytes]:
        """The keys in ascending order and their encoded records, as a model file stores them."""
    def totals(self, rows: bool) -> Floats:
        """Each class's counts summed over the features: of rows if `rows`, otherwise of occurrences."""
    def plus(self, other: CountTable, sign: float) -> CountTable:
        """Add `other` (sign 1) or subtract it (sign -1). Subtracting too much raises NegativeCount."""
    def relabel(self, labels: Ints, n_classes: int) -> CountTable:
        """Move class i to index `labels[i]`. Classes with the same index are merged, and -1 drops one."""
    def contains(self, keys: Keys) -> Flags:
        """Which keys the table has."""
    def first_keys(self, most: int) -> Keys:
        """The lowest keys. Unlike `arrays`, this is quick for a table that has been edited."""
    def lookup(self, keys: Keys, rows: bool) -> tuple[Flags, Floats]:
        """Which keys the table has, and the counts of just those, by (feature, class).

        The counts are of rows if `rows`, otherwise of occurrences.
        """
    def entries(self, least_rows: Floats | None = None) -> tuple[Ints, Ints, Floats]:
        """Every entry's feature index (in the order of the keys), class index and count of rows.

        With `least_rows`, a feature is left out unless it has at least `least_rows[i]` rows of some class i.
        """
    def spellings(self, keys: Keys) -> StringColumn:
        """Each feature's spelling: a word's bytes, or the 8 bytes of a pair's left key.

        It is empty for a subword, a bucket or an unknown key.
        """

class CountHistograms:
    """For each class of a table, how many features are in each number of rows. It is immutable."""

    def __init__(self, table: CountTable, multilabel: bool) -> None:
        """This takes a pass over the table."""
    def update(self, after: CountTable, change: CountTable) -> CountHistograms:
        """Those of `after`, which is this one's table plus or minus `change`. Only its features are read."""
    def sum_log1m_p(self, rows: Floats, alpha: float) -> Floats:
        """Each class's sum of `rules.log1m_p` over all the features, given the rows of the table's classes.

        With several labels a row, the same sum for the rows that lack the label is subtracted.
        """

class QuantileBins:
    """A histogram's values in bins of about equal rows. It is immutable."""

    def __init__(self, table: CountTable, multilabel: bool, most_bins: int) -> None:
        """Each of the table's spellings must be the 8 bytes of a number."""
    def update(self, after: CountTable, change: CountTable) -> QuantileBins:
        """Those of `after`, which is this one's table plus or minus `change`."""
    def arrays(self) -> tuple[Floats, Floats]:
        """The lowest value of each bin but the first, and the rows by (class, bin)."""

class Scorer:
    """Sums the weights of a column's features, through a bounded cache. Threads may share it."""

    def __init__(
        self,
        config: FeatureConfig,
        weight_fn: Callable[[int, Keys], tuple[Flags, Floats]],
        n_classes: int,
        distinct: bool,
        normalised: bool,
        centred: bool,
        cache_bytes: int,
    ) -> None:
        """`weight_fn(family, keys)` says which keys are known and gives their weights by (feature, class).

        `distinct` counts a repeated feature once, `normalised` (with `distinct`) divides the sum by the
        square root of the number of distinct words, and `centred` subtracts each feature's mean weight.
        """
    def score(self, texts: StringColumn) -> Floats:
        """A row for each text: its class scores, the token mass of its known words and of all, and padding.

        A word's token mass is 1, or almost 0 for punctuation.
        """
    def rows(self, family: int, keys: Keys, spellings: StringColumn) -> Floats:
        """The row that `score` adds for each feature.

        Only words need `spellings`, and a word's row includes the weights of its subwords.
        """

class AutoWeights:
    """Makes the `auto` rule's weights for a text column, on demand, from its counts.

    As the `weight_fn` of a `Scorer`, it runs without Python, and its rows stay sparse.
    """

    def __init__(
        self, tables: Sequence[CountTable | None], multilabel: bool, coefficients: Sequence[float]
    ) -> None:
        """Each family has a table, unless it has no weights, and TERMS coefficients."""
    def __call__(self, family: int, keys: Keys) -> tuple[Flags, Floats]:
        """Which keys are known, and the weights of just those, by (feature, class)."""

class SvmSolver:
    """Trains a linear SVM for each class against the rest, by dual coordinate descent.

    The caller holds the weights: a float32 row for the bias, then for each feature. A row has a number for
    each of some neighbouring classes, and is padded to a multiple of 4. Threads may train different classes.
    """

    def __init__(self, n_classes: int, bias_factor: float) -> None:
        """`bias_factor` is the value of the constant feature that every row has."""
    def add_column(
        self, config: FeatureConfig, keys: Sequence[Keys], factors: Floats, words: StringColumn
    ) -> None:
        """Add a column's features: `keys` has an array for each family, and `factors` scales each feature.

        `words` spells every word whose subwords may count, whether or not it is a feature itself.
        """
    def encode(self, columns: Sequence[StringColumn], truth: Flags, costs: Floats) -> tuple[_Records, Ints]:
        """Encode rows as records, end to end, and give each record's size. `truth` is by (row, class)."""
    def train(
        self,
        records: _Records,
        starts: Ints,
        weights: Floats,
        first_pass: bool,
        mean: Floats,
        shares: Floats,
        first_class: int = 0,
    ) -> None:
        """Take a step on the record at each of `starts`, changing `records` and `weights` in place.

        `first_pass` starts their dual variables from zero. Unless `shares` is empty, that much of each
        record's step is also added to `mean`. The weights are those of the classes from `first_class` on.
        """
    def score(self, records: _Records, starts: Ints, weights: Floats) -> Floats:
        """A score for each column of `weights`, for the record at each of `starts`."""

# Text

def tokenise(text: bytes, simd: bool = True) -> list[bytes]:
    """Split UTF-8 text into case-folded, decomposed tokens. Turning `simd` off gives the same tokens."""

def row_features(
    texts: StringColumn, config: FeatureConfig, family: int
) -> tuple[Ints, Keys, Floats, Floats]:
    """Each row's distinct features in one family, first seen first: (bounds, keys, occurrences, presences).

    Row i's are at `bounds[i]:bounds[i + 1]`. A presence is 1, or for a subword the number of distinct words
    that hold it.
    """

def pair_keys(words: Keys, buckets: int) -> Keys:
    """The keys of a text's pairs in order, with one at each edge. No words make no pairs."""

def right_of_pairs(pairs: Keys, lefts: Keys) -> Keys:
    """The key of each pair's right word, given that of its left word. A bucket has none."""

def unicode_table() -> tuple[list[tuple[int, int, int]], list[tuple[int, list[int]]]]:
    """The tokeniser's ranges, as (first code point, kind, combining class), and each character's folding.

    The kinds are 0 space, 1 ignored, 2 mark, 3 letter and 4 a token by itself.
    """

# Files

def valid_csv_prefix(text: bytes, start: int, separator: str) -> int:
    """The offset at which the whole, correctly quoted records that begin at `start` end."""

def split_csv(records: _Bytes, separator: str, width: int) -> list[tuple[_Bytes, Ints]]:
    """The bytes and the offsets of each column of some whole, correctly quoted records.

    Empty lines are skipped. The list is empty unless every record has `width` cells.
    """

def join_csv(columns: Sequence[StringColumn], separator: str) -> _Bytes:
    """A line for each row, with quotes round the cells that hold the separator, a quote or a line break."""

def count_lines(data: bytes) -> int:
    """The number of line feeds. This is many times quicker than `bytes.count`."""

def positions(data: bytes, character: str) -> Ints:
    """The offset of every occurrence of an ASCII character."""

# Counting

def count(
    texts: StringColumn, config: FeatureConfig, rows: Ints, labels: Ints, weights: Floats, n_classes: int
) -> list[CountTable]:
    """Count a table of words and, if `config` has pairs, one of pairs.

    Row `rows[i]` is counted in class `labels[i]`, with the weight `weights[rows[i]]`.
    """

def add_up(tables: Sequence[CountTable]) -> CountTable:
    """The sum of one or more tables that have the same classes. Each is read only once."""

def count_subwords(words: CountTable) -> CountTable:
    """Make the table of subwords. Each one's counts are the sums of those of the words that hold it."""

def exact_sums(numbers: Floats, rows: Ints, labels: Ints, weights: Floats, n_classes: int) -> Ints:
    """Each class's weighted sums of x and x², unrounded, by (class, power, digit). NaN is skipped.

    A sum is Σ digit[i] · 2 ** (32 i - SUM_POINT). The other arguments are those of `count`.
    """

def return_freed_memory() -> None:
    """Ask the C allocator to give the memory that it has freed back to the operating system."""

# Leave-one-out and attribution

class TermSink:
    """Receives the `auto` terms of some left-out rows, and adds them to a float32 array."""

    @staticmethod
    def for_scores(scores: Floats, coefficients: Floats) -> TermSink:
        """Add each term, times `coefficients[row, term]`, to `scores[row, class]`."""

    @staticmethod
    def for_terms(terms: Floats, n_classes: int, starts: Ints, candidates: Ints) -> TermSink:
        """Add the terms of the class `candidates[i]` to `terms[i]`.

        A row's candidates are those from `starts[row]` to `starts[row + 1]`, and they must ascend.
        """

    def add(self, terms: Floats, first: int, first_row: int = 0) -> None:
        """Take terms by term, row and class. They are those from `first` on, of the rows from `first_row`."""

    def add_to_all_rows(self, by_class: Floats, term: int) -> None:
        """Take one term that is the same for every row."""

def loo_terms(
    tables: Sequence[CountTable],
    config: FeatureConfig,
    multilabel: bool,
    texts: StringColumn,
    removed: Floats,
    sink: TermSink,
    first: int,
    uses_words: bool = True,
    min_quote_evidence: float | None = None,
) -> tuple[Floats, Ints]:
    """Give the sink each text's `auto` terms, without its own counts, as the terms from `first` on.

    `tables` has one for each family, and `removed[row, class]` is the weight that leaves with the row.
    Returns each row's known and total token mass, and the work done on it, in entries read. With
    `min_quote_evidence`, the passages that `find_quotes` would accept leave the rows that quote them too.
    """

def loo_value_term(
    counts: Floats,
    totals: Floats,
    multilabel: bool,
    prior_rows: float,
    indices: Ints,
    removed: Floats,
    sink: TermSink,
    term: int,
) -> Flags:
    """Give the sink the `value_term` of `counts[indices[row]] - removed[row]`, unless the index is −1.

    `totals` are the rows of each class. A value that every row has gets 0, since all that it could show is
    which class is one row short. Returns which rows have any count left.
    """

def loo_gaussian_term(
    rows: Floats, sums: Floats, multilabel: bool, z: Floats, removed: Floats, sink: TermSink, term: int
) -> None:
    """Give the sink each number's linear Gaussian term, without its own row, unless the number is NaN.

    `rows` and `sums`, which are Σ z, are for each class as `one_vs_rest` has them.
    """

def find_quotes(
    pairs: CountTable,
    config: FeatureConfig,
    multilabel: bool,
    texts: StringColumn,
    removed: Floats,
    min_evidence: float,
) -> Floats:
    """Look in each counted text for passages that a few other rows of its class have too.

    Each row gets the log-likelihood ratio of its likeliest passage; how many of its pairs are rare enough to
    bear on that; the share of its pairs in passages above `min_evidence`; and the weight of the other rows.
    """

def loo_margins(
    tables: Sequence[CountTable],
    config: FeatureConfig,
    multilabel: bool,
    texts: StringColumn,
    removed: Floats,
    coefficients: Floats,
    favoured: Ints,
    against: Ints,
) -> list[Floats]:
    """For each family, each feature's left-out weight for `favoured[row]` less that for `against[row]`.

    Features are in the order of `row_features`, and margins are divided by the square root of the row's
    number of distinct words. An index past the classes weighs 0, as does a feature that no other row holds.
    """

def token_shares(text: bytes, config: FeatureConfig, distinct: bool, margins: Sequence[Floats]) -> Floats:
    """Each token's share of a margin: its word, its subwords, and half of each pair (all of one at an edge).

    `margins` has an array for each family, in the order of `row_features`, or empty if the family adds
    nothing. With `distinct`, a repeated feature counts once and is divided evenly among its occurrences.
    """

def top_words(
    texts: StringColumn, config: FeatureConfig, distinct: bool, margins: Sequence[Floats], most: int
) -> list[list[tuple[bytes, float]]]:
    """For each row, the `most` words whose `token_shares` have the largest positive sums, with those sums.

    `margins` runs over all the rows. The largest comes first, and a tie goes to the earlier word.
    """

# Fitting

def loss_grad_hessian(
    terms: Floats, targets: Ints, weights: Floats, coefficients: Floats
) -> tuple[float, Floats, Floats]:
    """The weighted loss of a softmax regression on `terms[row, candidate, term]`, and its two derivatives.

    `targets` gives each row's right candidate; a lone candidate competes with a candidate 1 whose terms are
    zero. The number of terms must be a multiple of 8.
    """

def differentiate_calibration(
    scores: Floats,
    truth: Flags,
    weights: Floats,
    folds: Ints,
    n_folds: int,
    multilabel: bool,
    scale: float,
    offsets: Floats,
) -> tuple[float, float, Floats, Floats]:
    """Differentiate the weighted log loss of the logits `scale * scores + offsets`.

    Returns its slope and its curvature in the scale, and then the same in the offsets, by fold and class.
    """

def solve(matrix: Floats, vector: Floats) -> Floats:
    """Solve a symmetric, positive definite system, with the same result to the last bit on every run."""

def rate_crosses(
    codes: _Bytes,
    rows: Ints,
    classes: Ints,
    weights: Floats,
    smoothing: Floats,
    set_rows: Ints,
    set_weights: Floats,
    set_classes: Ints,
    removed: Floats,
    probabilities: Floats,
    columns: Ints,
    tables: _Bytes,
    crosses: Ints,
) -> Floats:
    """For each cross, the slope and the curvature of the log-likelihood in its left-out term, and the sum of
    the squares of the sets' own slopes.

    `codes` is by (column, row). Row `rows[i]` adds `weights[i]` to class `classes[i]`. A set is a row's own
    class and then its rivals, and `set_classes`, `removed` and `probabilities` are by (candidate, set).
    Binning b puts a row in the bin `tables[b, codes[columns[b], row]]`, and a row of `crosses` lists
    binnings, padded with -1. The term is log(1 + (the class's count in the cell − removed) / smoothing).
    """

def value_terms(counts: Floats, rows: Floats, multilabel: bool, prior_rows: float) -> Floats:
    """The term of each value under `auto`, by (value, class), from such counts and each class's rows."""

def missing_terms(
    table: CountTable, rows: Floats, multilabel: bool, prior_rows: float, factor: float
) -> Floats:
    """`factor` times the same term, by class, for the rows that have none of a table's values."""

def argmax_last(scores: Floats) -> Ints:
    """The index of the highest score in each row. A tie goes to the last."""
