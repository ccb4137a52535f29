"""Write a small model for each part of the newest file format into tests/golden, with its answers.

Run it when the format gains something. Files that exist are never replaced: they stand for users' files.
A model gets the lowest version that can hold it, so each one here must use something that is new.
"""

import csv
import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tallybayes import Classifier, load
from tallybayes.modelfile.container import VERSION

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "golden"
ENCODER = FOLDER / "encoder"
ODD = {
    "subject": "Réfund İnvoice 发票 👍",
    "body": "",
    "plan": "unheard of",
    "seats": None,
    "photo": None,
    "opened": None,
}


def read_tickets(name):
    """Return the example tickets, each with a made-up vector and date that say something of its queue."""
    with open(ROOT / "examples" / name, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    random, queues = np.random.default_rng(0), sorted({row["queue"] for row in rows})
    for at, row in enumerate(rows):
        opened = datetime(2024, 1, 1, 9) + timedelta(
            weeks=at % 40, hours=26 * queues.index(row["queue"]) + 23 * (at % 2)
        )
        row["opened"] = f"{opened:%d/%m/%Y %H:%M}"
        row["photo"] = (random.normal(size=6) + 2 * np.eye(6)[queues.index(row["queue"])]).round(3).tolist()
    return rows


def make_encoder():
    sys.path.insert(0, str(ROOT / "tests"))
    from support.encoders import make_tiny_encoder

    if not ENCODER.exists():
        make_tiny_encoder(ENCODER, width=6)
    return ENCODER


def write_golden(path, trained, asked):
    trained.save(path)
    model = load(path, encoder=trained.encoder)
    expected = {
        "rows": asked,
        "info": {name: value for name, value in model.info().items() if name != "encoder"},
        "probabilities": model.predict_proba(asked).round(8).tolist(),
        "answers": model.answers(asked).select(["predicted", "sure"]).to_pydict(),
    }
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
    if trained.encoder:  # The file must not name a folder of the machine that made it.
        load(path, encoder="golden/encoder").save(path)


def write_table_models():
    """Write a model with crosses, and one that remembers how its numbers and its files are written."""
    deliveries = ROOT / "examples" / "deliveries.csv"
    with open(deliveries, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    if not (path := FOLDER / f"crosses-{VERSION}.tally").exists():
        odd = {"ordered": None, "carrier": "unheard of", "region": "city", "kilos": None}
        trained = Classifier(interactions=True, label="arrived").fit(deliveries)
        write_golden(path, trained, [*({name: row[name] for name in odd} for row in rows[:12]), odd])
    if not (path := FOLDER / f"decimal-comma-{VERSION}.tally").exists():
        grams = [{"grams": f"{row['kilos']}.250,5"} for row in rows]
        trained = Classifier().fit(grams, [int(row["kilos"]) > 6 for row in rows])
        # By themselves, these would be read as numbers below 12.
        write_golden(path, trained, [{"grams": "2.250"}, {"grams": "11.250"}])


def write_decision_models(rows, queues, asked):
    """Write models with targets for classes, ranges for numbers, and calibrated labels."""
    columns = {"text": "subject", "features": "words", "number": "seats"}
    targets = {"precision": {None: 0.6, "bug": 0.7}, "recall": {"billing": 0.8}, "cost": {"account": 4}}
    model = Classifier(**columns, **targets, reject=0.2).fit(rows, queues)
    sys.path.insert(0, str(ROOT / "tests"))
    from support.decision_rows import make_tags, to_rows

    tagger = Classifier(recall={"t0": 0.95}, precision={"t2": 0.8}).fit(*make_tags(3000, 0))
    asked = [*asked[:30], *({**row, "seats": 1e15} for row in asked[:4])]
    for name, trained, own_rows in (
        ("targets", model, asked),
        ("shrunk-targets", model.shrink("4kB"), asked),
        ("calibrated", tagger, to_rows(make_tags(30, 1)[0])),
    ):
        if not (path := FOLDER / f"{name}-{VERSION}.tally").exists():
            write_golden(path, trained, own_rows)


def main():
    rows = read_tickets("tickets.csv")
    queues = [row["queue"] for row in rows]
    tags = [[row["queue"], *["big"] * (row["plan"] == "enterprise")] for row in rows]
    mixed = {"text": "subject", "features": "words", "number": "seats", "vector": "photo"}
    kinds = {
        "auto": ({**mixed, "precision": 0.7}, queues),
        "multilabel": (mixed, tags),
        "refined": ({**mixed, "refine": True}, queues),
        "ova": ({**mixed, "rule": "ova"}, queues),
        "dates": ({"category": "plan", "date": "opened"}, queues),
        "encoder": ({"text": "subject", "features": "words", "encoder": make_encoder()}, queues),
    }
    asked = [*({name: row[name] for name in ODD} for row in read_tickets("later.csv")[:6]), ODD]
    for kind, (options, labels) in kinds.items():
        if not (path := FOLDER / f"{kind}-{VERSION}.tally").exists():
            weights = [1 + at % 3 / 4 for at in range(len(rows))] if kind == "ova" else None
            write_golden(path, Classifier(**options).fit(rows, labels, weights), asked)
    write_table_models()
    write_decision_models(
        rows, queues, [{name: row[name] for name in ODD} for row in read_tickets("later.csv")]
    )
    for lock in FOLDER.glob(".*.lock"):
        lock.unlink()


if __name__ == "__main__":
    main()
