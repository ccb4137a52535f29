"""The binnings that the search may choose among."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.crossed import is_in_cell

from tallybayes._native import StringColumn
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.crosses.binning import read_binning
from tallybayes.kinds.number import NumberColumn
from tallybayes.tuning.interactions.binnings import list_choices


@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=90, unique=True))
def test_a_number_fits_the_words_of_its_bin_and_of_no_other(numbers):
    choices = list_choices(NumberColumn("x"), np.array(numbers))
    asked = [*numbers[:5], *choices.finest.edges[:5], None]
    values = np.array(asked, float)
    for index, binning in list(enumerate(choices.binnings))[::5]:
        assert read_binning(binning.to_header()) == binning
        bins = binning.find_bins(values)
        assert np.array_equal(choices.get_table(index)[choices.finest.find_bins(values)], bins)
        for x, own in zip(asked, bins, strict=True):
            assert [at for at in range(binning.n_bins) if is_in_cell({"x": x}, binning.describe(at))] == [own]


def test_rare_long_and_undecodable_values_are_not_written_into_the_schema():
    values = StringColumn.from_bytes([b"common", b"x" * 201, b"\xff"] * 5 + [b"rare"] * 4)
    assert list_choices(CategoryColumn("c"), values).finest.groups == (("common",),)
