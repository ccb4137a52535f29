"""The table of weights, against the formula of docs/reference/exports.md done naively."""

import csv
import math
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise

import naive
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.export_checks import AWKWARD, awkward_model
from support.public import run

from tallybayes import Classifier, load


def _bucket(left, right, buckets):
    words = (
        None if word in ("<start>", "<end>") else unicodedata.normalize("NFD", word) for word in (left, right)
    )
    return f"#{naive.pair_key(*words, buckets):016x}"


def _text_amounts(text, formula, buckets):
    tokens = Classifier().tokens(text)
    counted = set if "1 if the cell holds it" in formula else list
    pairs = list(pairwise(["<start>", *tokens, "<end>"])) if tokens else []
    amounts = Counter(("word", token) for token in counted(tokens))
    amounts.update(
        counted(("bucket", _bucket(*p, buckets)) if buckets else ("pair", " ".join(p)) for p in pairs)
    )
    for token in counted(tokens):
        word = unicodedata.normalize("NFD", f"<{token}>")
        pieces = {word[at : at + size] for size in (3, 4, 5) for at in range(len(word) - size + 1)}
        if 2 <= len(word) - 2 <= 30:
            amounts.update(("subword", unicodedata.normalize("NFC", piece)) for piece in pieces)
    divisor = math.sqrt(max(len(set(tokens)), 1)) if "divided by sqrt" in formula else 1
    return {feature: amount / divisor for feature, amount in amounts.items()}


def _amounts(kind, cell, features, formula, buckets):
    if kind == "text":
        return _text_amounts(cell, formula, buckets)
    cell = cell.strip()
    if cell == "" or (kind == "number" and cell in ("?", "NA")):
        return {("missing", "<missing>"): 1}
    if kind == "category":
        return {("value", {"TRUE": "true", "False": "false", "3.0": "3"}.get(cell, cell)): 1}
    x, [line, *_] = float(cell), features["linear", "<linear>"]
    z = (x - line["centre"]) / line["scale"]
    amounts = {("present", "<present>"): 1, ("linear", "<linear>"): z, ("square", "<square>"): z * z}
    for name, [line, *_] in features.items():
        if name[0] in ("range", "exact") and line["low"] <= x < line["high"]:
            amounts[name] = 1
    return amounts


def test_the_formula_turns_the_table_into_the_scores_of_every_kind_of_model(command, any_model):
    path, _, rows = any_model
    rows, model = rows[-25:], load(path)
    classes = model.classes_.tolist()
    formula = command("export", path, "--to", "weights", "-o", "w.parquet").out
    table = defaultdict(lambda: defaultdict(list))
    for line in pq.read_table("w.parquet").to_pylist():
        table[line["column"]][line["kind"], line["feature"]].append(line)
    scores = np.zeros((len(rows), len(classes)))
    for row, sums in zip(rows, scores, strict=True):
        terms = [(line, 1) for line in table[""]["bias", "<bias>"]]
        for column, kind in model.info()["columns"].items():
            features = table[column]
            amounts = _amounts(kind, row[column], features, formula, model.buckets)
            terms += [(line, amount) for name, amount in amounts.items() for line in features.get(name, [])]
        for line, amount in terms:
            sums[classes.index(line["class"])] += amount * line["weight"]
    np.testing.assert_allclose(scores, load(path).decision_function(rows), rtol=1e-6, atol=1e-4)
    function, _, argument = formula.splitlines()[-1].partition(" = ")[2].partition("(")
    odds = scores * (1 if argument.startswith("score") else float(argument.split()[0]))
    totals = np.logaddexp(0, odds) if function == "sigmoid" else np.logaddexp.reduce(odds, axis=1)[:, None]
    np.testing.assert_allclose(np.exp(odds - totals), load(path).predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("kind", ["text", "category"])
def test_awkward_text_stays_text(kind, tmp_path):
    awkward_model(tmp_path / "m.tally", kind)
    for name in ("w.csv", "w.parquet"):
        run("export", tmp_path / "m.tally", "--to", "weights", "-o", tmp_path / name)
    assert set(pq.read_table(tmp_path / "w.parquet")["class"].to_pylist()) == set(AWKWARD)
    with open(tmp_path / "w.csv", encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    assert {line["class"] for line in lines} == {"'" * text.startswith("=") + text for text in AWKWARD}
    texts = [line[name] for line in lines for name in ("feature", "class", "column")]
    assert not [text for text in texts if text.startswith(("=", "+", "-", "@"))]


def test_a_sheet_of_weights_is_verified(command, made):
    path, later, rows = made("table")
    printed = command("export", path, "--to", "weights", "-o", "w.xlsx", "--verify", later).out
    assert f"{len(rows)} of {len(rows)} rows agree" in printed
    assert float(printed.rpartition("at most ")[2]) < 1e-5
