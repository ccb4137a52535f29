import gzip
import mailbox
import time
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.errors import TallyError

from ..reading import read


def message(subject="Café 猫", body="hello", **options):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë <zoe@example.org>", subject
    mail.set_content(body, **options)
    return mail


def row(subject="Café 猫", body="hello"):
    return {"subject": subject, "sender": "Zoë <zoe@example.org>", "body": body}


@given(st.text("ab é猫=_\n", max_size=200), st.sampled_from(["8bit", "base64", "quoted-printable"]))
def test_what_the_email_module_writes_is_read_back(file, body, transfer):
    assert read(file("a.eml", message(body=body, cte=transfer).as_bytes())) == [row(body=body.strip())]


def test_a_long_subject_is_unfolded(file):
    subject = "Réclamation 投诉 " * 12 + "end"
    assert read(file("a.eml", message(subject).as_bytes())) == [row(subject)]


@pytest.mark.parametrize("charset", ["koi8-r", "iso-2022-jp", "utf-16"])
def test_the_charset_of_the_body_applies_to_the_body_alone(file, charset):
    mail = message(body="").as_bytes().split(b"Content-Type")[0]
    mail += f"Content-Type: text/plain; charset={charset}\n\n".encode() + "привет".encode(charset)
    assert read(file("a.eml", mail)) == [row(body="привет")]


@pytest.mark.parametrize("charset", ["us-ascii", "utf-8", "no-such-charset", "base64", '""', "a\0b"])
def test_a_wrong_charset_does_not_stop_a_message(file, charset):
    mail = f"Subject: é\nContent-Type: text/plain; charset={charset}\n\ncafé ".encode() + b"\xff ok"
    assert read(file("a.eml", mail)) == [{"subject": "é", "sender": "", "body": "café \ufffd ok"}]


def test_plain_text_is_preferred_to_html_and_attachments(file):
    mail = message()
    mail.add_alternative("<p>page</p>", subtype="html")
    mail.add_attachment("notes", filename="notes.txt")
    mail.add_attachment(b"\x89PNG", maintype="image", subtype="png")
    assert read(file("a.eml", mail.as_bytes())) == [row()]


def test_html_is_read_as_the_text_that_it_shows(file):
    page = "<style>p {}</style><![if x]><p>V<!-- -->i<b>p</b> &amp; you</p><script>x</script>call AT&T"
    assert read(file("a.eml", message(body=page, subtype="html").as_bytes()))[0]["body"] == (
        "Vip & you\ncall AT&T"
    )


@pytest.mark.parametrize("piece", ["<a ", "<!--", "</", "&#" + "9" * 5000], ids=lambda piece: piece[:4])
def test_broken_html_is_read_quickly(file, piece):
    mail = "Content-Type: text/html\n\n<p>hello</p>" + piece * (90_000 // len(piece))
    start = time.process_time()
    assert "hello" in read(file("a.eml", mail))[0]["body"]
    assert time.process_time() - start < 3


def test_a_multipart_with_a_wrong_boundary_keeps_its_words(file):
    mail = "Content-Type: multipart/mixed; boundary=a\n\n--b\n\nhello\n--b--\n"
    assert "hello" in read(file("a.eml", mail))[0]["body"]


@pytest.mark.parametrize("name", ["a.mbox", "a.mbox.gz", "Inbox"])
def test_what_the_mailbox_module_writes_is_read_back(tmp_path, small_blocks, name):
    bodies = [f"Number {number}\n\nFrom me to you\n" + "word " * 12 + "end" for number in range(120)]
    box = mailbox.mbox(tmp_path / "box")
    for body in bodies:
        box.add(message("Hi", body))
    box.close()
    data = (tmp_path / "box").read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert read(tmp_path / name) == [row("Hi", body) for body in bodies]


def test_a_maildir_is_read_without_its_unfinished_messages(tmp_path):
    box = mailbox.Maildir(tmp_path / "box")
    assert read(tmp_path / "box") == []
    box.add(message())
    box.add(message())
    (tmp_path / "box" / "tmp" / "half").write_text("Subj")
    (tmp_path / "box" / "dovecot.index").write_bytes(b"\xff")
    assert read(tmp_path / "box") == [row(), row()]


def test_a_file_that_is_not_an_mbox_is_refused(file):
    assert read(file("a.mbox", "")) == []
    with pytest.raises(TallyError, match="--format eml"):
        read(file("a.mbox", message().as_bytes()))


def test_every_real_message_is_read(real_data, file):
    total = 0
    for path in sorted(real_data.glob("spam_email/*/*.mbox.gz")):
        rows = read(path)
        box = mailbox.mbox(file("real.mbox", gzip.decompress(path.read_bytes())))
        assert len(rows) == len(box)
        box.close()
        assert sum(not row["body"] for row in rows) < 0.03 * len(rows)
        total += len(rows)
    assert total == 2500
