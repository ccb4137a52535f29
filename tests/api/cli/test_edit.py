from pathlib import Path

import naive
import pytest
from support.public import digest

from tallybayes import Classifier, load

T = {"text": ["xx xx yy", "xx", "yy zz"], "label": ["A", "A", "B"]}


def digest_of(path):
    return digest(load(path))


@pytest.fixture
def desk(command, examples):
    """Trains `m.tally` on the tickets, and gives their path."""
    command("train", examples / "tickets.csv", "--label", "queue", "-o", "m.tally")
    return examples / "tickets.csv"


def test_learning_and_merging_count_as_training_does_and_forgetting_undoes_them(command, desk, examples):
    more, before = examples / "security.csv", Path("m.tally").read_bytes()
    command("train", desk, more, "--label", "queue", "-o", "both.tally")
    command("train", more, "--label", "queue", "-o", "more.tally")
    command("merge", "more.tally", "m.tally", "-o", "merged.tally")
    printed = command("learn", "m.tally", more, "-o", "learned.tally")
    assert "390 rows, 6 classes" in printed.out and "tuning is due" in printed.err
    assert digest_of("learned.tally") == digest_of("both.tally")
    assert Path("merged.tally").read_bytes() == Path("learned.tally").read_bytes()
    command("forget", "learned.tally", more)
    assert Path("learned.tally").read_bytes() == Path("m.tally").read_bytes() == before


def test_learning_and_then_tuning_is_training(command, desk, examples):
    more = examples / "security.csv"
    command("train", desk, more, "--label", "queue", "--precision", 0.8, "-o", "both.tally")
    command("learn", "m.tally", more)
    assert command("tune", "m.tally", more, desk, "--precision", 0.8).err == ""
    assert Path("m.tally").read_bytes() == Path("both.tally").read_bytes()


def test_tuning_on_rows_that_were_not_learned_needs_holdout(command, desk, examples):
    later, before = examples / "later.csv", digest_of("m.tally")
    assert "--holdout" in command("tune", "m.tally", later, status=2).err
    assert "60 rows held out" in command("tune", "m.tally", later, "--holdout").out
    assert digest_of("m.tally") == before
    assert "seems to have learned" in command("tune", "m.tally", desk, "--holdout").err


def test_a_bad_row_anywhere_means_that_no_row_is_learned(command, desk):
    before = Path("m.tally").read_bytes()
    Path("bad.csv").write_text("subject,body,plan,seats,queue\na,b,team,1,bug\na,b,team,many,bug\n")
    assert "bad.csv, row 2, column 'seats'" in command("learn", "m.tally", desk, "bad.csv", status=2).err
    assert Path("m.tally").read_bytes() == before


def test_later_files_may_name_their_label_and_weight_differently(command):
    command("train", naive.write_csv("t.csv", {**T, "w": [1, 1, 3]}), "--weight", "w", "-o", "m.tally")
    before = digest_of("m.tally")
    other = naive.write_csv("u.csv", {"text": ["qq"], "tag": ["B"], "times": [2]})
    command("learn", "m.tally", other, "--label", "tag", "--weight", "times")
    assert "weighs 1" in command("forget", "m.tally", f"B={other}", f"B={other}").err
    assert digest_of("m.tally") == before


@pytest.mark.parametrize(
    ("labels", "pairs", "expected"),
    [
        (["A", "A", "B"], ["A=B", "B=A"], ["B", "B", "A"]),
        (["a=b", "a", "c"], ["a=b=d=e"], ["d=e", "a", "c"]),
        ([1, 2, 3], ["1=-7", "2=3"], [-7, 3, 3]),
        ([0, 0, 1], ["0=ham", "1=spam"], ["ham", "ham", "spam"]),
        ([True, True, False], ["true=yes", "False=no"], ["yes", "yes", "no"]),
        ([True, True, False], ["true=1", "false=0"], ["1", "1", "0"]),
    ],
)
def test_relabel_reads_labels_by_their_spelling(command, labels, pairs, expected):
    Classifier().fit(T["text"], labels).save("m.tally")
    command("relabel", "m.tally", *pairs)
    assert digest_of("m.tally") == digest(Classifier().fit(T["text"], expected))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [(["A"], "OLD=NEW"), (["A=C", "A=D"], "twice"), (["C=A"], "no class"), (["A="], "cannot")],
)
def test_a_bad_rename_is_refused(command, pairs, message):
    Classifier().fit(T).save("m.tally")
    assert message in command("relabel", "m.tally", *pairs, status=2).err


def test_a_change_keeps_the_files_permissions_and_links(command):
    Classifier().fit(T).save("m.tally")
    Path("m.tally").chmod(0o600)
    Path("link.tally").symlink_to("m.tally")
    command("relabel", "link.tally", "A=C")
    assert Path("link.tally").is_symlink() and Path("m.tally").stat().st_mode & 0o777 == 0o600
    assert load("m.tally").classes_.tolist() == ["B", "C"]
