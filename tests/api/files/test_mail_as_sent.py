"""Mail as real programs write it, read through `predict`."""

import base64
import json
import mailbox
from pathlib import Path

import pytest

from tallybayes import Classifier


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "mail.tally"
    Classifier(rule="multinomial", text=["body"]).fit([{"body": "a"}, {"body": "b"}], ["x", "y"]).save(path)
    return path


@pytest.fixture
def read(command, model):
    """Read some bytes as a file of mail. Give its rows and the notices."""

    def run(data, name="a.eml", *options):
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
        printed = command("predict", model, name, "--output-format", "jsonl", *options)
        return [json.loads(line) for line in printed.out.splitlines()], printed.err

    return run


def part(kind, text, *headers):
    return "\n".join([f"Content-Type: {kind}", *headers, "", text])


def multipart(kind, *parts):
    mark = f"b{sum(map(len, parts))}"
    return part(
        f"multipart/{kind}; boundary={mark}", "".join(f"--{mark}\n{p}\n" for p in parts) + f"--{mark}--"
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "envelope",
    [
        "From ",
        "From - Mon Jan 05 09:00:00 2026",
        "From 12@xxx Mon Jan 05 09:00:00 +0000 2026",
        "From Ana Lee",
    ],
)
def test_an_mbox_has_the_messages_that_the_mailbox_module_counts(read, envelope, newline):
    text = "".join(f"{envelope}\nSubject: {n}\n\n>From me\n\n" for n in range(3))
    rows, notices = read(text.replace("\n", newline), "a.mbox")
    box = mailbox.mbox("a.mbox")
    assert [(row["subject"], row["body"]) for row in rows] == [(mail["subject"], "From me") for mail in box]
    box.close()
    assert (len(rows), notices) == (3, "")


def test_a_message_with_no_headers_is_a_message(read):
    rows, _ = read("From a Mon Jan  5 09:00:00 2026\n\nhello\n\n" * 2, "a.mbox")
    assert [row["body"] for row in rows] == ["hello", "hello"]


def test_a_sentence_that_starts_with_from_is_text_with_a_notice(read):
    [row], notices = read("From \nSubject: a\n\nHi\n\nFrom now on we meet\non Mondays\n", "a.mbox")
    assert row["body"].endswith("From now on we meet\non Mondays")
    assert '1 line starting with "From " as text' in notices


def test_messages_that_thunderbird_has_deleted_are_noticed(read):
    rows, notices = read(
        "From \nX-Mozilla-Status: 0009\n\na\n\nFrom \nX-Mozilla-Status: 0001\n\nb\n", "a.mbox"
    )
    assert len(rows) == 2
    assert "1 message that Thunderbird has marked as deleted" in notices


def test_an_mbox_named_as_one_message_is_noticed(read):
    text = "From \nSubject: a\n\nhi\n\n" * 2
    assert "give --format mbox" in read(text)[1]
    assert len(read(text, "a.eml", "--format", "mbox")[0]) == 2


def test_apple_mail_is_read_without_its_length_and_its_notes(read):
    [row], _ = read("15        \nSubject: a\n\nhi\n<?xml?><plist/>", "a.emlx", "--format", "eml")
    assert (row["subject"], row["body"]) == ("a", "hi")


def test_a_file_of_outlook_is_refused(command, model):
    Path("a.msg").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    assert "Outlook" in command("predict", model, "a.msg", "--format", "eml", status=2).err


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดี"),
        ("x-sjis", "cp932", "日本①"),
        ("gb2312", "gb18030", "朱镕基😀"),
        ("ISO-8859-1", "cp1252", "“5 €”"),
        ("us-ascii", "utf-8", "café"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("iso-8859-9", "cp1254", "ğ€"),
        ("iso-2022-kr", "iso2022_kr", "안녕"),
        ("utf-7", "utf-7", "é猫"),
        ("cp850", "cp850", "Grüße"),
    ],
)
def test_charsets_are_decoded_as_browsers_do(read, label, codec, text):
    data = text.encode(codec)
    subject = f"Subject: =?{label}?B?{base64.b64encode(data).decode()}?=\n"
    [row], notices = read(f"{subject}Content-Type: text/plain; charset={label}\n\n".encode() + data)
    assert (row["subject"], row["body"], notices) == (text, text, "")


@pytest.mark.parametrize(
    "data",
    [
        b"Content-Type: text/html\n\n<meta charset='koi8-r'>\xc4\xc1",
        b"Content-Type: text/html charset=koi8-r\n\n<p>\xc4\xc1",
        b"Content-Type: text/plain; charset=koi8-r (Russian)\n\n\xc4\xc1",
    ],
)
def test_a_charset_is_found_wherever_it_is_declared(read, data):
    assert read(data)[0][0]["body"] == "да"


@pytest.mark.parametrize(
    "data",
    [
        b"Subject: a\n\ncaf\xe9",
        b"Content-Type: text/plain; charset=us-ascii\n\ncaf\xe9",
        b"Subject: caf\xe9\nContent-Type: text/plain; charset=latin1\n\nhi",
    ],
)
def test_bytes_that_fit_no_declared_charset_are_noticed_and_never_guessed(read, data):
    assert "are read as �" in read(data)[1]


@pytest.mark.parametrize(
    "subject",
    [b"=?iso-8859-1*de?Q?Gr=FC=DFe?=", b"=?UTF-8*de-AT?q?Gr=C3?=\n =?utf-8?q?=BC=C3=9Fe?=", "Grüße".encode()],
)
def test_a_subject_is_decoded(read, subject):
    [row], _ = read(b"Subject: " + subject + b"\nContent-Type: text/plain; charset=latin1\n\nhi")
    assert row["subject"] == "Grüße"


@pytest.mark.parametrize(
    ("encoding", "data", "text"),
    [
        *((name, "R3LDvMOfZQ==", "Grüße") for name in ["base64 ", '"BASE64";', "\n base64", "base64 (x)"]),
        ("Quoted-Printable\t", "Gr=C3=BC= \n=C3=9Fe", "Grüße"),
        ("base64", "aGkh\n-- \nThe list", "hi!\n-- \nThe list"),
        ("8-bit", "a=C3", "a=C3"),
    ],
)
def test_a_sloppy_transfer_encoding_is_undone(read, encoding, data, text):
    assert read(part("text/plain", data, f"Content-Transfer-Encoding: {encoding}"))[0][0]["body"] == text


PLAIN, HTML, FOOTER = (
    part("text/plain", "plain"),
    part("text/html", "<p>page</p>"),
    part("text/plain", "list"),
)
INNER = "Subject: inner\n\nforwarded"
ATTACHED = part("message/rfc822", INNER)
ENCODED = part(
    "message/rfc822", base64.b64encode(INNER.encode()).decode(), "Content-Transfer-Encoding: base64"
)
BODIES = {
    "footer": (multipart("mixed", HTML, FOOTER), "page\nlist"),
    "alternative and footer": (
        multipart("mixed", multipart("alternative", PLAIN, HTML), FOOTER),
        "plain\nlist",
    ),
    "attached message": (multipart("mixed", HTML, ATTACHED), "page"),
    "only an attached message": (multipart("mixed", part("text/plain", " "), ATTACHED), "forwarded"),
    "encoded message": (multipart("mixed", ENCODED), "forwarded"),
    "inline message": (
        multipart("mixed", HTML, part("message/rfc822", INNER, "Content-Disposition: inline")),
        "page\nforwarded",
    ),
    "digest": (multipart("mixed", PLAIN, multipart("digest", "\n" + INNER)), "plain\nforwarded"),
    "blank alternative": (multipart("alternative", part("text/plain", ""), HTML), "page"),
    "invitation": (multipart("alternative", HTML, part("text/calendar", "BEGIN:VCALENDAR")), "page"),
    "card": (multipart("mixed", HTML, part("text/x-vcard", "BEGIN:VCARD")), "page"),
    "related": (multipart("related", HTML, part("text/css", "p {}")), "page"),
    "related root": (
        multipart('related; start="<r>"', FOOTER, part("text/html", "page", "Content-ID: <r>")),
        "page",
    ),
    "signed": (multipart("signed", HTML, part("application/pgp-signature", "xyz")), "page"),
    "flowed": (part("text/plain; format=flowed", "one \ntwo\n From\n-- \nme"), "one two\nFrom\n-- \nme"),
    "flowed words": (
        part("text/plain; format=Flowed; DelSp=Yes", "> lo \n> ng \n日 \n本  \nx"),
        "> long\n日本 x",
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_body_is_the_text_that_a_mail_reader_shows(read, name):
    message, text = BODIES[name]
    assert read(message)[0][0]["body"] == text
