import gzip
from pathlib import Path

import naive
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.public import digest

from tallybayes import Classifier, load

TEXTS = ["card was charged twice", "app crashes on start", "charged when the app crashes"]


def saved(path="m.tally"):
    return Path(path).read_bytes()


def test_it_prints_what_it_decided(command, examples):
    out = command("train", examples / "tickets.csv", "--label", "queue", "-o", "m.tally").out
    assert out.startswith("360 rows, 5 classes\n")
    assert "Read as text: body, subject\nRead as category: plan\nRead as number: seats\n" in out
    assert "Estimated accuracy" in out


@pytest.mark.parametrize(
    ("contents", "flags", "message"),
    [
        (b"", [], "is empty"),
        (b"text,label\n", [], "no rows"),
        (b"text,queue\naa,A\n", [], "no column 'label'"),
        (b"text,label\naa,A\nbb,B,C\n", [], "row 2"),
        (b"text,label\naa,A\ncaf\xe9,B\n", [], "--encoding"),
        (b"x,label\n1,A\ntwo,B\n", ["--number", "x"], "row 2, column 'x'"),
        (b"text,label\naa,A\n", ["--prior", "B=1"], "prior names 'B'"),
        (b"text,label\naa,A\n", ["--rule", "best"], "--rule"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_model_whole(command, contents, flags, message):
    Classifier().fit(TEXTS, list("ABA")).save("m.tally")
    before = saved()
    Path("t.csv").write_bytes(contents)
    printed = command("train", "t.csv", *flags, "-o", "m.tally", status=2)
    assert message in printed.err and not printed.out
    assert saved() == before


@pytest.mark.parametrize(
    ("output", "message"),
    [("t.csv", "also an input"), (".", "a folder"), ("no/m", "no folder"), ("-", "a name")],
)
def test_an_impossible_output_is_refused(command, output, message):
    data = naive.write_csv("t.csv", {"text": TEXTS, "label": list("ABA")})
    assert message in command("train", data, "-o", output, status=2).err
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_every_source_of_several_labels_gives_one_tally(command):
    lists = [["billing"], ["bug"], ["bug", "billing"]]
    table = pa.table({"text": TEXTS, "label": lists})
    pq.write_table(table, "t.parquet")
    table.to_pandas().to_json("t.jsonl", orient="records", lines=True)
    naive.write_csv("t.csv", {"text": TEXTS, "label": ["billing", "bug;bug", "bug; billing;"]})
    lines = (" ".join([*map("__label__".__add__, own), text]) for text, own in zip(TEXTS, lists, strict=True))
    Path("t.txt").write_text("\n".join(lines))
    for source in (["t.parquet"], ["t.jsonl"], ["t.txt"], ["t.csv", "--label-separator", ";"]):
        assert "3 rows, 2 labels" in command("train", *source, "-o", "m.tally").out
        assert digest(load("m.tally")) == digest(Classifier().fit(TEXTS, lists))


def test_every_source_of_one_label_gives_one_tally(command):
    for at, (text, label) in enumerate(zip(TEXTS, "ABA", strict=True)):
        Path("tree", label).mkdir(parents=True, exist_ok=True)
        Path("tree", label, f"{at}.txt").write_text(text)
    Path("t.txt").write_text(f"__label__A {TEXTS[0]}\n__label__B {TEXTS[1]}\n{TEXTS[2]} __label__A\n")
    Path("a.txt.gz").write_bytes(gzip.compress("\n".join(TEXTS[::2]).encode()))
    Path("b.txt").write_text(TEXTS[1])
    for source in (["t.txt"], ["tree"], ["A=a.txt.gz", "B=b.txt"]):
        command("train", *source, "-o", "m.tally")
        assert digest(load("m.tally")) == digest(Classifier().fit(TEXTS, list("ABA")))


def test_a_second_label_in_a_model_of_one_is_refused(command):
    Classifier().fit(TEXTS, list("ABA")).save("m.tally")
    Path("t.txt").write_text("__label__A aa\n__label__A __label__B bb\n")
    assert "row 2 has several labels" in command("learn", "m.tally", "t.txt", status=2).err


def test_real_mail_is_read_whole(command, real_data):
    sources = [f"{label}={real_data}/spam_email/test/{label}.mbox.gz" for label in ("ham", "spam")]
    out = command("train", *sources, "--rule", "multinomial", "-o", "m.tally").out
    assert out.startswith("500 rows, 2 classes") and "Read as text: body, sender, subject\n" in out
