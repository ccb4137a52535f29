"""The tokeniser, the counts and the classic rules, done the slow and obvious way, to compare with."""

import csv
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from math import log

import numpy as np
import regex
import unicodedata2
from regex import _regex

_SPACE = r"\p{White_Space}\p{Cc}\p{Cs}\u200b"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{scx=Hiragana}"
_INVISIBLE = regex.compile(r"(?!\u200b)[\p{Default_Ignorable_Code_Point}\p{Cf}]")
_TOKEN = regex.compile(rf"(?:\p{{M}}|(?![{_UNSPACED}])[\p{{L}}\p{{N}}_])+|[^{_SPACE}]\p{{M}}*")
_MASK = 2**64 - 1
_SALTS = 0x9E3779B9FF4A7C15, 0xD6E8FEB86659FD93, 0xA0761DF878BD642F
_EDGE = 0x2545F4914F6CDD1D


def _folded(character):
    if character.isascii():
        return character.lower()
    if character == "\u0345":  # A mark until its token has been cut out, and then a letter.
        return character
    return _regex.fold_case(regex.UNICODE | regex.IGNORECASE | regex.FULLCASE, character)


def tokens(text):
    """Folded and decomposed, as a model holds them."""
    text = _INVISIBLE.sub("", unicodedata2.normalize("NFD", text))
    text = unicodedata2.normalize("NFD", "".join(map(_folded, text)))
    return [regex.sub("i\u0307+", "i", token).replace("\u0345", "ι") for token in _TOKEN.findall(text)]


def pairs(words):
    """None stands for an edge of the text."""
    return list(pairwise([None, *words, None])) if words else []


def subwords(word):
    marked = f"<{word}>"
    pieces = {marked[at : at + size] for size in (3, 4, 5) for at in range(len(marked) - size + 1)}
    return sorted(pieces) if 2 <= len(word) <= 30 else []


def features(text, families=("words",), buckets=0):
    """Each occurrence of a feature, as (family, key)."""
    words, found = tokens(text), []
    if "words" in families:
        found += [("words", key(word)) for word in words]
    if "pairs" in families:
        found += [("pairs", pair_key(*pair, buckets)) for pair in pairs(words)]
    if "subwords" in families:
        found += [("subwords", key(piece)) for word in words for piece in subwords(word)]
    return found


def key(spelling):
    def mix(a, b):
        return (a * b & _MASK) ^ (a * b >> 64)

    data, state = spelling.encode(), _SALTS[1]
    for at in range(0, max(len(data), 1), 16):
        low, high = (int.from_bytes(data[start : start + 8], "little") for start in (at, at + 8))
        state = mix(low ^ _SALTS[0], high ^ state)
    return mix(state ^ len(data), _SALTS[2])


def pair_key(left, right, buckets=0):
    left, right = (_EDGE if word is None else key(word) for word in (left, right))
    pair = (left * _SALTS[0] + right) & _MASK
    return (pair % buckets + 1) * _SALTS[1] & _MASK if buckets else pair


def probabilities(
    rows, labels, weights, asked, kinds, rule, alpha=1.0, variance="class", families=("words",)
):
    """P(class | row) for the `asked` rows and the sorted classes. Rows are dicts, and None is missing."""
    classes = sorted(set(labels))
    groups = [
        [(row, weight) for row, label, weight in zip(rows, labels, weights, strict=True) if label == wanted]
        for wanted in classes
    ]
    return np.array([_posterior(groups, row, kinds, rule, alpha, variance, families) for row in asked])


def label_probabilities(rows, labels, weights, asked, kinds, rule, **options):
    """The same where `labels` are lists: each label is a problem of its own, against the other rows."""
    columns = [
        probabilities(rows, [name in own for own in labels], weights, asked, kinds, rule, **options)[:, 1]
        for name in sorted({name for own in labels for name in own})
    ]
    return np.array(columns).T


def _posterior(groups, row, kinds, rule, alpha, variance, families):
    sizes = np.array([sum(weight for _, weight in group) for group in groups], float)
    m = len(groups)
    scores = np.zeros(m) if rule == "complement" else np.log(sizes)
    if rule == "ova":
        scores = (m - 1) / m * (scores - np.log((sizes.sum() - sizes) / (m - 1)))
    for name, kind in kinds.items():
        cells = [[(r[name], weight) for r, weight in group if r[name] is not None] for group in groups]
        if kind == "text":
            scores += _text(cells, sizes, row[name] or "", rule, alpha, families)
        elif row[name] is not None:
            scores += (
                _category(cells, row[name], alpha)
                if kind == "category"
                else _number(cells, row[name], variance)
            )
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def _text(cells, sizes, text, rule, alpha, families):
    counts = [Counter() for _ in cells]
    for counter, group in zip(counts, cells, strict=True):
        for cell, weight in group:
            found = features(cell, families)
            for feature in set(found) if rule == "bernoulli" else found:
                counter[feature] += weight
    known, asked, m = sorted(set().union(*counts)), Counter(features(text, families)), len(cells)
    if not known:
        return 0
    n = np.array([[counter[feature] for feature in known] for counter in counts], float)
    x = np.array([asked[feature] for feature in known])
    if rule == "bernoulli":
        a = (n + alpha) / (sizes[:, None] + 2 * alpha)
        return np.log(np.where(x > 0, a, 1 - a)).sum(axis=1)
    if rule == "complement":
        n = n.sum(axis=0) - n
    theta = (n + alpha) / (n.sum(axis=1, keepdims=True) + alpha * len(known))
    if rule == "ova":
        return (m - 1) / m * np.log(theta / ((theta.sum(axis=0) - theta) / (m - 1))) @ x
    return (-1 if rule == "complement" else 1) * np.log(theta) @ x


def _category(cells, value, alpha):
    values = {cell for group in cells for cell, _ in group}
    if value not in values:
        return 0
    matching = np.array([sum(weight for cell, weight in group if cell == value) for group in cells])
    present = np.array([sum(weight for _, weight in group) for group in cells])
    return np.log((matching + alpha) / (present + alpha * len(values)))


def _moments(cells):
    n = sum(Fraction(weight) for _, weight in cells)
    mean = sum(Fraction(x) * Fraction(weight) for x, weight in cells) / n
    return n, mean, sum((Fraction(x) - mean) ** 2 * Fraction(weight) for x, weight in cells) / n


def _number(cells, x, variance):
    everything = [cell for group in cells for cell in group]
    if not everything or not (whole := _moments(everything))[2]:
        return 0
    each = [_moments(group) if group else (0, *whole[1:]) for group in cells]
    pooled = sum(n * spread for n, _, spread in each) / whole[0]
    scores = []
    for _, mean, spread in each:
        spread = max(pooled if variance == "shared" else spread, whole[2] / 10**9)
        scores.append(-float((Fraction(x) - mean) ** 2 / (2 * spread)) - log(spread) / 2)
    return np.array(scores)


def write_csv(path, columns, **dialect):
    """Write a dict of columns, and return the path."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def read_csv(text):
    return list(csv.DictReader(text.splitlines(keepends=True)))
