"""One row at a time."""

import os
import pickle
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.measure import COMMAND, load, process, show
from tallybayes import Classifier

STARTS = 15
ROUNDS = 3000
TURN = 250  # How many rounds each classifier plays before the next has its turn.
RIVER_CALLS = 500
COPIES = 30  # A large model has so many times the rows of a small one.

Row = tuple[Any, Any]
Round = Callable[[Any, Any], object]
_TABLE_KINDS: dict[str, Any] = {"text": ["message", "subject"], "category": "customer", "number": "amount"}
_TO_LETTERS = str.maketrans("0123456789", "αβγδεζηθικ")


def run(data: Path, scratch: Path) -> None:
    _new_process(data, scratch)
    rows = list(zip(*load(data, "banking77", "train"), strict=True))
    random.Random(0).shuffle(rows)
    known, arriving = rows[:-ROUNDS], rows[-ROUNDS:]
    _against_peers(known, arriving, load(data, "banking77", "test")[0])
    _against_larger(known, arriving)


def _against_peers(known: list[Row], arriving: list[Row], tests: list[str]) -> None:
    texts, labels = _split(known)
    river, pipeline = peers.river(), peers.naive_bayes().fit(texts, labels)
    for text, label in known:
        river.learn_one(text, label)
    models = {rule: Classifier(rule=rule).fit(texts, labels) for rule in ("auto", "multinomial", "bernoulli")}
    models["auto, bare texts to a table model"] = Classifier(**_TABLE_KINDS).fit(*_split(_to_table(known)))
    results = [
        [f"**tallybayes, {name}**", *_median_calls(lambda x, model=model: model.predict([x]), tests)]
        for name, model in models.items()
    ]
    results.append(["River", *_median_calls(river.predict_one, tests[:RIVER_CALLS])])
    players = [*map(_make_round, models.values()), lambda x, y: (river.predict_one(x), river.learn_one(x, y))]
    rates = _measure_rounds(players, arriving)
    for result, rate in zip(results, rates, strict=True):
        result += [f"{rate:,.0f}", f"{rate / rates[-1]:.1f}"]
    results.append(["scikit-learn", *_median_calls(lambda text: pipeline.predict([text]), tests), "", ""])
    headings = [
        "Classifier",
        "µs to predict a new text",
        "µs to predict it again",
        "Predict-and-learn rounds a second",
        "Times River's",
    ]
    show("banking77, a row at a time (medians; rounds are a mean)", headings, results)


def _against_larger(known: list[Row], arriving: list[Row]) -> None:
    # A copy has two made-up words, of which one is in no other row.
    numbered = enumerate(known * (COPIES - 1))
    more = [(f"{text} " + f"{i} {i // 100}".translate(_TO_LETTERS), label) for i, (text, label) in numbered]
    rules = ("auto", "multinomial", "ova", "complement", "bernoulli")
    cases = [(rule, Classifier(rule=rule), known, more, arriving) for rule in rules]
    table = _to_table(known), _to_table(more)
    cases.append(("auto, bare texts to a table model", Classifier(**_TABLE_KINDS), *table, arriving))
    cases.append(
        ("auto, whole rows to a table model", Classifier(**_TABLE_KINDS), *table, _to_table(arriving))
    )
    results = []
    for name, small, first, added, later in cases:
        large = _reopen(_reopen(small.fit(*_split(first))).learn(*_split(added)))
        rates = _measure_rounds([_make_round(_reopen(small)), _make_round(large)], later)
        features = [model.info()["features"] for model in (small, large)]
        results.append([name, *(f"{n:,.0f}" for n in (*features, *rates)), f"{rates[1] / rates[0]:.2f}"])
    headings = [
        "Model",
        "Features, small",
        "Features, large",
        "Rounds a second, small",
        "Rounds a second, large",
        "Ratio",
    ]
    show(
        f"Predict-and-learn rounds on banking77, and on a model with {COPIES} times the rows",
        headings,
        results,
    )


def _split(rows: list[Row]) -> tuple[list[Any], list[Any]]:
    return [x for x, _ in rows], [y for _, y in rows]


def _to_table(rows: list[Row]) -> list[Row]:
    """Give each text a subject of its first words, and a made-up customer and amount."""
    draw = random.Random(len(rows))

    def add_columns(text: str) -> dict[str, Any]:
        subject, customer = " ".join(text.split()[:3]), f"c{draw.randrange(len(rows) // 5)}"
        return {"message": text, "subject": subject, "customer": customer, "amount": draw.expovariate(0.01)}

    return [(add_columns(text), label) for text, label in rows]


def _reopen(model: Classifier) -> Classifier:
    return pickle.loads(pickle.dumps(model))  # type: ignore[no-any-return]


def _make_round(model: Classifier) -> Round:
    return lambda x, y: (model.predict([x]), model.learn([x], [y]))


def _measure_rounds(players: Sequence[Round], rows: list[Row]) -> list[float]:
    """Each one's rounds a second of processor time, over the same rows. They take turns, as in `in_turns`.

    The first round is not timed, since it makes what a model works out once after it is opened.
    """
    seconds = [0.0] * len(players)
    for play in players:
        play(*rows[0])
    for start in range(1, len(rows), TURN):
        for index, play in enumerate(players):
            began = time.process_time()
            for x, y in rows[start : start + TURN]:
                play(x, y)
            seconds[index] += time.process_time() - began
    return [(len(rows) - 1) / total for total in seconds]


def _median_calls(predict: Any, texts: list[str]) -> list[str]:
    """For texts that are new, and for the same texts again."""
    return [_median_call(predict, texts) for _ in range(2)]


def _median_call(predict: Any, texts: list[str]) -> str:
    times = []
    for text in texts:
        start = time.perf_counter()
        predict(text)
        times.append(time.perf_counter() - start)
    return f"{1e6 * statistics.median(times):,.0f}"


def _new_process(data: Path, scratch: Path) -> None:
    os.environ.pop("OPENBLAS_NUM_THREADS", None)  # Both start as they would for a user.
    Classifier().fit(data / "20newsgroups" / "train.parquet").save(scratch / "news.tally")
    post = load(data, "20newsgroups", "test")[0][0]
    (scratch / "post.txt").write_text(" ".join(post.split()) + "\n", encoding="utf-8")
    commands = (
        (sys.executable, "-c", "import numpy"),
        (*COMMAND, "predict", scratch / "news.tally", scratch / "post.txt"),
    )
    runs = [[process(*command)[0] for command in commands] for _ in range(STARTS)]
    floor, ours = map(statistics.median, zip(*runs, strict=True))
    size = (scratch / "news.tally").stat().st_size / 1e6
    show(
        f"One message in a new process, with the {size:.0f} MB 20newsgroups `auto` model (medians)",
        ["`predict`, ms", '`python -c "import numpy"`, ms', "Ratio"],
        [[f"{1e3 * ours:.0f}", f"{1e3 * floor:.0f}", f"{ours / floor:.2f}"]],
    )
