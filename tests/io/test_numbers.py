import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import TallyError
from tallybayes.io import numbers
from tallybayes.io.batch import Batch

NAN = float("nan")


def read(cells, separator=","):
    batch = Batch({"x": pa.array(cells)}, len(cells), "t.csv", from_file=True, decimal_comma=separator == ";")
    return numbers.read(batch, "x")


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=1), st.sampled_from(["{!r}", "{:.17e}", "{:.2f}", " {:+g} "])
)
def test_numbers_are_read_as_python_reads_them(values, form):
    cells = list(map(form.format, values))
    assert read(cells).tolist() == list(map(float, cells))


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_grouped_amounts_are_read_in_any_convention(cents, marks, form):
    cells = [form.format(f"{n / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents]
    assert read(cells).tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,5", "1,234"], ",", [1.5, 1.234]),
        (["1,234"], ";", [1.234]),
        (["1.234"], ",", [1.234]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1,001", "2,345.5"], ",", [1001, 2345.5]),
        (["1.234", "2.345,5"], ",", [1234, 2345.5]),
        (["1,234", "1,234,567"], ";", [1234, 1234567]),
        (["$1,234", "-$5", "$-5", "($7.50)", "$3.459"], ",", [1234, -5, -5, -7.5, 3.459]),
        (
            ["(43.58)", "43.58-", "−2", "３５９．８１", "٤٢", "−1e-3"],
            ",",
            [-43.58, -43.58, -2, 359.81, 42, -0.001],
        ),
        (["1.1%", "50 %", "0"], ",", [0.011, 0.5, 0]),
        (["", " NA ", "?", "#DIV/0!", "null", "-", "1"], ",", [NAN] * 6 + [1]),
    ],
)
def test_known_spellings(cells, separator, expected):
    np.testing.assert_array_equal(read(cells, separator), expected)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["5", "1,234"], ","),
        (["2.5", "1,234"], ";"),
        (["5", "1.234"], ";"),
        (["2,5", "1.234"], ","),
        (["1 000,5", "1.234"], ","),
        (["5", "€1,234"], ","),
    ],
)
def test_a_mark_that_nothing_settles_is_refused(cells, separator):
    with pytest.raises(TallyError, match=f"row 2, column 'x': '{cells[1]}' could hold"):
        read(cells, separator)


@pytest.mark.parametrize(
    "cell",
    ["about 3", "1_000", "10²", "1,23,4", "1.2.3", "3-4", "--5", "(5", "€5", "5%", "1 2", "0x10", "-inf"],
)
def test_anything_else_is_refused_by_row(cell):
    with pytest.raises(TallyError, match="row 2, column 'x'"):
        read(["$1", cell])
