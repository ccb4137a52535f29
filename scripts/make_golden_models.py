"""Write a small model of each kind into tests/golden, with its answers.

Run it once for each new format version. Files that exist are never replaced: they stand for users' files.
"""

import csv
import json
from pathlib import Path

from tallybayes import Classifier, cli, load
from tallybayes.modelfile.container import VERSION

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "golden"
ODD = {"subject": "Réfund İnvoice 发票 👍", "body": "", "plan": "unheard of", "seats": None}


def tickets(name):
    with open(ROOT / "examples" / name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main():
    rows = tickets("tickets.csv")
    queues = [row["queue"] for row in rows]
    numbered = [10 * sorted(set(queues)).index(queue) - 20 for queue in queues]
    tags = [[row["queue"], *["big"] * (row["plan"] == "enterprise")] for row in rows]
    mixed = {"text": "subject", "category": "plan", "number": "seats"}
    prior = dict.fromkeys(sorted(set(queues)), 0.2)
    kinds = {
        "auto": ({**mixed, "precision": 0.7}, queues),
        "multilabel": ({**mixed, "features": "words,pairs", "buckets": 500}, tags),
        "refined": ({**mixed, "text": "body", "features": "words", "refine": True}, tags),
        "multinomial": (
            {**mixed, "rule": "multinomial", "features": "words,subwords", "alpha": 0.5},
            numbered,
        ),
        "ova": ({**mixed, "rule": "ova", "variance": "shared", "prior": prior}, queues),
        "complement": ({"text": "subject", "rule": "complement"}, [queue == "bug" for queue in queues]),
        "bernoulli": ({"text": "subject", "rule": "bernoulli", "features": "words,pairs"}, tags),
    }
    asked = [*({name: row[name] for name in ODD} for row in tickets("later.csv")[:6]), ODD]
    for kind in [*kinds, "shrunk"]:
        path = FOLDER / f"{kind}-{VERSION}.tally"
        if path.exists():
            continue
        if kind == "shrunk":
            cli.run(["shrink", str(FOLDER / f"auto-{VERSION}.tally"), "-o", str(path), "--size", "12kB"])
        else:
            options, labels = kinds[kind]
            weights = [1 + at % 3 / 4 for at in range(len(rows))] if kind == "ova" else None
            Classifier(**options).fit(rows, labels, weights).save(path)
        model = load(path)
        expected = {
            "rows": asked,
            "info": model.info(),
            "probabilities": model.predict_proba(asked).round(8).tolist(),
            "answers": model.answers(asked).select(["predicted", "sure"]).to_pydict(),
        }
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
    for lock in FOLDER.glob(".*.lock"):
        lock.unlink()


if __name__ == "__main__":
    main()
