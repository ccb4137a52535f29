"""`like=` and `train --like`: parts that are trained apart have one schema, and so merge."""

from datetime import date

import pyarrow as pa
import pyarrow.csv
import pytest
from support.crossed import make_table, train
from support.public import digest, header

from tallybayes import Classifier, TallyError, load

ROWS = make_table()


@pytest.fixture(scope="module")
def whole():
    return train(ROWS)


def test_parts_merge_to_the_counts_of_the_whole(whole):
    first, *others = (Classifier(like=whole).fit(part) for part in (ROWS[:1], ROWS[1:400], ROWS[400:]))
    assert digest(first.merge(*others)) == digest(whole)


def test_the_command_takes_a_models_path(whole, command, tmp_path):
    whole.save(tmp_path / "whole.tally")
    for name, rows in (("a", ROWS[:200]), ("b", ROWS[200:])):
        pyarrow.csv.write_csv(pa.Table.from_pylist(rows), tmp_path / f"{name}.csv")
        command("train", f"{name}.csv", "--like", "whole.tally", "-o", f"{name}.tally")
    command("merge", "a.tally", "b.tally", "-o", "merged.tally")
    assert digest(load(tmp_path / "merged.tally")) == digest(whole)


def test_parts_that_searched_apart_do_not_merge(whole):
    with pytest.raises(TallyError, match="cannot merge"):
        train(ROWS[:400]).merge(whole)


def test_kinds_and_features_are_taken_and_not_inferred():
    rows = [{"note": f"call {at % 3} back", "code": at % 7, "extra": at % 5, "y": at % 2} for at in range(40)]
    model = Classifier(label="y", text="note", category="code", features="words,pairs", buckets=64).fit(rows)
    assert header(Classifier(like=model).fit(rows[:9]))["schema"] == header(model)["schema"]


def test_a_shrunk_model_serves_as_well(whole):
    assert digest(Classifier(like=whole.shrink("1MB")).fit(ROWS)) == digest(whole)


def test_no_search_is_made_even_if_one_is_asked_for():
    assert Classifier(like=Classifier().fit(ROWS), interactions=True).fit(ROWS).info()["crosses"] == []


def test_the_labels_and_weights_may_be_elsewhere(whole):
    rows = [{**row, "label": "ignored", "outcome": row["label"], "share": 0.5} for row in ROWS]
    assert digest(Classifier(like=whole, label="outcome", weight="share").fit(rows * 2)) == digest(whole)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"category": "plan"}, "leave out the flags"),
        ({"features": "words"}, "leave out the flags"),
        ({"date": "plan"}, "leave out the flags"),
        ({"date": "plan:dmy"}, "does not read 'plan' as dates"),
        ({"buckets": 100}, "leave out the flags"),
        ({"multilabel": True}, "one label a row"),
        ({"ignore": "plan"}, "reads column 'plan' as evidence"),
        ({"label": "plan"}, "reads column 'plan' as evidence"),
        ({"weight": "seats"}, "reads column 'seats' as evidence"),
        ({"refine": True}, "refin"),
        ({"rule": "ova"}, "'ova'"),
        ({"like": 3}, "not 3"),
        ({"like": Classifier()}, "not trained"),
        ({"like": "absent.tally"}, "cannot read the model"),
    ],
)
def test_what_contradicts_the_model_is_refused(whole, options, cause):
    with pytest.raises(TallyError, match=cause):
        Classifier(**{"like": whole, **options}).fit(ROWS)


def test_a_part_must_have_the_models_columns(whole):
    with pytest.raises(TallyError, match="seats"):
        Classifier(like=whole).fit(pa.Table.from_pylist(ROWS).drop_columns("seats"))


def make_bookings(form, last_day=28):
    days = [date(2024, 1 + at % 12, 1 + at % last_day) for at in range(60)]
    return [
        {"at": day.strftime(form), "seats": at % 7, "label": day.weekday() > 4} for at, day in enumerate(days)
    ]


def test_a_part_learns_the_order_that_its_own_dates_settle(caplog):
    iso = Classifier().fit(make_bookings("%Y-%m-%d"))
    part = Classifier(like=iso).fit(make_bookings("%d/%m/%Y"))
    assert digest(part) == digest(iso)
    assert "month first" not in caplog.text
    assert "weekday of at = Wednesday" in str(iso.merge(part).explain({"at": "03/04/2024", "seats": 1}))


@pytest.mark.parametrize("first_form", ["%Y-%m-%d", "%d/%m/%Y"])
def test_the_order_may_be_given_beside_like(first_form):
    first = Classifier().fit(make_bookings(first_form))
    part = Classifier(like=first, date="at:mdy").fit(make_bookings("%m/%d/%Y", 12))
    assert digest(part) == digest(Classifier(like=first).fit(make_bookings("%Y-%m-%d", 12)))


def test_a_part_in_the_other_order_is_told_the_flag():
    with pytest.raises(TallyError, match="--date 'at:mdy'"):
        Classifier(like=Classifier().fit(make_bookings("%d/%m/%Y"))).fit(make_bookings("%m/%d/%Y"))


def test_a_part_learns_how_its_numbers_are_written():
    def fit(prices, **options):
        return Classifier(**options).fit({"price": prices}, ["a", "b", "a", "b"])

    plain = fit([1100, 1200, 1150.5, 2.5])
    part = fit(["1.100", "1.200", "1.150,5", "2,5"], like=plain)
    assert digest(part) == digest(plain)
    assert "price = 1200" in str(part.explain({"price": "1.200"}))
