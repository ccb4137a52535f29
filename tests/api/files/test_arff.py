"""ARFF, as Weka writes it."""

import json
from pathlib import Path

import pytest

from tallybayes.io import sizes

HEADER = r"""% It's a comment
@RELATION	'my data'

@attribute	'the note' STRING % another
@Attribute size integer [0,9]
@attribute grade{3, 1,2}
@attribute day date "yyyy-MM-dd HH:mm"
@attribute class {no,'yes, sir'}
@DATA
"""
DENSE = r"""'it\'s 5% {off}\n',1.5,1,'2024-01-10 09:00',no % why
  % between rows
"?" , ? , 3, ?, 'yes, sir'
?	0	2	?	no
"""
SPARSE = r"""{0 'it\'s 5% {off}\n', 1 1.5, 2 1, 3 '2024-01-10 09:00'}
{0 '?',1 ?,4 'yes, sir'} % why
{2 2}
"""
ROWS = [
    ["it's 5% {off}\n", 1.5, "1", "2024-01-10 09:00", "no"],
    ["?", None, "3", None, "yes, sir"],
    [None, 0, "2", None, "no"],
]


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.arff", DENSE), ("a.arff", SPARSE), ("a", DENSE.replace("\n", "\r\n")), ("a.csv", DENSE)],
)
def test_every_kind_of_value_is_read(command, monkeypatch, name, data):
    monkeypatch.setattr(sizes, "BLOCK_BYTES", 70 if name == "a.arff" else 2**10)
    Path(name).write_bytes((HEADER + data).encode())
    command("train", name, "--label", "class", "-o", "m.tally")
    lines = command("predict", "m.tally", name, "--output-format", "jsonl").out.splitlines()
    assert [list(json.loads(line).values())[:5] for line in lines] == ROWS


def test_nominal_numbers_are_categories_and_the_last_attribute_is_suggested(command):
    rows = [f"{n % 7},{n / 3},{'ab'[n % 2]}\n" for n in range(40)]
    top = "@relation r\n@attribute g {0,1,2,3,4,5,6}\n@attribute x real\n@attribute y {a,b}\n@data\n"
    Path("a.arff").write_text(top + "".join(rows))
    Path("a.csv").write_text("g,x,y\n" + "".join(rows))
    assert "--label y " in command("train", "a.arff", "-o", "a.tally", status=2).err
    command("train", "a.arff", "--label", "y", "-o", "a.tally")
    command("train", "a.csv", "--label", "y", "--category", "g", "--number", "x", "-o", "b.tally")
    assert Path("a.tally").read_bytes() == Path("b.tally").read_bytes()
    for output in ("out.csv", "out.parquet"):
        command("audit", "a.arff", "--label", "y", "-o", output)


def test_instance_weights_are_refused_until_they_are_asked_for(command):
    top = "@relation r\n@attribute text string\n@attribute label {a,b}\n@data\n"
    Path("a.arff").write_text(top + "good,a,{3}\n{0 bad,1 b}, {0.5}\nfine,a\n")
    Path("a.csv").write_text("text,label,instance_weight\ngood,a,3\nbad,b,0.5\nfine,a,1\n")
    assert "--weight instance_weight" in command("train", "a.arff", "-o", "m.tally", status=2).err
    for name in ("a.arff", "a.csv"):
        command("train", name, "--weight", "instance_weight", "-o", f"{name}.tally")
    assert Path("a.arff.tally").read_bytes() == Path("a.csv.tally").read_bytes()
    command("test", "a.arff.tally", "a.arff")
    command("predict", "a.arff.tally", "a.arff")


@pytest.mark.parametrize(
    ("declared", "data", "message"),
    [
        ("relational\n@attribute z real\n@end x", "@data", "'x' is relational"),
        ("real {2}", "@data", "attribute weight"),
        ("complex", "@data", "has the type 'complex'"),
        ("real", "", "no @data line"),
        ("real", "@data\n1,a\nlots,b", "row 2: 'lots' in the attribute 'x' is not a number"),
        ("real", "@data\n1,c", "'c' in the attribute 'label' is not among"),
        ("real", "@data\n1,a,2", "one value for each"),
        ("real", "@data\n{2 1}", "one value for each"),
        ("string", "@data\n'open,a", "not valid ARFF"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(command, declared, data, message):
    Path("a.arff").write_text(f"@relation r\n@attribute x {declared}\n@attribute label {{a,b}}\n{data}\n")
    assert message in " ".join(command("train", "a.arff", "-o", "m.tally", status=2).err.split())
