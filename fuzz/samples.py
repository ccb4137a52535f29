"""A small file of each format and shape that is read, for `data_files.py` to start from."""

import io
import json
import tarfile
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

SHEET = "sheet1.xml"
"""A sample of this name is put into a workbook before it is read."""

_OFFICE = "http://schemas.openxmlformats.org"
_ROWS = [{"text": "good day", "label": "a"}, {"text": "bad luck", "label": "b"}]
_CSV = b'text,label\n"good, ""day""",a\n"bad\nluck",b\n'
_ARFF = b"""% A comment
@relation 'r'
@attribute text string
@attribute n numeric
@attribute d date "yyyy-MM-dd"
@attribute label {a,'b c'}
@data
'good \\'day',1.5,2024-03-05,a
"bad",?,?,'b c'
{0 hi, 1 2, 3 a}"""
_MAIL = b"""From: =?utf-8?Q?Ren=C3=A9?= <r@example.com>
Subject: =?iso-8859-1?B?aOk=?= there
Date: Tue, 5 Mar 2024 14:30:00 +0100
Content-Type: multipart/mixed; boundary="b"

--b
Content-Type: text/html; charset*=utf-8''gb2312
Content-Transfer-Encoding: quoted-printable

<html><meta charset="x-sjis"><style>a{}</style><p>good&nbsp;d=C3=A9y&#233;<![if x]><!-- c --></p>
--b
Content-Type: message/rfc822

Subject: inner
Content-Type: text/plain; format=flowed
Content-Transfer-Encoding: base64

YmFkIGx1Y2s=
--b--
"""
_SHEET = f"""<worksheet xmlns="{_OFFICE}/spreadsheetml/2006/main"><dimension ref="A1:C3"/><sheetData>
<row r="1"><c r="A1" t="str"><v>text</v></c><c r="B1" t="str"><v>label</v></c><c r="C1"><v>7</v></c></row>
<row r="2"><c r="A2" t="inlineStr"><is><t>good</t></is></c><c r="B2" t="b"><v>1</v></c></row>
<row r="3"><c r="A3" t="e"><v>#N/A</v></c><c r="B3"><v>2.5</v></c><c r="C3" t="d"><v>2024-03-05</v></c></row>
</sheetData></worksheet>""".encode()


def make_workbook(sheet: bytes) -> bytes:
    links = f"{_OFFICE}/officeDocument/2006/relationships"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{links}"><sheets><sheet name="s" sheetId="1" r:id="a"/></sheets></workbook>',
        )
        for name, kind, target in (
            ("_rels/.rels", "officeDocument", "xl/workbook.xml"),
            ("xl/_rels/workbook.xml.rels", "worksheet", f"worksheets/{SHEET}"),
        ):
            link = f'<Relationship Id="a" Type="{links}/{kind}" Target="{target}"/>'
            book.writestr(name, f"<Relationships>{link}</Relationships>")
        book.writestr(f"xl/worksheets/{SHEET}", sheet)
    return file.getvalue()


def _make_parquet() -> bytes:
    columns = {
        "text": ["good day", None],
        "label": ["a", "b"],
        "v": [[1.0, 2.0], None],
        "meta": [{"n": Decimal("1.5")}, None],
        "at": [datetime(2024, 3, 5, tzinfo=UTC), None],
        "on": [date(2024, 3, 5), None],
    }
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="none", store_schema=False, write_statistics=False)
    return file.getvalue()


def _make_archives() -> tuple[bytes, bytes]:
    """Return a zip and a tar, whose own headers are then mutated."""
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("top/a/1.txt", "top/b/é.txt"):
            archive.writestr(zipfile.ZipInfo(name), "good day")
    member = tarfile.TarInfo("é.csv")
    member.size = len(_CSV)
    return zipped.getvalue(), member.tobuf() + _CSV.ljust(1536, b"\0")


def _dump(*values: object, indent: int | None = None) -> bytes:
    return "".join(json.dumps(value, indent=indent) + "\n" for value in values).encode()


_ZIP, _TAR = _make_archives()
_TASK = {"data": {"text": "hi"}, "annotations": [{"result": [{"value": {"choices": ["a"]}}]}]}
_TABLE = {"schema": {"fields": [{"name": "index"}], "primaryKey": ["index"]}, "data": _ROWS}

SAMPLES = [
    ("d.csv", "", _CSV),
    (
        "d.csv",
        "",
        b"\xef\xbb\xbfsep=;\r\nA title\r\n;text;n;label\r\n0;good;1,5;a\r\n;text;n;label\r\n1;bad\r\n",
    ),
    ("d.csv", "--columns label,,text", b"a,1,good day\nb,2,bad luck\n"),
    ("d.csv", "--label a,b --weight w", b"text,a,b,w\ngood,1,no,2\nbad,NA,x,0.5\n"),
    ("d.csv", "--group g --time t", b"text,label,g,t\ngood,a,1,2024-03-05\nbad,b,2,2024-03-06 9:05\n"),
    ("d.csv", "", b'text,label\ngood,"[\'a\', \'b\']"\nbad,[]\nday,"c(""a"")"\n'),
    ("d.tab", "", b'text\tn\tlabel\nstring\tc\td\nmeta\t\tclass\n"good\t1\ta\nbad"\t2\tb\n'),
    ("d.txt", "", b"__label__a good day\nbad __label__b __label__a\n"),
    ("d.txt", "", b"1 3:0.5 7:1\n---\n<a>\n"),
    ("d.arff", "", _ARFF),
    ("d.arff", "--weight instance_weight", _ARFF + b",{2.5}\n"),
    ("d.jsonl", "", _dump(*_ROWS, {"text": 1.5, "label": "a", "v": [1, 2], "m": {"k": None}})),
    ("d.jsonl", "--label cats", _dump({"text": "hi", "cats": {"a": 1.0, "b": False}})),
    ("d.json", "", _dump(_ROWS)),
    ("d.json", "", _dump(*_ROWS, indent=1)),
    ("d.json", "", _dump({"v": 1, "all": {"train": _ROWS, "test": []}})),
    ("d.json", "", _dump({"text": ["hi", "bye"], "label": [["a"], []]})),
    ("d.json", "", _dump({"text": {"0": "hi", "1": "bye"}, "label": {"0": 1, "1": 2}})),
    ("d.json", "", _dump(dict(enumerate(_ROWS)))),
    ("d.json", "", _dump({"columns": ["text", "label"], "index": [0], "data": [["hi", "a"]]})),
    ("d.json", "", _dump(_TABLE)),
    ("d.json", "--columns label,text", _dump([["a", "hi"], ["b", "bye"]])),
    ("d.json", "--text data.text --label annotations.result.value.choices", _dump([_TASK])),
    ("d.json", "", _dump([_TASK], [["hi", {"cats": {"a": 1}}]])),
    ("d.json", "", _dump({"data": [{"paragraphs": [{"context": "c", "qas": [{"question": "q"}]}]}]})),
    ("d.eml", "", _MAIL),
    ("d.emlx", "", b"%d\n%s<?xml?>" % (len(_MAIL), _MAIL)),
    ("d.mbox", "", b"From r Tue Mar  5 14:30:00 2024\n" + _MAIL + b"\nFrom x\nSubject: s\n\n>From here\n"),
    ("d.parquet", "", _make_parquet()),
    (SHEET, "", _SHEET),
    ("d.zip", "", _ZIP),
    ("d.tar", "", _TAR),
    ("top/a/1.txt", "", b"good\n==>top/b/2.txt\nbad\n==>top/README\nhi\n==>top/b/cur/1\nSubject: s\n\nhi"),
    (
        "k=%2F/part-0.csv",
        "--label k",
        b"text\ngood\n==>k=b/part-1.json\n" + _dump(_ROWS[0]) + b"\n==>_SUCCESS\n",
    ),
]
"""Each is a name, the flags that `train` needs, and the contents."""
