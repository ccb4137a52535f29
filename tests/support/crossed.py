"""Made-up tables whose columns act together, and a reader of the plain words of a cell."""

import re

import numpy as np

from tallybayes import Classifier


def make_table(count=600, seed=0):
    """The label is whether `plan = team` and `seats ≥ 10` disagree, but for one row in twenty."""
    random = np.random.default_rng(seed)
    plans, seats = random.choice(["free", "team"], count), random.integers(20, size=count)
    differ = (plans == "team") ^ (seats >= 10) ^ (random.random(count) < 0.05)
    return [
        {
            "plan": str(plan),
            "seats": None if random.random() < 0.03 else int(n),
            "region": ["north", "south", "west", None][random.integers(4)],
            "spend": round(random.normal(), 3),
            "label": "stays" if stays else "leaves",
        }
        for plan, n, stays in zip(plans, seats, differ, strict=True)
    ]


def train(rows, *arguments, **options):
    return Classifier(interactions=True, **options).fit(rows, *arguments)


def is_in_cell(row, description):
    """Tell whether a row fits words such as `plan = team and 2 ≤ seats < 10`."""
    return all(_holds(row, condition) for condition in description.split(" and "))


def _holds(row, condition):
    if found := re.fullmatch(r"(\S+) ≤ (\w+) < (\S+)", condition):
        return row[found[2]] is not None and float(found[1]) <= row[found[2]] < float(found[3])
    name, sign, value = re.fullmatch(r"(\w+) (is not|is|[=≠<≥]) (.+)", condition).groups()
    if sign in ("<", "≥"):
        return row[name] is not None and (row[name] < float(value)) == (sign == "<")
    if value == "present":
        return row[name] is not None
    spelled = "missing" if row[name] is None else row[name]
    return (spelled in value.split(" or ")) == (sign in ("=", "is"))
