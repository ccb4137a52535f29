import datetime
import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from naive import read_csv

from tallybayes import Classifier, TallyError, load

CLASSIC_RULES = ["multinomial", "ova", "complement", "bernoulli"]
TEXTS = [f"{start} {end}" for start in ("refund card", "app crashes") for end in "abcdefgh"] + ["refund card"]
LABELS = ["billing"] * 8 + ["bug"] * 9  # The last is wrong.


@pytest.fixture(scope="module")
def tickets(examples):
    return pd.read_csv(examples / "tickets.csv").rename(columns={"queue": "label"})


def write_csv(path, **columns):
    pd.DataFrame({"text": TEXTS, "label": LABELS, **columns}).to_csv(path, index=False)


@pytest.mark.parametrize("rule", ["auto", *CLASSIC_RULES])
def test_the_wrong_label_comes_first_with_the_words_that_give_it_away(rule):
    first = Classifier(rule=rule).audit(TEXTS, LABELS).to_pylist()[0]
    assert list(first) == ["text", "label", "row", "predicted", "probability", "words"]
    assert (first["text"], first["label"], first["row"]) == ("refund card", "bug", 17)
    assert first["predicted"] == "billing"
    assert set(first["words"].split(", ")) == {"refund", "card"}


@pytest.mark.parametrize("rule", CLASSIC_RULES)
def test_each_row_is_judged_and_ranked_as_by_a_model_that_forgot_it(rule, tickets):
    rows = tickets.iloc[:60]
    model = Classifier(rule=rule, prior="uniform").fit(rows)
    found, own = model.audit(rows).to_pylist(), []
    for row in found:
        one = rows.iloc[[row["row"] - 1]]
        shares = dict(zip(model.classes_, model.forget(one).predict_proba(one)[0], strict=True))
        model.learn(one)
        assert row["predicted"] == max(shares, key=shares.get)
        assert row["probability"] == pytest.approx(max(shares.values()), abs=1e-4)
        own.append(shares[row["label"]])
    assert sorted(row["row"] for row in found) == list(range(1, 61))
    assert (np.diff(own) > -1e-5).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multilabel": True},
        {"rule": "ova", "features": "words,pairs,subwords"},
        {"rule": "complement", "features": "pairs,subwords"},
        {"rule": "bernoulli", "features": "words,pairs", "multilabel": True},
    ],
)
def test_rows_never_learned_get_the_answers_of_predict_and_the_reasons_of_explain(options, tickets, caplog):
    rows = tickets[["body", "plan", "seats", "label"]]
    model, later = Classifier(**options).fit(rows.iloc[:300]), rows.iloc[300:]
    found = model.audit(later).sort_by("row").to_pylist()
    assert "scores them as they are" in caplog.text
    for row, answer, (_, cells) in zip(
        found, model.answers(later).to_pylist(), later.iterrows(), strict=True
    ):
        assert row["predicted"] == answer["predicted"]
        assert row["probability"] == pytest.approx(answer["probability"], abs=1e-4)
        if options.get("multilabel"):
            if row["predicted"] != [row["label"]]:
                continue
            why = model.explain(cells, label=row["label"])
        else:
            why = model.explain(cells, None if row["predicted"] == row["label"] else row["label"])
        margins = Counter()
        for part in why.features:  # A pair is shared between its words, and a number's parts are joined.
            column, *tokens = part.feature.split()
            names = [f"body: {token}" for token in tokens if token not in ("<start>", "<end>")]
            names = names if column == "body:" else [column]
            for name in names:
                margins[name] += part.contribution / len(names)
        named = [
            word if word.startswith("body") else word.split()[0] for word in row["words"].split(", ") if word
        ]
        strongest = [margin for margin in sorted(margins.values(), reverse=True)[:5] if margin > 0]
        assert [margins[name] for name in named] == pytest.approx(strongest, abs=1e-3)


def test_a_model_audits_its_own_rows_as_an_untrained_one_does(tickets, caplog):
    assert Classifier().fit(tickets).audit(tickets) == Classifier().audit(tickets)
    assert "as they are" not in caplog.text


def test_new_rows_among_learned_ones_are_told_apart(tickets, caplog):
    model = Classifier().fit(tickets.iloc[:340])
    mixed = model.audit(tickets).sort_by("row")["probability"].to_pylist()
    assert "has not learned 20 of these rows" in caplog.text
    apart = [
        model.audit(part).sort_by("row")["probability"] for part in (tickets.iloc[:340], tickets.iloc[340:])
    ]
    assert mixed == pytest.approx([*apart[0].to_pylist(), *apart[1].to_pylist()])


@pytest.fixture
def outweighed():
    """Refining leaves the blend no share here: the class is whether a thing is big for its kind."""
    chance = np.random.default_rng(0)
    excess, kind = chance.normal(size=1800), chance.integers(0, 4, 1800)
    return pd.DataFrame({"size": excess + kind, "kind": [f"k{k}" for k in kind], "label": excess > 0})


def test_a_refined_model_audits_its_own_rows_as_an_unrefined_one_does(outweighed, caplog):
    found = Classifier(refine=True).fit(outweighed).audit(outweighed)
    assert "counts alone" in caplog.text
    assert found == Classifier().audit(outweighed)


def test_a_refined_model_judges_new_rows_by_its_counts(outweighed):
    model, later = Classifier(refine=True).fit(outweighed.iloc[:1500]), outweighed.iloc[1500:]
    found = model.audit(later).to_pandas()
    assert (found["predicted"] == found["label"]).mean() > 0.65
    assert model.info()["refined"]


def test_a_shrunk_model_cannot_audit(command, examples):
    command("train", examples / "tickets.csv", "--label", "queue", "--rule", "ova", "-o", "m.tally")
    command("shrink", "m.tally", "-o", "small.tally", "--size", "20kB")
    with pytest.raises(TallyError, match="cannot audit: a shrunk model has no counts"):
        load("small.tally").audit(examples / "tickets.csv")


def test_a_label_that_the_model_lacks_is_the_most_doubtful():
    found = Classifier().fit(TEXTS, LABELS).audit(["app crashes", "refund"], ["billing", "sales"])
    assert found["label"].to_pylist() == ["sales", "billing"]


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_with_several_labels_a_missing_one_and_a_spurious_one_come_first(rule):
    topics = {"a": "apple pear", "b": "boat sail", "c": "cat dog"}
    labels = [list(names) for names in ("a", "b", "c", "ab", "bc", "")] * 12
    texts = [" ".join([*map(topics.get, names), f"n{at}"]) for at, names in enumerate(labels)]
    labels[3], labels[6] = ["a"], ["a", "c"]
    found = Classifier(rule=rule).audit(texts, labels).to_pylist()
    top = {row["row"]: row for row in found[:2]}
    assert (sorted(top[4]["predicted"]), top[7]["predicted"]) == (["a", "b"], ["a"])
    assert set(top[4]["words"].split(", ")[:2]) == {"boat", "sail"}
    assert all(sorted(row["predicted"]) == row["label"] for row in found[2:])


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_a_table_names_the_values_responsible(rule):
    sizes = [1 + at / 10 for at in range(20)] + [9 + at / 10 for at in range(20)]
    rows = {"colour": ["red"] * 20 + ["blue"] * 20, "size": sizes}
    first = Classifier(rule=rule).audit(rows, [0] * 5 + [1] + [0] * 14 + [1] * 20).to_pylist()[0]
    assert (first["row"], first["predicted"]) == (6, 0)
    assert set(first["words"].split(", ")) == {"colour = red", "size = 1.5"}


def test_fields_stay_untouched_across_files_and_unlabelled_rows_come_last(command, tmp_path):
    write_csv(tmp_path / "a.csv", note=[f' 00{at}, "x"\n' for at in range(17)])
    (tmp_path / "b.csv").write_text("Label,text,extra\n,app crashes,=1\nbug,crashes app,2\n")
    printed = command("audit", "a.csv", "b.csv", "--text", "text")
    found = read_csv(printed.out)
    assert [row["row"] for row in (found[0], found[-1])] == ["17", "18"]
    assert (found[-1]["predicted"], found[-1]["extra"], found[-1]["note"]) == ("bug", "=1", "")
    found.sort(key=lambda row: int(row["row"]))
    original = read_csv((tmp_path / "a.csv").read_text())
    assert [{name: row[name] for name in original[0]} for row in found[:17]] == original
    assert "1 of 18 rows" in printed.err


def test_json_lines_keep_their_text(command, tmp_path):
    nested = ', "n":{"a":1.50}'
    lines = [
        f'{{"id":1234567890123456789{at}, "text":"{text}","label":"{label}"{nested * (at % 2)}}}'
        for at, (text, label) in enumerate(zip(TEXTS * 15, LABELS * 15, strict=True))
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    found = command("audit", "a.jsonl", "--text", "text").out.splitlines()
    assert len(found) == len(lines)
    assert all(line.startswith(lines[json.loads(line)["row"] - 1][:-1]) for line in found)


def test_parquet_keeps_its_types(command, tmp_path):
    days = [datetime.date(2020, 1, 1 + at) for at in range(17)]
    table = pa.table({"text": TEXTS, "label": pa.array(LABELS).dictionary_encode(), "day": days})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=5)
    command("audit", "a.parquet", "--text", "text", "-o", "out.parquet")
    found = pyarrow.parquet.read_table(tmp_path / "out.parquet").sort_by("row").select(table.column_names)
    assert (found.schema, found.to_pylist()) == (table.schema, table.to_pylist())


@pytest.mark.parametrize("kind", ["txt", "jsonl"])
def test_a_label_given_with_the_path_is_written(command, tmp_path, kind):
    for name, texts in (("billing", TEXTS[:8]), ("bug", TEXTS[8:])):
        lines = texts if kind == "txt" else [json.dumps({"text": text}) for text in texts]
        (tmp_path / f"{name}.{kind}").write_text("\n".join(lines))
    command("audit", f"billing=billing.{kind}", f"bug=bug.{kind}", "-o", "out.jsonl")
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["text"], first["label"], first["predicted"]) == ("refund card", "bug", "billing")


def test_a_pipe_gives_what_a_file_gives(command, tmp_path):
    write_csv(tmp_path / "a.csv")
    data = (tmp_path / "a.csv").read_text()
    piped = subprocess.run(
        [sys.executable, "-m", "tallybayes", "audit", "-"], input=data, capture_output=True, text=True
    )
    assert piped.stdout == command("audit", "a.csv").out


def test_a_taken_name_needs_a_prefix_and_the_input_is_never_replaced(command, tmp_path):
    write_csv(tmp_path / "a.csv", words=["x"] * 17)
    assert "--prefix" in command("audit", "a.csv", "-o", "out.csv", status=2).err
    assert not (tmp_path / "out.csv").exists()
    assert "also an input" in command("audit", "a.csv", "-o", "a.csv", "--prefix", "new_", status=2).err
    [first, *_] = read_csv(command("audit", "a.csv", "--prefix", "new_").out)
    assert (first["words"], first["new_row"]) == ("x", "17")
    with pytest.raises(TallyError, match="already has a column 'words'"):
        Classifier().audit(tmp_path / "a.csv")


@pytest.mark.parametrize("rule", ["auto", "ova"])
@pytest.mark.parametrize("labels", [[True], [1, 1], ["a", "b"]])
def test_one_or_two_rows_can_be_audited(rule, labels):
    found = Classifier(rule=rule).audit(["hi", ""][: len(labels)], labels)
    assert sorted(found["label"].to_pylist()) == labels
    assert set(found["predicted"].to_pylist()) <= set(labels)


def test_changed_labels_of_banking77_rise_to_the_top(real_data):
    rows = pyarrow.parquet.read_table(real_data / "banking77" / "train.parquet")
    labels, chance = np.unique(rows["label"], return_inverse=True)[1], np.random.default_rng(0)
    changed = chance.choice(len(labels), round(0.03 * len(labels)), replace=False)
    labels[changed] = (labels[changed] + chance.integers(1, 77, len(changed))) % 77
    top = Classifier().audit(rows["text"], labels)["row"].to_numpy()[: len(changed)]
    assert np.isin(changed + 1, top).mean() >= 0.88
