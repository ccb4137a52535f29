"""A mailbox with no extension is read as its messages, inside a folder too."""

import shutil
from pathlib import Path

import pytest

from tallybayes import Classifier


def write_mailbox(path, count, envelope="From - Mon Jan  1 10:00:00 2024"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    messages = (f"{envelope}\nFrom: a@example.org\nSubject: note {n}\n\nbody {n}\n\n" for n in range(count))
    Path(path).write_text("".join(messages))


def count_rows(path):
    return Classifier(rule="multinomial").fit(path).info()["classes"]


@pytest.mark.parametrize("envelope", ["From ", "From a@example.org Mon Jan  1 10:00:00 2024"])
@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_mailboxes_in_label_folders(command, envelope, packing):
    write_mailbox("mail/ham/Inbox", 3, envelope)
    write_mailbox("mail/ham/Sent", 1, envelope)
    write_mailbox("mail/spam/Junk", 2, envelope)
    write_mailbox("mail/spam/Trash", 0)
    for name in ("ham/Inbox.msf", "ham/Sent.msf", "spam/Trash.msf", "ham/popstate.dat"):
        Path("mail", name).write_text("// an index\n")
    path = shutil.make_archive("packed", packing, "mail") if packing else "mail"
    assert count_rows(path) == {"ham": 4, "spam": 2}


def test_a_text_that_starts_with_from_stays_one_row(command):
    for name in ("a/1", "b/1"):
        Path("texts", name).parent.mkdir(parents=True)
        Path("texts", name).write_text("From here to there\nFrom there to here\n")
    assert count_rows("texts") == {"a": 1, "b": 1}
