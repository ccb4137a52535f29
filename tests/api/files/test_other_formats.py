"""Files whose name hides their format, formats that are not read, and sheets that are too large."""

import pickle
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tallybayes import Classifier, TallyError
from tallybayes._util import limits

FRAME = pd.DataFrame({"text": ["good day", "win cash"], "label": ["ham", "spam"]})
YAML = "- text: good day\n  label: ham\n- text: win cash\n  label: spam\n"
LIBSVM = "+1 1:0.5 3:1\n-1 2:2e-1 # a note\n"


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(data, **options):
    """The bytes of the model that this data gives."""
    Classifier(rule="multinomial", **options).fit(data).save("model.tally", force=True)
    return Path("model.tally").read_bytes()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "good day __label__ham\nwin cash __label__spam\n"),
        ("a", "good __label__ham day\nwin __label__spam cash\n"),
        ("a.train", "no label here\ngood day __label__ham\n__label__spam win cash\n"),
        ("a.tsv", "__label__ham\tgood day\n__label__spam\twin cash\n"),
        ("a.tsv", "good day\t__label__ham\r\nwin cash\t__label__spam\r\n"),
        ("a.csv", "__label__ham good day\n__label__spam win cash\n"),
    ],
)
def test_fasttext_labels_are_found_anywhere_under_any_name(name, text):
    Path(name).write_bytes(text.encode())
    model = Classifier().fit(name)
    assert list(model.classes_) == ["ham", "spam"]
    assert (
        model.predict_proba(["good cash day"]) == Classifier().fit(FRAME).predict_proba(["good cash day"])
    ).all()


@pytest.mark.parametrize("name", ["a.tsv", "a"])
def test_a_table_whose_labels_have_the_fasttext_prefix_stays_a_table(name):
    FRAME.assign(label="__label__" + FRAME.label).to_csv(name, sep="\t", index=False)
    assert list(Classifier().fit(name).classes_) == ["__label__ham", "__label__spam"]


@pytest.mark.parametrize(
    ("name", "format", "write"),
    [
        ("a.yml", "YAML", lambda path: path.write_text(YAML)),
        ("a", "YAML", lambda path: path.write_text("---\n" + YAML)),
        ("a9a", "libsvm", lambda path: path.write_text(LIBSVM)),
        ("a.csv", "libsvm", lambda path: path.write_text(LIBSVM)),
        ("a", "XML", lambda path: FRAME.to_xml(path, index=False, parser="etree")),
        ("a.csv", "Feather", FRAME.to_feather),
        ("a", "ORC", FRAME.to_orc),
        ("a", "Stata", lambda path: FRAME.to_stata(path, version=118)),
        ("a", "pickle", lambda path: path.write_bytes(pickle.dumps(FRAME))),
    ],
)
def test_a_format_that_is_not_read_is_named_with_code_that_converts_it(name, format, write):
    write(Path(name))
    with pytest.raises(TallyError, match=f"{format}.* not supported") as caught:
        train(name)
    exec(str(caught.value).rpartition("in Python: ")[2], {})
    assert len(Classifier().fit("data.csv").classes_) == 2


@pytest.mark.parametrize(
    ("name", "start", "format"),
    [
        ("a.7z", b"7z\xbc\xaf\x27\x1c\0\4", "7z"),
        ("a.zip", b"Rar!\x1a\x07\1\0", "RAR"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.docx", b"PK\3\4", "word processor"),
        ("folder/a/1.pdf", b"%PDF-1.4\n", "PDF"),
    ],
)
def test_a_binary_format_is_never_learned_as_text(name, start, format):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(start + b"more")
    with pytest.raises(TallyError, match=f"{format} format, which is not supported"):
        train([f"a={name.partition('/')[0]}"])


def test_any_text_can_still_be_read_as_lines(command):
    Path("a.yaml").write_text(YAML)
    command("train", "a=a.yaml", "b=a.yaml", "--format", "lines", "-o", "m.tally")


@pytest.mark.parametrize("roles", ["\tclass", "meta\tclass", "\t"])
def test_oranges_rows_of_types_and_roles_are_no_data(roles, caplog):
    Path("a.tab").write_text(f"text\tlabel\nstring\tdiscrete\n{roles}\ngood day\tham\nwin cash\tspam\n")
    FRAME.to_csv("a.csv", index=False)
    assert train("a.tab") == train("a.csv")
    assert "Orange" in caplog.text


def make_workbook():
    book = openpyxl.Workbook()
    for row in [list(FRAME), *FRAME.to_numpy().tolist()]:
        book.active.append(row)
    return book


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_loaded():
    book = make_workbook()
    book.active["XFD2000"] = "stray"
    book.save("a.xlsx")
    with pytest.raises(TallyError, match=r"A1:XFD2000.*limit of 20,000,000 cells"):
        train("a.xlsx")
    book.active["XFD2000"] = None
    book.active["XFD2000"].number_format = "0.0"  # Formatting alone takes no memory.
    book.save("a.xlsx")
    train("a.xlsx")


def test_a_workbook_that_expands_past_the_limit_is_refused(monkeypatch):
    make_workbook().save("a.xlsx")
    monkeypatch.setattr(limits, "SHEET_BYTES", Path("a.xlsx").stat().st_size)
    with pytest.raises(TallyError, match=r"expands past the limit.*as CSV"):
        train("a.xlsx")


@pytest.mark.parametrize(("name", "text"), [("a.br", "demat\n"), ("a", "5 10:30\n"), ("a", "ORC\nObject\n")])
def test_a_text_that_only_resembles_another_format_is_read(name, text):
    Path(name).write_text(text)
    assert len(Classifier().fit(FRAME).predict(Path(name))) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "From \nSubject: one\n\nhi\n\nFrom \nSubject: two\n\nyou\n",
        '{\n  "examples": [\n    {"text": "hi"},\n    {"text": "you"}\n  ]\n}\n',
        '{"examples": [\n{"text": "hi"},\n{"text": "you"}]}',
    ],
    ids=["thunderbird", "indented", "wrapped"],
)
def test_mail_and_json_are_recognised_without_an_extension(text):
    Path("export").write_text(text)
    assert len(Classifier().fit(["a=export", "b=export"]).predict(Path("export"))) == 2


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("a.html", "<p>good day</p>\n<p>win cash</p>\n", "HTML"),
        ("a.txt", '<?xml version="1.0"?>\n<a>win cash</a>\n', "XML"),
        ("a.md", "---\ntitle: win cash\n---\n", "YAML"),
    ],
)
def test_markup_is_read_as_lines_with_a_notice_where_no_labels_are_needed(caplog, name, text, format):
    Path(name).write_text(text)
    assert len(Classifier(rule="multinomial").fit(FRAME).predict(Path(name))) == text.count("\n")
    assert f"looks like {format}, which is not supported" in caplog.text


def test_a_record_format_is_refused_even_where_no_labels_are_needed():
    Path("a.yaml").write_text(YAML)
    with pytest.raises(TallyError, match="YAML format, which is not supported"):
        train(["a=a.yaml", "b=a.yaml"])
