"""Thresholds, estimates, audits and new classes, on banking77."""

from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.measure import accuracy, load, show
from tallybayes import Classifier

SEEDS = range(5)


def run(data: Path, scratch: Path) -> None:
    texts, labels = (np.array(column, object) for column in load(data, "banking77", "train"))
    tests, truth = (np.array(column, object) for column in load(data, "banking77", "test"))
    classes = np.unique(labels)
    model = Classifier(precision=0.95).fit(texts, labels)
    answers = model.answers(tests)
    sure, predicted = answers["sure"].to_numpy(), answers["predicted"].to_numpy()
    whole = accuracy(predicted, truth)

    few, estimates, found, taught = [], [], [], []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        rows = np.concatenate(
            [random.choice(np.flatnonzero(labels == c), 10, replace=False) for c in classes]
        )
        small = Classifier().fit(texts[rows], labels[rows])
        few.append(accuracy(small.predict(tests), truth))
        estimates.append(100 * small.info()["estimated_accuracy"])

        changed, noisy = random.choice(len(labels), round(0.03 * len(labels)), replace=False), labels.copy()
        noisy[changed] = [random.choice(classes[classes != label]) for label in labels[changed]]
        doubtful = Classifier().audit(texts, noisy)["row"].to_numpy()[: len(changed)] - 1
        found.append(100 * np.isin(changed, doubtful).mean())

        late = labels == random.choice(classes)
        grown = Classifier().fit(texts[~late], labels[~late]).learn(texts[late], labels[late])
        taught.append(accuracy(grown.predict(tests), truth))

    def spread(values: list[float]) -> str:
        return f"{fmean(values):.1f} ({min(values):.1f} to {max(values):.1f})"

    show(
        f"banking77: mean and range of {len(SEEDS)} seeds where rows are drawn",
        ["Measure", "%"],
        [
            ["`--precision 0.95`: test rows answered", f"{100 * sure.mean():.1f}"],
            ["`--precision 0.95`: answers that are right", f"{accuracy(predicted[sure], truth[sure]):.1f}"],
            ["10 examples a class: test accuracy", spread(few)],
            ["10 examples a class: estimate less test accuracy", spread(list(np.subtract(estimates, few)))],
            ["3% of labels changed: found in the top 3% of `audit`", spread(found)],
            ["Trained on everything: test accuracy", f"{whole:.1f}"],
            ["One class added by `learn` alone: test accuracy", spread(taught)],
        ],
    )
