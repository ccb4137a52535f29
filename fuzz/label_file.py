"""The file that `label` resumes from. It must be refused with a TallyError, or keep its labels on saving."""

import harness

from tallybayes import TallyError
from tallybayes.labelling.label_file import LabelFile
from tallybayes.labelling.table import Table

PATH = harness.SCRATCH / "labels.csv"
SEEDS = [
    b'text,n,label,tallybayes_random\n"good, ""day""",1,a,true\n"bad\r\nluck",,b,false\nnew,2,,false\n',
    b"\xef\xbb\xbflabel;n;text\r\na;1,5;good\r\n\r\nb;1,5;good\r\n",
]


def open_file() -> tuple[LabelFile, list[object]]:
    table = Table({"text": ['good, "day"', "bad\r\nluck"], "n": ["1", ""]}, False, "rows.csv")
    file = LabelFile(str(PATH), table, "label")
    return file, [(table.cells(row), label, is_random) for row, label, is_random in file.entries]


def one_input(data: bytes) -> None:
    PATH.write_bytes(data)
    try:
        file, rows = open_file()
    except TallyError:
        return
    file.save(file.entries)
    assert open_file()[1] == rows


harness.fuzz(one_input, SEEDS)
