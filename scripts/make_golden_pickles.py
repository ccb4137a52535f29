"""Pickle one of everything that a user can pickle into tests/golden/pickles, with its answers.

Run it once for each release, with that release installed. Files that exist are never replaced: they stand
for users' files.
"""

import csv
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tallybayes
from tallybayes import Classifier, TallyError, load, rules
from tallybayes.sklearn import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB, OneVsAllNB

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "golden" / "pickles" / tallybayes.__version__
sys.path.insert(0, str(ROOT / "tests"))

from support.pickles import ROWS, X, Y, describe  # noqa: E402


def shrunk(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "whole.tally"))
        arguments = ["shrink", "whole.tally", "-o", "small.tally", "--size", "5kB"]
        subprocess.run([sys.executable, "-m", "tallybayes", *arguments], cwd=folder, check=True)
        return load(Path(folder, "small.tally"))


def classifiers():
    with open(ROOT / "examples" / "tickets.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    queues = [row["queue"] for row in rows]
    numbered = [sorted(set(queues)).index(queue) - 1 for queue in queues]
    tags = [[row["queue"], *["big"] * (row["plan"] == "enterprise")] for row in rows]
    mixed = {"text": "subject", "category": "plan", "number": "seats"}
    auto = Classifier(**mixed, features="words,pairs", precision=0.7).fit(rows, queues)
    # The class is whether a size is large for its plan, which counting cannot learn and refining can.
    chance = np.random.default_rng(0)
    excess, plans = chance.normal(size=1500).round(1), chance.integers(3, size=1500)
    sized = {"plan": np.array(["free", "team", "enterprise"])[plans], "seats": 10 * (excess + plans + 3)}
    large = excess + 0.3 * chance.normal(size=1500) > 0
    return {
        "unfitted": Classifier(
            rule="ova",
            alpha=0.5,
            prior="uniform",
            variance="shared",
            features="words,pairs",
            buckets=64,
            precision=0.8,
            label="queue",
            text=["subject"],
            category="plan",
            number="seats",
            ignore="body",
            weight="share",
            multilabel=True,
            label_separator="|",
            format="csv",
            encoding="latin-1",
            threads=1,
        ),
        "auto": auto,
        "multinomial": Classifier(**mixed, rule="multinomial", alpha=0.5).fit(rows[:60], numbered[:60]),
        "multilabel": Classifier(**mixed).fit(rows[:60], tags[:60]),
        "refined": Classifier(category="plan", number="seats", refine=True).fit(sized, large),
        "shrunk": shrunk(auto),
    }


def estimators():
    return {
        "unfitted": ComplementNB(alpha=2.0, force_alpha=False, norm=True),
        "multinomial": MultinomialNB(alpha=0.5).fit(X, Y),
        "ova": OneVsAllNB(fit_prior=False).fit(X, Y),
        "complement": ComplementNB(norm=True).fit(X, Y),
        "bernoulli": BernoulliNB(binarize=1.0).fit(X, Y),
        "gaussian": GaussianNB(var_smoothing=1e-3).fit(X, Y),
        "gaussian-shared": GaussianNB(variance="shared").fit(pd.DataFrame(X, columns=["p", "q", "r"]), Y),
    }


def refusal():
    try:
        Classifier().predict(["untrained"])
    except TallyError as error:
        return error


def main():
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists, and golden files are never replaced")
    models, theta = classifiers(), [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3]]
    things = {
        **{f"classifier-{name}": model for name, model in models.items()},
        **{f"sklearn-{name}": estimator for name, estimator in estimators().items()},
        "explanation-auto": models["auto"].explain(ROWS[0]),
        "explanation-multilabel": models["multilabel"].explain(ROWS[0]),
        "contributions": models["multinomial"].explain(ROWS[0]).features,
        "linear": rules.multinomial(theta, [0.3, 0.7]),
        "linear-squares": rules.gaussian(theta, [[1, 2, 3], [3, 1, 2]]),
        "error": refusal(),
        "functions": [load, rules.multinomial, rules.one_vs_all, rules.bernoulli, rules.gaussian],
    }
    files = {f"{name}.pickle": pickle.dumps(thing, protocol=4) for name, thing in things.items()}
    files |= {f"{name}.json": f"{json.dumps(describe(thing))}\n".encode() for name, thing in things.items()}
    FOLDER.mkdir(parents=True)
    for name, data in files.items():
        (FOLDER / name).write_bytes(data)


if __name__ == "__main__":
    main()
