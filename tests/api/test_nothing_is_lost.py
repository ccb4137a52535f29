"""Whatever is saved loads again, and no edit is lost between threads."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from support.public import digest

from tallybayes import Classifier, TallyError, load

RULES = ["auto", "multinomial", "bernoulli"]


def heavy_rows(seed, rows=1000, size=1e8):
    """Rows whose weights have cents, and add up to more than a float holds exactly."""
    random = np.random.default_rng(seed)
    label = random.integers(0, 2, rows)
    return {
        "plan": np.array(["free", "team", "site"])[(label + random.integers(0, 2, rows)) % 3].tolist(),
        "constant": [7.3] * rows,
        "time": (1.7e9 + 50 * label + random.integers(0, 100, rows)).tolist(),
        "note": np.array(["late again", "all fine"])[label].tolist(),
        "label": np.array(["a", "b"])[label].tolist(),
        "w": ((random.random(rows) * size).round(2) + 1).tolist(),
    }


def scaled_down(rows):
    """The same rows with weights whose sums are exact."""
    return {**rows, "w": (np.array(rows["w"]) / 2**12).tolist()}


def reloaded(model, tmp_path):
    model.save(tmp_path / "m.tally")
    return load(tmp_path / "m.tally")


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("size", [1e8, 1e13])
def test_a_model_of_huge_fractional_weights_loads_and_answers(rule, seed, size, tmp_path):
    rows = heavy_rows(seed, size=size)
    model = Classifier(rule=rule, weight="w", category="plan", number="constant,time", text="note").fit(rows)
    np.testing.assert_allclose(
        reloaded(model, tmp_path).predict_proba(rows), model.predict_proba(rows), atol=1e-6
    )
    assert model.score(rows) > 0.99


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("column", ["constant", "time"])
def test_rounded_weights_do_not_pass_for_a_number_s_variance(seed, column):
    rows = heavy_rows(seed)
    heavy, light = (
        Classifier(rule="multinomial", weight="w", number=column).fit(each)
        for each in (rows, scaled_down(rows))
    )
    np.testing.assert_allclose(heavy.predict_proba(rows), light.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_several_labels_with_huge_weights_load(seed, tmp_path):
    rows = heavy_rows(seed)
    rows["label"] = [[label, "all"] for label in rows["label"]]
    model = reloaded(Classifier(weight="w").fit(rows), tmp_path)
    assert model.score(rows) > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_learning_and_forgetting_huge_weights_in_place_keeps_the_model(seed, command, tmp_path):
    light = {**heavy_rows(100 + seed, rows=200), "w": [1.01] * 200}
    for name, rows in (("light", light), ("heavy", heavy_rows(seed))):
        pyarrow.csv.write_csv(pa.table(rows), tmp_path / f"{name}.csv")
    command("train", "light.csv", "--weight", "w", "--ignore", "note", "-o", "m.tally")
    before = load("m.tally").predict_proba(light)
    command("learn", "m.tally", "heavy.csv")
    assert load("m.tally").info()["rows"] > 1e10
    command("forget", "m.tally", "heavy.csv")
    np.testing.assert_allclose(load("m.tally").predict_proba(light), before, atol=1e-4)


def test_a_file_of_huge_weights_that_0_1_0_wrote_and_refused_loads(request):
    model = load(request.config.rootpath / "tests/golden/refused-by-0.1.0/heavy.tally")
    assert model.score(heavy_rows(0)) > 0.6


def test_rows_that_were_never_learned_are_still_refused_beside_huge_weights():
    rows = heavy_rows(0)
    model = Classifier(weight="w", category="plan").fit(rows)
    with pytest.raises(TallyError, match="has not learned"):
        model.forget({"plan": [None], "label": ["a"], "w": [1e6]})


def test_a_model_that_would_not_load_is_not_saved_or_pickled(tmp_path):
    """Rounding loses the light rows beside the heavy ones, and their counts outlive them."""
    light = {"plan": ["free"] * 9 + ["team"], "label": ["a"] * 9 + ["b"], "w": [0.4] * 10}
    heavy = {"plan": ["site"] * 40, "label": ["a"] * 40, "w": [2.0**53] * 40}
    model = Classifier(rule="multinomial", weight="w", category="plan").fit(light)
    model.save(path := tmp_path / "m.tally")
    good = path.read_bytes()
    model.learn(heavy).learn({"plan": ["free"], "label": ["a"], "w": [64.0]}).forget(heavy)
    with pytest.raises(TallyError, match="would not load again"):
        model.save(path)
    with pytest.raises(TallyError, match="would not load again"):
        pickle.dumps(model)
    assert path.read_bytes() == good


@pytest.mark.parametrize("padding", [1, 40], ids=["one batch", "several batches"])
def test_too_many_classes_are_refused_before_anything_is_saved(padding, command, tmp_path):
    lines = (f"{'word ' * padding},c{index}\n" for index in range(100_001))
    (tmp_path / "many.csv").write_text("text,label\n" + "".join(lines))
    printed = command("train", "many.csv", "--rule", "multinomial", "-o", "m.tally", status=2)
    assert "limit of 100,000 classes" in printed.err
    assert not (tmp_path / "m.tally").exists()


def test_too_many_named_columns_are_refused():
    names = [f"c{index}" for index in range(10_001)]
    with pytest.raises(TallyError, match="limit of 10,000 columns"):
        Classifier(category=names).fit(dict.fromkeys(names, ("x", "y")), ["a", "b"])


def rows_of(thread):
    return [(f"word{thread} item{index % 7}", f"class{thread}-{index // 50}") for index in range(200)]


@pytest.mark.parametrize("trained", [True, False])
def test_threads_that_learn_at_once_lose_no_row(trained):
    first = [("hello there", "first")] if trained else []
    model = Classifier(rule="multinomial")
    for text, label in first:
        model.fit([text], [label])

    def learn(thread):
        for text, label in rows_of(thread):
            model.learn([text], [label])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn, range(4)))
    texts, labels = zip(*first, *(row for thread in range(4) for row in rows_of(thread)), strict=True)
    assert digest(model) == digest(Classifier(rule="multinomial").fit(list(texts), list(labels)))


def test_a_prediction_sees_one_whole_model_while_classes_come_and_go():
    model = Classifier(rule="multinomial").fit(["refund card", "app crashes"], ["m-billing", "z-bug"])
    done = threading.Event()

    def edit():
        try:
            for _ in range(150):  # The new class sorts first, and so moves the others.
                model.learn(["parcel"], ["a-shipping"]).forget(["parcel"], ["a-shipping"])
        finally:
            done.set()

    with ThreadPoolExecutor(1) as pool:
        editing = pool.submit(edit)
        while not done.is_set():
            assert model.predict(["refund card", "app crashes"] * 8).tolist() == ["m-billing", "z-bug"] * 8
        editing.result()
