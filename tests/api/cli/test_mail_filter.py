"""`predict --output-format eml` and `--exit-status`, as a delivery agent uses them."""

import email
import email.policy
import subprocess
import sys
from pathlib import Path

import pytest

from tallybayes import Classifier

SPAM = b"Subject: free prize\nFrom: a@example.com\n\nClick now.\nX-Tallybayes: in the body\n"
HAM = b"Subject: meeting notes\n\nThe notes.\n"


def train(labels=("spam", "ham")):
    rows = {"subject": ["free prize", "meeting notes"] * 3, "body": ["click now", "the notes"] * 3}
    Classifier(text=["subject", "body"]).fit(rows, list(labels) * 3).save("m.tally")


def pass_through(command, message, *flags, status=0):
    Path("in.eml").write_bytes(message)
    command("predict", "m.tally", "in.eml", "-o", "out.eml", *flags, status=status)
    return Path("out.eml").read_bytes()


def list_headers(message):
    return email.message_from_bytes(message, policy=email.policy.default).get_all("X-Tallybayes")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", SPAM),
        (b"", SPAM.replace(b"\n", b"\r\n")),
        (b"From a@example.com Mon Jan  5 09:00:00 2026\n", SPAM + b">From me\n\xff\xfe\0 no line end"),
        (b"", b"Subject: free prize"),
        (b" ; sure=false\n", SPAM),
    ],
)
def test_a_message_passes_through_byte_for_byte(command, before, after):
    train()
    written = pass_through(command, before + after)
    header = written.removeprefix(before).removesuffix(after)
    assert written == before + header + after
    assert header.startswith(b"X-Tallybayes: ") and header.count(b"\n") == 1
    assert header.endswith(b"\r\n") == (b"\r\n" in after)


@pytest.mark.parametrize(
    "forged", [b"X-Tallybayes: ham\n", b"x-tallybayes : ham;\n\tsure=true\n more\n", b"X-TALLYBAYES:a\n" * 2]
)
def test_forged_headers_are_replaced(command, forged):
    train()
    expected = pass_through(command, SPAM)
    assert list_headers(expected)[0].startswith("spam; probability=0.9")
    assert pass_through(command, SPAM.replace(b"From:", forged + b"From:")) == expected
    assert pass_through(command, expected) == expected


@pytest.mark.parametrize(
    "label", ["späm", "spam\nBcc: b@example.com", "spam; sure=false", "long " * 300 + "x"]
)
def test_a_label_stays_text_in_its_header(command, label):
    train([label, "ham"])
    written = pass_through(command, SPAM, "--score", "ham", "--reasons", "1")
    assert written.isascii() and max(map(len, written.splitlines())) < 998
    assert b"sure=false" not in written
    assert email.message_from_bytes(written).keys() == ["X-Tallybayes", "Subject", "From"]
    assert list_headers(written)[0].startswith(label.partition("\n")[0])


@pytest.mark.parametrize(("message", "status"), [(SPAM, 0), (HAM, 1), (b"Subject: zzz\n\nqqq\n", 3)])
def test_the_exit_status_tells_the_label(command, message, status):
    train()
    assert pass_through(command, message, "--exit-status", "spam", status=status).endswith(message)


def test_every_failure_exits_with_2(command, monkeypatch):
    train()
    Path("in.eml").write_bytes(SPAM)
    Path("two.mbox").write_bytes(b"".join(b"From a Mon Jan  5 09:00:00 2026\n%b\n" % m for m in (SPAM, HAM)))
    Path("none.csv").write_text("subject,body\n")
    for model, data, label in (
        ("absent.tally", "in.eml", "spam"),
        ("m.tally", "in.eml", "junk"),
        ("m.tally", "two.mbox", "spam"),
        ("m.tally", "none.csv", "spam"),
    ):
        assert not command("predict", model, data, "--exit-status", label, "-o", "out.csv", status=2).out
    assert "one message" in command("predict", "m.tally", "two.mbox", "--output-format", "eml", status=2).err
    monkeypatch.setattr(email, "message_from_bytes", lambda data: 1 / 0)
    command("predict", "m.tally", "in.eml", "--exit-status", "spam", status=2)


def test_the_filter_works_in_a_pipe(command):
    train()
    flags = "--format", "eml", "--output-format", "eml", "--exit-status", "spam"
    done = subprocess.run(
        [sys.executable, "-m", "tallybayes", "predict", "m.tally", *flags], input=HAM, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (1, pass_through(command, HAM), b"")
