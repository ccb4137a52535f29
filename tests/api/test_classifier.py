import copy
import datetime as dt
import json
import pickle
import subprocess
import sys

import naive
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.public import digest

from tallybayes import Classifier, TallyError, load

TABLE = {
    "body": ["the app keeps crashing", None, "refund my café card", "it crashes on start", "pay by card now"],
    "plan": ["gold", "free", None, "gold", "free"],
    "paid": [True, False, True, True, False],
    "day": [dt.date(2024, 1, day) for day in (10, 10, 11, 11, 10)],
    "seats": [3, None, 12, 7, 3],
    "share": [0.1234567890123, 1e-12, -2.5, None, 1e9],
    "label": ["bug", "bug", "billing", "bug", "billing"],
}
RECORDS = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]


def parquet_file(folder):
    pq.write_table(pa.table(TABLE), folder / "t.parquet", row_group_size=2)
    return folder / "t.parquet"


def jsonl_file(folder):
    (folder / "t.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in RECORDS))
    return folder / "t.jsonl"


def xlsx_file(folder):
    book = openpyxl.Workbook()
    for row in [list(TABLE), *zip(*TABLE.values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


FORMS = {
    "columns": lambda _: TABLE,
    "records": lambda _: RECORDS,
    "sparse records": lambda _: [{k: v for k, v in row.items() if v is not None} for row in RECORDS],
    "pandas": lambda _: pd.DataFrame(TABLE, index=[9, 7, 5, 3, 1]),
    "pandas, nullable": lambda _: pd.DataFrame(TABLE).convert_dtypes(),
    "pandas, Arrow": lambda _: pa.table(TABLE).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, typed": lambda _: pd.DataFrame(TABLE).astype(
        {"plan": "category", "label": "category", "day": "M8[ns]"}
    ),
    "polars": lambda _: pl.DataFrame(TABLE),
    "polars, typed": lambda _: pl.DataFrame(TABLE).cast(
        {"plan": pl.Categorical, "label": pl.Enum(["bug", "unused", "billing"]), "day": pl.Datetime}
    ),
    "Arrow, sliced and chunked": lambda _: pa.concat_tables([pa.table(TABLE)[:2], pa.table(TABLE)[2:]]),
    "Arrow, a batch": lambda _: pa.RecordBatch.from_pylist(RECORDS * 2)[5:],
    "NumPy, with fields": lambda _: pd.DataFrame(TABLE).to_records(index=False),
    "Parquet": parquet_file,
    "JSON Lines": jsonl_file,
    "xlsx": xlsx_file,
}


@pytest.fixture(scope="module")
def tickets(examples):
    frame = pd.read_csv(examples / "tickets.csv")
    return frame.drop(columns="queue"), frame["queue"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_is_read_as_its_csv(tmp_path, form):
    path, table = naive.write_csv(tmp_path / "t.csv", TABLE), FORMS[form](tmp_path)
    expected = Classifier(rule="multinomial").fit(path)
    assert digest(Classifier(rule="multinomial").fit(table)) == digest(expected)
    np.testing.assert_array_equal(expected.predict_proba(table), expected.predict_proba(path))


@pytest.mark.parametrize("form", [tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_every_form_of_a_column_is_read_as_a_list(form):
    texts, labels = ["aa bb", "cc é", "aa"], ["A", "B", "A"]
    assert digest(Classifier().fit(form(texts), form(labels))) == digest(Classifier().fit(texts, labels))


def test_an_array_is_a_table_whose_columns_are_numbered():
    X, y = np.array([[0, 1.5], [2, 3], [4, np.nan], [6, 0]]), [0, 0, 1, 1]
    model = Classifier().fit(X, y)
    for same in (X.tolist(), X.astype(object), np.asfortranarray(X), {"x0": X[:, 0], "x1": X[:, 1]}):
        assert digest(Classifier().fit(same, y)) == digest(model)
    with pytest.raises(TallyError, match="trained on 2 columns, but X has 3"):
        model.predict(np.zeros((1, 3)))


def test_a_duration_is_its_seconds_in_any_unit():
    spans, y = [dt.timedelta(seconds=1.5), dt.timedelta(hours=1), None], list("ABA")
    expected = digest(Classifier().fit({"wait": [1.5, 3600, None]}, y))
    for column in (
        spans,
        pd.Series(spans, dtype="m8[ns]"),
        pl.Series(spans),
        pa.array(spans, pa.duration("ms")),
    ):
        assert digest(Classifier().fit({"wait": column}, y)) == expected


def test_the_column_that_y_came_from_is_not_evidence_unless_it_is_named():
    frame = pd.DataFrame(TABLE).rename(columns={"label": "queue"})
    assert "queue" not in Classifier().fit(frame, frame["queue"]).info()["columns"]
    assert Classifier(text="body").fit(frame, frame["body"].isna()).info()["columns"].keys() == {"body"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Classifier().predict(["aa"]), "not trained"),
        (lambda: Classifier().fit(["aa", "bb"], ["A"]), "2 rows, but 1 values"),
        (lambda: Classifier().fit(["aa", "bb"]), "need their labels"),
        (lambda: Classifier().fit([], []), "no rows"),
        (lambda: Classifier().fit(TABLE).predict("some text"), "put it in a list"),
        (lambda: Classifier().fit(TABLE).predict({"body": ["aa"]}), "no column 'day'"),
        (lambda: Classifier().fit(TABLE).learn(TABLE, [1] * 5), "not of the same type"),
        (lambda: Classifier(weight="seats").fit(TABLE), "row 1: the weight is missing"),
        (lambda: Classifier(weight="seats").fit(TABLE, sample_weight=[1] * 5), "leave out sample_weight"),
        (lambda: Classifier().fit(["aa"], ["A"], [1e-9]), "below the step"),
        (lambda: Classifier(rule="bernoulli", features="subwords").fit(TABLE), "bernoulli counts rows"),
        (lambda: Classifier(prior={"bug": 1}).fit(TABLE), "lacks 'billing'"),
        (lambda: Classifier(threads=0).fit(TABLE), "threads must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(TallyError, match=message):
        call()


def test_the_answers_agree_with_each_other(tickets):
    X, y = tickets
    model = Classifier().fit(X[:200], y[:200])
    probabilities, answers = model.predict_proba(X), model.answers(X).to_pydict()
    assert (
        answers["predicted"] == model.predict(X).tolist() == model.classes_[probabilities.argmax(1)].tolist()
    )
    assert answers["probability"] == probabilities.max(1).tolist()
    assert (model.decision_function(X).argmax(1) == probabilities.argmax(1)).all()
    assert model.score(X, y) == pytest.approx((model.predict(X) == y).mean())
    assert model.predict_proba([]).shape == (0, len(model.classes_))


def test_a_tie_goes_to_the_last_class():
    assert Classifier(rule="multinomial").fit(["aa", "bb"], [1, 0]).predict(["aa bb", ""]).tolist() == [1, 1]


def test_a_bare_text_goes_to_the_column_with_most_words(tickets):
    model, text = Classifier().fit(*tickets), "where is my parcel"
    np.testing.assert_array_equal(model.predict_proba([text]), model.predict_proba([{"body": text}]))


def test_cross_validation_and_pipelines_score_as_a_loop_does(tickets):
    X, y = tickets
    model, folds = Classifier(rule="ova"), StratifiedKFold(3)
    expected = [
        (clone(model).fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test]) == y.iloc[test]).mean()
        for train, test in folds.split(X, y)
    ]
    pipeline = make_pipeline(
        FunctionTransformer(lambda frame: frame.assign(body=frame.body.str.upper())), model
    )
    for estimator in (model, pipeline):
        assert cross_val_score(estimator, X, y, cv=3, error_score="raise") == pytest.approx(expected)
    assert cross_val_predict(model, X, y, cv=3, method="predict_proba").sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "f1_macro"])
def test_a_grid_search_finds_the_better_setting(tickets, scoring):
    X, y = tickets
    search = GridSearchCV(Classifier(rule="multinomial"), {"alpha": [1e4, 1]}, cv=2, scoring=scoring)
    assert search.fit(X["body"].tolist(), y).best_params_ == {"alpha": 1}


def test_copies_answer_alike_and_change_apart(tickets, tmp_path):
    X, y = tickets
    model = Classifier(precision=0.8).fit(X, y)
    model.save(tmp_path / "m.tally")
    expected = model.answers(X)
    for other in (pickle.loads(pickle.dumps(model)), copy.copy(model), load(tmp_path / "m.tally")):
        assert other.answers(X) == clone(other).fit(X, y).answers(X) == expected
        other.forget(X[:100], y[:100])
    assert model.answers(X) == expected


def test_using_a_model_imports_no_scikit_learn_pandas_or_scipy(tmp_path):
    naive.write_csv(tmp_path / "t.csv", TABLE)
    parquet_file(tmp_path), jsonl_file(tmp_path), xlsx_file(tmp_path)
    script = """
import sys, tallybayes, tallybayes.cli
tallybayes.Classifier().fit("t.csv").save("m.tally")
model = tallybayes.load("m.tally")
model.predict(["crash"]), model.answers([{"seats": 3}])
for name in ("t.csv", "t.parquet", "t.jsonl", "t.xlsx"):
    assert tallybayes.cli.run(["predict", "m.tally", name, "-o", "out.csv"]) == 0
print(sorted({"sklearn", "pandas", "scipy"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
