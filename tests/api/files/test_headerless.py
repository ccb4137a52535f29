"""Tables with no header: `--columns` names their columns, and a row of data is never a header in silence."""

import gzip
import json
import re
import struct
from pathlib import Path

import pytest

from tallybayes import Classifier, TallyError, load

TEXTS = ["see you at the station", "win a free prize, now", "are you coming home", "free cash for you today"]
ROWS = [("spam" if n % 2 else "ham", f"{TEXTS[n % 4]} {n}") for n in range(12)]
TSV = "".join(f"{label}\t{text}\n" for label, text in ROWS)
CSV = "".join(f'{label},"{text}"\n' for label, text in ROWS)
FAST = ("--rule=multinomial", "-o", "m.tally")


def digest(model="m.tally"):
    return (load(model) if isinstance(model, str) else model).info()["tally_digest"]


def expected(rows=ROWS):
    return digest(
        Classifier(rule="multinomial").fit([text for _, text in rows], [label for label, _ in rows])
    )


def version(path):
    return struct.unpack_from("<I", Path(path).read_bytes(), 8)[0]


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trained(command):
    Path("t.tsv").write_text(TSV)
    command("train", "t.tsv", "--columns", "label,text", *FAST)
    return command


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", TSV),
        ("t.csv", TSV),
        ("t.csv", CSV),
        ("messages", TSV),
        ("t.data", "\n" + CSV + "\n"),
        ("t.txt", "".join(f"{label};{text}\r\n" for label, text in ROWS)),
        ("t.csv", CSV.replace("\n", ",,,\n")),
        ("t.csv", "label,text\n" + CSV),
        ("t.tsv", "text\tlabel\n" + "".join(f"{text}\t{label}\n" for label, text in ROWS)),
        ("t.tsv.gz", TSV),
        ("t.json", json.dumps(ROWS)),
        ("t.jsonl", "".join(json.dumps(row) + "\n" for row in ROWS)),
        ("arrays", json.dumps([["label", "text"], *ROWS])),
    ],
    ids=range(13),
)
def test_columns_reads_every_row(command, name, content):
    Path(name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    assert not command("train", name, "--columns", "label,text", *FAST).err
    assert digest() == expected()
    assert digest(Classifier(rule="multinomial", columns=["label", "text"]).fit(name)) == expected()


def test_a_sheet_with_no_header(command):
    book = pytest.importorskip("xlsxwriter").Workbook("t.xlsx")
    sheet = book.add_worksheet()
    for at, row in enumerate(ROWS):
        sheet.write_row(at, 0, row)
    book.close()
    assert "--columns label,text" in command("train", "t.xlsx", *FAST, status=2).err
    command("train", "t.xlsx", "--columns", "label,text", *FAST)
    assert digest() == expected()
    assert "12" in command("test", "m.tally", "t.xlsx").out


def test_stray_quotes_do_not_swallow_rows(command):
    rows = [("ham", '"How are you today'), *ROWS, ("ham", '"Fine" she said'), ("spam", 'call now"')]
    Path("messages").write_text("".join(f"{label}\t{text}\n" for label, text in rows))
    command("train", "messages", "--columns", "label,text", *FAST)
    assert digest() == expected(rows)


HEADERLESS = {
    "t.tsv": (TSV, "label,text", "ham"),
    "messages": (TSV, "label,text", "ham"),
    "news.csv": (
        "".join(f'"{n % 3 + 1}","Stocks fall again on day {n}","{ROWS[n][1]}"\n' for n in range(12)),
        "label,title,text",
        "1",
    ),
    "tweets.csv": (
        "".join(
            f'"0","14678{n}","Mon Apr 06 22:19:{n}","NO_QUERY","u{n}","{ROWS[n][1]}"\n' for n in range(12)
        ),
        "label,,,,,text",
        "0",
    ),
    "flowers.data": ("".join(f"5.{n},3.{n},kind-{n // 6}\n" for n in range(12)), "a,b,label", "kind-0"),
    "people.data": (
        "".join(f"{30 + n}, Private, {n}7, Sales, <={n % 2}0K\n" for n in range(12)),
        "age,work,n,job,label",
        "<=00K",
    ),
}


@pytest.mark.parametrize("name", HEADERLESS)
def test_the_message_names_the_way_out(command, name):
    content, columns, cell = HEADERLESS[name]
    Path(name).write_text(content)
    assert "--columns" in command("train", name, *FAST, status=2).err.splitlines()[-1]
    assert "--columns" in command("train", name, "--label", cell, *FAST, status=2).err
    command("train", name, "--columns", columns, *FAST)
    assert load("m.tally").info()["rows"] == 12


def test_a_doubtful_header_is_noticed(command):
    Path("t.tsv").write_text("ham\tOk\n" + TSV)
    assert "looks like data" in command("train", "t.tsv", "--label", "ham", *FAST).err
    Path("a.csv").write_text("".join(f"{text}\n" for _, text in ROWS[::2]))
    assert "looks like data" in command("train", "x=a.csv", "y=a.csv", *FAST).err
    command("train", "x=a.csv", "y=a.csv", "--columns", "text", *FAST)
    assert load("m.tally").info()["rows"] == 12


@pytest.mark.parametrize("header", ["spam,text", "kind,v2", "0,1", "label,What would you like to tell us?"])
def test_real_headers_pass_quietly(command, header):
    Path("t.csv").write_text(f"{header}\n{CSV}")
    assert not command("train", "t.csv", "--label", header.split(",")[0], *FAST).err


@pytest.mark.parametrize("header", ["10,20,40,kind", "0,1,2,3", "2021,2022,x,kind", "400.5,401,401.5,402"])
def test_numbers_may_be_names(command, header):
    Path("t.csv").write_text(f"{header}\n" + "".join(f"{n}.5,{n},{n},{n % 2}\n" for n in range(9)))
    assert "header" not in command("train", "t.csv", "--label", header.split(",")[-1], *FAST).err
    assert "header" not in command("predict", "m.tally", "t.csv").err


def test_a_cell_that_is_a_usual_name_is_still_data(command):
    Path("t.csv").write_text(CSV.replace("ham", "text"))
    assert "--columns" in command("train", "t.csv", "--label", "text", *FAST, status=2).err


def test_a_header_under_columns_is_noticed(command):
    Path("t.csv").write_text("v1,v2\n" + CSV)
    assert "looks like a header" in command("train", "t.csv", "--columns", "label,text", *FAST).err


@pytest.mark.parametrize("columns", ["label,text,more", "text", "a,a"])
def test_names_that_do_not_fit_are_refused(command, columns):
    Path("t.tsv").write_text(TSV)
    assert "--columns" in command("train", "x=t.tsv", "--columns", columns, *FAST, status=2).err


def test_columns_win_over_fasttext(command):
    Path("t.tsv").write_text("".join(f"__label__{label}\t{text}\n" for label, text in ROWS))
    command("train", "t.tsv", "--columns", "label,text", *FAST)
    assert load("m.tally").classes_.tolist() == ["__label__ham", "__label__spam"]


@pytest.mark.parametrize(
    "arguments",
    [
        "test m.tally t.tsv",
        "predict m.tally t.tsv",
        "explain m.tally --data t.tsv",
        "learn m.tally t.tsv",
        "tune m.tally t.tsv",
        "forget m.tally t.tsv",
        "train t.tsv --like m.tally -o n.tally",
        "shrink m.tally -o n.tally --size 1MB --data t.tsv",
        "export m.tally --to js -o m.mjs --verify t.tsv",
    ],
)
def test_the_model_remembers_them(trained, arguments):
    assert "with --columns label,text" in trained(*arguments.split()).err


@pytest.mark.parametrize(
    "arguments",
    [
        "audit t.tsv",
        "compare t.tsv",
        "shrink m.tally -o n.tally --size 1MB --data t.tsv",
        "export m.tally --to js -o m.mjs --verify t.tsv",
    ],
)
def test_other_commands_take_them(trained, arguments):
    trained(*arguments.split(), "--columns", "label,text")


def test_remembered_columns_leave_other_files_alone(trained):
    Path("headed.csv").write_text("text,id\nfree cash,1\n")
    Path("lines.txt").write_text("well, free cash\nyes, see you\n")
    Path("wide.tsv").write_text(TSV.replace("\n", "\t1\n"))
    Path("text.tsv").write_text(TSV + "ham\ttext\n")
    assert re.match(
        r"text,id,predicted.*\nfree cash,1,spam", (found := trained("predict", "m.tally", "headed.csv")).out
    )
    assert not found.err
    Path("line.txt").write_text("win 1,000 now\n")
    assert not trained("predict", "m.tally", "line.txt").err
    assert "well, free cash" in trained("predict", "m.tally", "lines.txt").out
    assert "--columns" in trained("predict", "m.tally", "wide.tsv", status=2).err
    assert trained("predict", "m.tally", "wide.tsv", "--columns", "label,text,n").out.count("\n") == 13
    assert trained("predict", "m.tally", "text.tsv").out.count("\n") == 14


def test_python_remembers_them_too(trained):
    Path("lines.txt").write_text("free cash\nsee you\n")
    for model in (load("m.tally"), Classifier(columns="label,text").fit("t.tsv")):
        assert model.score("t.tsv") == 1
        assert model.predict("lines.txt").tolist() == ["spam", "ham"]
    assert Classifier(like="m.tally").fit("t.tsv").info()["rows"] == 12
    with pytest.raises(TallyError, match="columns="):
        Classifier().fit("t.tsv")


def test_they_need_version_2_and_do_not_block_a_merge(trained):
    Path("h.csv").write_text("label,text\n" + CSV)
    trained("train", "h.csv", "--rule=multinomial", "-o", "h.tally")
    assert (version("h.tally"), version("m.tally")) == (1, 2)
    trained("merge", "m.tally", "h.tally", "-o", "both.tally")
    assert digest("both.tally") == expected(ROWS * 2)


def test_cells_under_an_empty_header_are_noticed(command):
    Path("t.csv").write_text(
        ",label,text\n" + "".join(f"{n},{line}\n" for n, line in enumerate(CSV.splitlines()))
    )
    assert not command("train", "t.csv", *FAST).err
    Path("t.csv").write_text("label,text,\n" + CSV.replace("\n", ",urgent\n"))
    assert "column 3 has cells but no name" in command("train", "t.csv", *FAST).err


@pytest.mark.parametrize("again", ["size,label", '"size","label"', "\ufeffsize,label", "Size, Label"])
def test_predict_skips_a_repeated_header(command, again):
    rows = "".join(f"{n}.5,{label}\n" for n, (label, _) in enumerate(ROWS))
    Path("t.csv").write_text(f"size,label\n{rows}{again}\n{rows}")
    assert "repeat the header" in command("train", "t.csv", *FAST).err
    printed = command("predict", "m.tally", "t.csv")
    assert "repeat the header" in printed.err
    assert printed.out.count("\n") == 25


@pytest.mark.parametrize(
    ("names", "row"),
    [
        (["What went wrong for you?", "Which team should handle it?"], '"{text}",the team for all {label}'),
        (["2021", "2020", "spam"], "1.5,2.5,{label}"),
    ],
)
def test_a_header_of_questions_or_years_is_read(command, names, row):
    lines = [",".join(names), *(row.format(label=label, text=text) for label, text in ROWS)]
    Path("t.csv").write_text("\n".join(lines))
    command("train", "t.csv", "--label", names[-1], *FAST)
    assert load("m.tally").info()["rows"] == len(ROWS)
    with pytest.raises(TallyError, match="has no column 'label'"):
        Classifier().fit("t.csv")


def test_a_header_that_is_refused_as_data_can_be_confirmed():
    Path("t.csv").write_text("spam,What did it say?\n" + CSV)
    with pytest.raises(TallyError, match="give its own names to --columns"):
        Classifier(label="spam").fit("t.csv")
    model = Classifier(rule="multinomial", label="spam", columns="spam,What did it say?").fit("t.csv")
    assert model.learn("t.csv").info()["rows"] == 2 * len(ROWS)


def test_the_row_names_that_r_writes_are_named_as_the_cause():
    content = "label\ttext\n" + "".join(f"{n}\t{line}\n" for n, line in enumerate(TSV.splitlines()))
    Path("t.tsv").write_text(content)
    with pytest.raises(TallyError, match=r"as R writes them, put '\\t' before the header"):
        Classifier().fit("t.tsv")
    Path("t.tsv").write_text("\t" + content)
    assert digest(Classifier(rule="multinomial").fit("t.tsv")) == expected()


def test_a_name_above_dates_shows_that_a_row_of_questions_is_the_header(caplog):
    lines = "".join(f'2024-01-{n + 1:02},"{text}",{label}\n' for n, (label, text) in enumerate(ROWS))
    Path("t.csv").write_text("Timestamp,What went wrong for you?,Team\n" + lines)
    Classifier(rule="multinomial", label="Team").fit("t.csv")
    assert "looks like data" not in caplog.text
