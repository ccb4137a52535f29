import csv
import io
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.errors import TallyError
from tallybayes.io import sizes
from tallybayes.io.files import FileSource

from ..reading import WANTED, read

CLEAN = [{"text": "good day", "label": "ham"}, {"text": "win cash", "label": "spam"}]


def spelled(rows, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    "contents",
    [
        "text,label\ngood day,ham\nwin cash,spam\n",
        "text,label\ngood day,ham\nwin cash,spam",
        "\ufefftext,label\ngood day,ham\nwin cash,spam\n",
        '\ufeff"text","label"\n"good day","ham"\n"win cash","spam"\n',
        'text,label\n\ufeff"good day",ham\nwin cash,spam\n',
        "text,label\r\ngood day,ham\r\nwin cash,spam\r\n",
        "text,label\rgood day,ham\rwin cash,spam\r",
        "text;label\ngood day;ham\nwin cash;spam\n",
        "text\tlabel\ngood day\tham\nwin cash\tspam\n",
        "text|label\ngood day|ham\nwin cash|spam\n",
        "sep=;\ntext;label\ngood day;ham\nwin cash;spam\n",
        "\ntext,label\n\ngood day,ham\n  \nwin cash,spam\n\n\n",
        ",\ntext,label\n,\ngood day,ham\n , \nwin cash,spam\n,\n",
        "text,label\ngood day,ham\n,,,,\nwin cash,spam\n",
        "Messages, as of May, 2024\n\ntext;label\ngood day;ham\nwin cash;spam\n",
        "Messages,\n,\ntext,label\ngood day,ham\nwin cash,spam\n",
        "Text,LABEL\ngood day,ham\nwin cash,spam\n",
        " text , label \ngood day,ham\nwin cash,spam\n",
        '"text", "label"\n"good day", "ham"\n"win cash", "spam"\n',
        "text,label,\ngood day,ham,\nwin cash,spam,\n",
        "text,label\ngood day,ham,\nwin cash,spam,\n",
        ",text,label\n0,good day,ham\n1,win cash,spam\n",
        "text,label\ngood day,ham\ntext,label\nwin cash,spam\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_file(file, contents):
    assert read(file("a.csv", contents)) == CLEAN


def test_cells_are_the_text_that_was_written(file):
    labels = ["007", "NA", "None", "1.50", "true", " ham ", "2024-01-01", ""]
    path = file("a.csv", spelled([WANTED, *(("x", label) for label in labels)]))
    assert [row["label"] for row in read(path)] == labels
    assert not next(FileSource([path]).batches(WANTED)).typed


@pytest.mark.parametrize(("separator", "comma"), [(";", True), ("\t", False)])
def test_only_a_semicolon_file_has_decimal_commas(file, separator, comma):
    [batch] = FileSource([file("a.csv", f"x{separator}label\n1,5{separator}a\n")]).batches(["label"])
    assert batch.columns["x"].to_pylist() == ["1,5"]
    assert batch.decimal_comma is comma


@given(
    st.lists(st.tuples(*[st.text('ab ,;|\t"\r\né猫', max_size=8)] * 2), max_size=12),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([140, 2**20]),
)
def test_what_the_csv_module_writes_is_read_back(file, cells, separator, quoting, block):
    if separator == "\t":  # With both tabs and line breaks, a cell may look like rows with stray quotes.
        cells = [(text.replace("\t", ""), label.replace("\t", "")) for text, label in cells]
    rows = [(str(number), *pair) for number, pair in enumerate(cells * 12)]
    path = file("a.csv", spelled([("id", *WANTED), *rows], delimiter=separator, quoting=quoting))
    with mock.patch.object(sizes, "BLOCK_BYTES", block):
        assert [tuple(row.values()) for row in read(path)] == rows


def test_line_breaks_in_cells_keep_the_row_count_of_a_large_file(file):
    rows = [(f'line {number}\n"next", line\r\n' + "x" * 300, str(number)) for number in range(60_000)]
    batches = list(FileSource([file("a.csv", spelled([WANTED, *rows]))]).batches(WANTED))
    assert len(batches) > 2
    assert [text for batch in batches for text in batch.columns["text"].to_pylist()] == [r[0] for r in rows]
    assert all(batch.columns["label"][0].as_py() == str(batch.first_row) for batch in batches)


@pytest.mark.parametrize("after", ["", "c,three\n", 'c,"three"\nd,four\n'])
def test_a_quote_never_closed_is_refused_with_its_row(file, after):
    with pytest.raises(TallyError, match=r"a\.csv, row 2: .*never closed"):
        read(file("a.csv", 'label,text\na,one\nb,"two\n' + after))


def test_a_quote_never_closed_in_the_header_is_refused(file):
    with pytest.raises(TallyError, match="header opens a quote"):
        read(file("a.csv", '"text,label\na,b\n'))


@pytest.mark.parametrize("before", [1, 20_000])
def test_a_row_with_too_many_cells_is_refused_with_its_row(file, small_blocks, before):
    with pytest.raises(TallyError, match=f"row {before + 1}: 3 cells, but the header has 2"):
        read(file("a.csv", "text,label\n" + "a,b\n" * before + "hello, you,b\nc,d\n"))


def test_a_short_row_is_filled_up_with_a_notice(file, caplog):
    assert read(file("a.csv", "text,label\na,b\nc\n"))[1] == {"text": "c", "label": ""}
    assert "first at row 2" in caplog.text


@pytest.mark.parametrize("text", ['a 5" nail', '"Jaws" was good', 'he said "no"'])
def test_quotes_that_do_not_enclose_a_cell_are_text(file, text):
    assert [row["text"] for row in read(file("a.csv", f"text,label\n{text},a\nb,c\n"))] == [text, "b"]


def test_stray_quotes_in_a_tsv_file_do_not_join_rows(file, caplog):
    rows = read(file("a.tsv", 'text\tlabel\n"so it starts\ta\nand ends"\tb\n'))
    assert [row["text"] for row in rows] == ['"so it starts', 'and ends"']
    assert "read as plain text" in caplog.text


def test_a_single_column_keeps_its_commas(file):
    rows = read(file("a.csv", 'text\nhello, you\n"a, b"\n""\ntext\n'), ["text"])
    assert [row["text"] for row in rows] == ["hello, you", "a, b", "", "text"]


def test_a_cell_that_spells_one_wanted_name_is_not_the_header(file):
    rows = read(file("a.csv", "message,kind\nhello,image\nhi,text\nbye,video\n"))
    assert [row["kind"] for row in rows] == ["image", "text", "video"]


def test_full_rows_above_the_header_get_a_notice(file, caplog):
    assert read(file("a.csv", "Exported,today\ntext,label\ngood day,ham\nwin cash,spam\n")) == CLEAN
    assert "skipped 1 row(s) above the header" in caplog.text


def test_a_title_is_skipped_when_no_column_is_asked_for(file):
    assert read(file("a.csv", "All messages\ntext,label\ngood day,ham\nwin cash,spam\n"), []) == CLEAN


def test_repeated_names_are_made_distinct_unless_one_is_wanted(file):
    assert list(read(file("a.csv", "x,x,label\n1,2,a\n"))[0]) == ["x", "x_2", "label"]
    assert read(file("a.csv", "Label,label\n1,2\n")) == [{"Label": "1", "label": "2"}]
    with pytest.raises(TallyError, match="could each be the column 'label'"):
        read(file("a.csv", "label,label\n1,2\n"))


def test_a_header_alone_gives_one_empty_batch(file):
    [batch] = FileSource([file("a.csv", "text,label")]).batches(WANTED)
    assert (batch.rows, batch.names) == (0, list(WANTED))


@pytest.mark.parametrize("contents", ["", "\n\n", "\ufeff"])
def test_an_empty_file_is_refused(file, contents):
    with pytest.raises(TallyError, match="is empty"):
        read(file("a.csv", contents))


def test_real_tables_read_as_the_csv_module_reads_them(real_data):
    paths = sorted(real_data.glob("tables/*/train.csv"))
    assert paths
    for path in paths:
        with path.open(newline="") as lines:
            assert read(path, []) == list(csv.DictReader(lines))
