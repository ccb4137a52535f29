"""The estimate stays near the accuracy on new rows when rows are copied, grouped, timed, rare or picked."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.versions import IS_OLD_NUMPY

from tallybayes import Classifier, TallyError, load

WORDS = np.array([f"w{index}x" for index in range(5000)])


def sentences(rows, seed):
    """Texts with many rare pairs of words. A few words say a little about the label."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=rows)
    drawn = random.zipf(1.2, (rows, 18)) % len(WORDS)
    drawn[:, :2] = (
        100 + 10 * (labels[:, None] ^ (random.random((rows, 2)) < 0.3)) + random.integers(10, size=(rows, 2))
    )
    return pd.DataFrame(
        {"text": [" ".join(random.permutation(row)) for row in WORDS[drawn]], "label": labels}
    )


def accounts(rows, seed):
    """A table whose rows all differ, by an amount that says nothing."""
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < 0.3).astype(int)
    columns = {
        f"c{index}": random.integers(6, size=rows).astype(str).astype(object) + "c" for index in range(4)
    }
    amounts = {
        "amount": random.integers(10**6, size=rows),
        "age": (labels + random.normal(size=rows)).round(1),
    }
    return pd.DataFrame({**columns, **amounts, "label": labels})


def customers(n_customers, seed):
    """Each customer has words of their own and one label, so another customer's rows say little."""
    rows, random = sentences(8 * n_customers, seed).sort_values("label"), np.random.default_rng(seed)
    customer = np.arange(len(rows)) // 8
    names = np.array(["".join(random.choice(list("abcdefghij"), 8)) for _ in range(n_customers)])[customer]
    return rows.assign(text=rows.text + " " + names, customer=names).iloc[random.permutation(len(rows))]


def drifting(rows, seed, start=0.0, stop=1.0):
    """`code` gives the label away at first, and says nothing from the time 0.8 on."""
    random = np.random.default_rng(seed)
    times, labels = random.uniform(start, stop, rows), random.integers(2, size=rows)
    code = np.where(times < 0.8, labels, random.integers(2, size=rows))
    size = (labels + random.normal(size=rows)).round(1)
    return pd.DataFrame({"t": times, "code": np.array(["x", "y"])[code], "size": size, "label": labels})


def estimate(model):
    return model.info()["estimated_accuracy"]


def with_replies(rows, share):
    copied = rows.head(round(share * len(rows)))
    return pd.concat([rows, copied.assign(text="Re: " + copied.text)])


def with_quotes(rows):
    """Every other row of a class is new words, followed by a quotation of the row before."""
    rows = rows.sort_values("label", kind="stable")
    quoted = rows.text.shift().where((np.arange(len(rows)) % 2 == 1) & (rows.label == rows.label.shift()))
    return rows.assign(text=rows.text + ("\n> " + quoted).fillna(""))


@pytest.fixture(scope="module")
def new_sentences():
    return sentences(3000, seed=1)


@pytest.mark.parametrize(
    "share, options", [(0.1, {}), (0.3, {}), (1, {}), (1, {"refine": True}), (1, {"features": "words,pairs"})]
)
def test_near_copies_do_not_answer_for_one_another(share, options, new_sentences):
    model = Classifier(precision=0.8, **options).fit(with_replies(sentences(1500, seed=0), share))
    tested = model.evaluate(new_sentences)
    assert estimate(model) == pytest.approx(tested["accuracy"], abs=0.04)
    assert tested["precision"] is None or tested["precision"] >= 0.78


def test_near_copies_outside_the_sample_are_found_too(new_sentences):
    model = Classifier().fit(with_replies(sentences(6000, seed=0), 1))
    assert estimate(model) == pytest.approx(model.score(new_sentences), abs=0.03)


def test_a_reply_that_quotes_its_message_does_not_answer_for_it(new_sentences, caplog):
    model = Classifier().fit(with_quotes(sentences(2000, seed=0)))
    assert estimate(model) == pytest.approx(model.score(with_quotes(new_sentences)), abs=0.04)
    assert "share passages" in caplog.text


def test_copies_of_a_text_that_differ_in_a_number_are_near_copies(new_sentences):
    rows, random = pd.concat([sentences(1500, seed=0)] * 2), np.random.default_rng(0)
    model = Classifier().fit(rows.assign(n=random.random(len(rows))))
    assert estimate(model) == pytest.approx(model.score(new_sentences.assign(n=0.5)), abs=0.04)


def test_a_signature_that_many_rows_have_is_not_a_quotation(caplog):
    rows = sentences(1000, seed=0)
    signed = rows.assign(
        text=rows.text + np.where(rows.label == 1, " sent from the desk of our billing team", "")
    )
    assert estimate(Classifier().fit(signed)) > 0.99
    assert "share passages" not in caplog.text


@pytest.mark.parametrize("repeat", [lambda rows: rows, lambda rows: pd.concat([rows[rows.label == 1]] * 2)])
def test_a_table_with_copied_rows_does_as_well_as_without_them(repeat):
    rows, new = accounts(2000, seed=0), accounts(4000, seed=1)
    plain, copied = Classifier().fit(rows), Classifier().fit(pd.concat([rows, repeat(rows)]))
    assert estimate(copied) == pytest.approx(estimate(plain), abs=0.015)
    assert copied.score(new) == pytest.approx(plain.score(new), abs=0.015)


def test_rows_that_repeat_by_nature_are_each_evidence():
    random = np.random.default_rng(0)
    kinds = random.integers(6, size=3000)
    labels = (kinds % 2) ^ (random.random(3000) < 0.1)
    model = Classifier().fit({"kind": [f"k{kind}" for kind in kinds]}, labels)
    assert estimate(model) == pytest.approx((labels == kinds % 2).mean(), abs=0.005)


def test_a_small_table_given_twice_is_not_learned_by_heart_through_crosses():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({f"c{index}": random.choice(list("abc"), 600) for index in range(7)})
    rows["label"] = random.integers(2, size=600)
    model = Classifier(interactions=True).fit(pd.concat([rows, rows]))
    assert not model.info()["crosses"] and estimate(model) < 0.57


def test_a_rare_class_is_sampled_and_weighted_back():
    rows = sentences(12000, seed=0).assign(label="usual")
    rows.loc[:19, "label"] = "rare"  # Their texts are like all the others, so they are always missed.
    tolerance = 5e-4 if IS_OLD_NUMPY else 2e-4  # NumPy 2.0 draws other texts from the same seed.
    assert estimate(Classifier().fit(rows)) == pytest.approx(1 - 20 / 12000, abs=tolerance)


@pytest.mark.parametrize("seed", range(3))
def test_a_model_outgrows_the_few_rows_that_it_was_tuned_on(seed, new_sentences, tmp_path):
    rows = sentences(3000, seed=10 + seed)
    model = Classifier().fit(rows[:30])
    model.save(tmp_path / "small.tally")
    model.learn(rows[30:]).save(tmp_path / "grown.tally")
    grown = load(tmp_path / "grown.tally")
    assert grown.score(new_sentences) > Classifier().fit(rows).score(new_sentences) - 0.02
    grown.forget(rows[30:]).save(tmp_path / "back.tally")
    assert (tmp_path / "back.tally").read_bytes() == (tmp_path / "small.tally").read_bytes()


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"rule": "multinomial", "precision": 0.8}])
def test_groups_are_left_out_together(options):
    rows, new = customers(200, seed=0), customers(300, seed=1)
    model = Classifier(group="customer", **options).fit(rows)
    assert model.info()["columns"] == {"text": "text"}
    assert estimate(model) == pytest.approx(model.score(new), abs=0.05)
    assert estimate(Classifier(ignore="customer", **options).fit(rows)) > estimate(model) + 0.1


def test_groups_change_no_count_and_are_remembered_by_tune_and_compare(tmp_path, caplog):
    rows = customers(100, seed=0)
    model = Classifier(group="customer").fit(rows)
    assert model.info()["tally_digest"] == Classifier(ignore="customer").fit(rows).info()["tally_digest"]
    assert model.compare(rows)["rules"][0]["accuracy"] == estimate(model)
    model.save(tmp_path / "m.tally")
    assert estimate(load(tmp_path / "m.tally").tune(rows)) == estimate(model)
    assert estimate(load(tmp_path / "m.tally").tune(rows.drop(columns="customer"))) > estimate(model) + 0.1
    assert "has no column 'customer'" in caplog.text


def test_the_estimate_with_groups_is_that_of_training_without_each_group():
    rows = customers(5, seed=0)
    options = {"rule": "multinomial", "prior": "uniform"}
    right = sum(
        len(own) * Classifier(ignore="customer", **options).fit(rows[rows.customer != name]).score(own)
        for name, own in rows.groupby("customer")
    )
    assert estimate(Classifier(group="customer", **options).fit(rows)) == pytest.approx(right / len(rows))


def test_the_estimate_with_times_is_that_of_the_latest_fifth():
    rows = drifting(1000, seed=0).sort_values("t")
    earlier = Classifier(rule="multinomial", ignore="t").fit(rows[:800])
    model = Classifier(rule="multinomial", time="t").fit(rows.sample(frac=1, random_state=0))
    assert estimate(model) == pytest.approx(earlier.score(rows[800:]))
    assert model.info()["rows"] == 1000 and "t" not in model.info()["columns"]


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"interactions": True}])
def test_times_give_the_accuracy_and_the_probabilities_of_later_rows(options):
    rows, later = drifting(4000, seed=0), drifting(3000, seed=1, start=1, stop=2)
    model = Classifier(time="t", **options).fit(rows)
    tested = model.evaluate(later)
    assert estimate(model) < tested["accuracy"] + 0.04
    assert tested["ece"] < Classifier(ignore="t", **options).fit(rows).evaluate(later)["ece"]


@pytest.mark.parametrize(
    "write",
    [
        lambda times: times,
        lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S"),
        lambda times: times.dt.strftime("%d/%m/%Y %H:%M:%S"),
        lambda times: times.dt.tz_localize("Asia/Tokyo"),
    ],
)
def test_times_may_be_numbers_or_dates_in_any_order(write):
    rows = drifting(500, seed=0)
    rows["t"] = rows.t.rank().astype(int)
    dated = rows.assign(t=write(pd.Timestamp("2024-03-25") + pd.to_timedelta(rows.t, "s")))[::-1]
    assert estimate(Classifier(time="t").fit(dated)) == estimate(Classifier(time="t").fit(rows))


def test_rows_of_one_time_stay_together(tmp_path):
    rows = drifting(600, seed=0).assign(t=np.arange(600) // 200)
    Classifier(time="t").fit(rows).save(tmp_path / "a.tally")
    Classifier(time="t", threads=1).fit(rows[::-1]).save(tmp_path / "b.tally")
    assert (tmp_path / "a.tally").read_bytes() == (tmp_path / "b.tally").read_bytes()


@pytest.mark.parametrize(
    "options, change, message",
    [
        ({"time": "t"}, {"t": 5}, "fewer than two times"),
        ({"time": "t"}, {"t": "soon"}, "is not a number; .* or a date"),
        ({"time": "t"}, {"t": ["03/04/2024", "05/06/2024"] * 25}, "write the times as"),
        ({"group": "t"}, {"t": "acme"}, "fewer than two groups"),
        ({"group": "customer"}, {}, "no column 'customer'"),
        ({"time": "t", "number": "t"}, {}, "two purposes"),
        ({"group": "label"}, {}, "two purposes"),
    ],
)
def test_groups_and_times_that_cannot_be_used_are_refused(options, change, message):
    with pytest.raises(TallyError, match=message):
        Classifier(**options).fit(drifting(50, seed=0).assign(**change))


def test_rows_with_no_group_or_time_are_still_used(caplog):
    rows = drifting(500, seed=0).assign(g=np.arange(500) % 20)
    rows.loc[:49, ["t", "g"]] = np.nan
    assert Classifier(time="t", group="g").fit(rows).info()["rows"] == 500
    assert "no time for 50 rows" in caplog.text


def test_the_command_takes_groups_and_times_and_says_that_it_uses_no_cluster(command):
    drifting(300, seed=0).assign(g=np.arange(300) % 20).to_csv("t.csv", index=False)
    printed = command("train", "t.csv", "--time", "t", "--group", "g", "--cluster", "local", "-o", "a.tally")
    assert "the cluster is not used" in printed.err
    assert "of the latest by 't' from earlier rows with another 'g'" in printed.out
    command("train", "t.csv", "--time", "t", "--group", "g", "-o", "b.tally")
    assert Path("a.tally").read_bytes() == Path("b.tally").read_bytes()


@pytest.mark.parametrize("name, flags", [("t.csv", ()), ("t.parquet", ("--text", "text"))])
def test_the_estimate_comes_from_the_rows_that_were_drawn_at_random(command, name, flags):
    rows = sentences(600, seed=0)
    rows["tallybayes_random"] = np.arange(600) < 150
    rows.loc[:149, "text"] += np.where(rows.label[:150] == 1, " plainly yes", " surely no")
    rows.to_csv(name, index=False) if name.endswith(".csv") else rows.to_parquet(name)
    assert "150 " in command("train", name, *flags, "-o", "m.tally").out
    model = load("m.tally")
    assert model.info()["columns"] == {"text": "text"} and estimate(model) > 0.97
    assert estimate(model.tune(name)) > 0.97


def test_marks_of_random_rows_are_never_evidence(caplog):
    caplog.set_level(logging.WARNING)
    rows = sentences(100, seed=0).assign(tallybayes_random=False)
    assert Classifier().fit(rows).info()["columns"] == {"text": "text"}
    assert "no row is marked" in caplog.text
    with pytest.raises(TallyError, match="cannot be evidence"):
        Classifier(category="tallybayes_random").fit(rows)


def test_a_model_that_grows_a_little_at_a_time_is_the_same_in_any_order(new_sentences):
    rows = sentences(1530, seed=3)
    forward, backward = Classifier().fit(rows[:30]), Classifier().fit(rows[:30])
    for start in range(30, 1530, 300):
        forward.learn(rows[start : start + 300])
        backward.learn(rows[1260 - start : 1560 - start])
    assert (forward.predict_proba(new_sentences) == backward.predict_proba(new_sentences)).all()
    assert forward.score(new_sentences) > 0.55


def three_classes(rows, seed):
    """Sentences, of which a fifth have a third class that a word of its own marks."""
    rows, is_new = sentences(rows, seed), np.arange(rows) % 5 == 0
    return rows.assign(text=rows.text + np.where(is_new, " novel", ""), label=rows.label.mask(is_new, 2))


@pytest.mark.parametrize("context", ["group", "time"])
@pytest.mark.parametrize("options", [{}, {"recall": {2: 0.8}}, {"refine": True}])
def test_a_class_of_one_group_or_of_the_latest_rows_does_not_spoil_the_model(context, options, caplog):
    rows, new_rows = three_classes(600, seed=0), three_classes(600, seed=1)
    marked = rows.assign(c=np.where(rows.label == 2, 99, np.arange(600) % 9))
    model = Classifier(**{context: "c"}, **options).fit(marked)
    assert model.score(new_rows) > Classifier().fit(rows).score(new_rows) - 0.08
    # With the texts that NumPy 2.0 draws, a refined model is judged on folds that lack the third class.
    assert estimate(model) < (0.72 if IS_OLD_NUMPY and "refine" in options else 0.6)
    assert "most or all rows of 2" in caplog.text


def test_groups_that_are_the_classes_do_not_give_the_label_away():
    rows = sentences(300, seed=0)
    assert estimate(Classifier(group="g").fit(rows.assign(g=rows.label))) == 0


def test_a_recall_is_not_chased_for_a_class_of_one_row(caplog):
    rows = sentences(200, seed=0)
    rows.loc[0, "label"] = 2
    assert (Classifier(rule="multinomial", recall={2: 0.9}).fit(rows).predict(rows[1:]) != 2).all()
    assert "cannot be met" in caplog.text


def test_groups_keep_their_weights():
    rows = drifting(600, seed=0, stop=0.8).assign(g=np.arange(600) % 10)
    is_heavy = rows.g == 0
    rows = rows.assign(label=rows.label ^ is_heavy, w=np.where(is_heavy, 3, 1)).drop(columns=["t", "size"])
    model = Classifier(rule="multinomial", group="g", weight="w").fit(rows)
    assert estimate(model) == pytest.approx(0.75, abs=0.01)


def test_a_rare_class_is_sampled_from_groups_too(monkeypatch, caplog):
    monkeypatch.setattr("tallybayes.tuning.sampling.TEXT_ROWS", 300)
    rows = sentences(3000, seed=0).assign(g=np.arange(3000) % 7)
    rows.loc[:29, "label"] = 2
    Classifier(group="g", recall={2: 0.85}).fit(rows)
    assert "held-out row" not in caplog.text


def test_long_texts_leave_time_for_earlier_rows_and_for_every_group(monkeypatch):
    monkeypatch.setattr("tallybayes.tuning.sample_terms.MAX_ENTRIES_READ", 1)
    monkeypatch.setattr("tallybayes.tuning.sample_terms.MIN_ROWS", 200)
    rows = sentences(1200, seed=0).assign(g=np.arange(1200) % 3)
    seen = []
    monkeypatch.setattr(
        "tallybayes.tuning.tune.fit_thresholds", lambda model, held_out: seen.append(held_out.rows) or model
    )
    Classifier(group="g").fit(rows)
    Classifier(time="t", ignore="g").fit(rows.assign(t=np.arange(1200)))
    assert set(seen[0].parts) == {0, 1, 2}
    assert len(seen[1]) == pytest.approx(100, abs=2)


@pytest.mark.parametrize("context, message", [("group", "one group of 'c' has 97%"), ("time", "are 3.0% of")])
def test_a_lopsided_division_is_pointed_out(context, message, caplog):
    Classifier(**{context: "c"}).fit(drifting(300, seed=0).assign(c=1 * (np.arange(300) < 9)))
    assert message in caplog.text


def test_latest_rows_need_earlier_rows_of_other_groups():
    rows = drifting(100, seed=0).assign(t=np.arange(100))
    assert estimate(Classifier(time="t", group="g").fit(rows.assign(g=rows.t >= 80))) > 0.5
    marked = rows.assign(g=rows.t.between(80, 89), tallybayes_random=rows.t >= 90)
    with pytest.raises(TallyError, match="no earlier rows of other groups"):
        Classifier(time="t", group="g").fit(marked)


@pytest.mark.parametrize("options", [{"features": "words"}, {"rule": "multinomial", "precision": 0.8}])
def test_near_copies_that_cannot_be_left_out_get_a_notice(options, caplog):
    Classifier(**options).fit(sentences(500, seed=0))
    assert "share passages" not in caplog.text
    Classifier(**options).fit(with_replies(sentences(500, seed=0), 1))
    assert "may be far too hopeful" in caplog.text


def test_a_large_frame_gives_the_same_model_in_parts(monkeypatch, tmp_path):
    rows = drifting(1000, seed=0)
    Classifier(time="t").fit(rows).save(tmp_path / "whole.tally")
    monkeypatch.setattr("tallybayes.training.first_pass.MAX_BATCH_ROWS", 300)
    Classifier(time="t").fit(rows).save(tmp_path / "parts.tally")
    assert (tmp_path / "parts.tally").read_bytes() == (tmp_path / "whole.tally").read_bytes()


def test_tuning_on_threads_gives_the_same_model_where_rows_quote_each_other(monkeypatch, tmp_path):
    monkeypatch.setattr("tallybayes.tuning.tune._CLASSES_FOR_THREADS", 2)
    rows = with_quotes(sentences(1200, seed=0))
    for threads in (1, 4):
        Classifier(threads=threads).fit(rows).save(tmp_path / f"{threads}.tally")
    assert (tmp_path / "1.tally").read_bytes() == (tmp_path / "4.tally").read_bytes()
