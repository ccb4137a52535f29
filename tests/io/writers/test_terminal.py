"""Numbers are shortened on a terminal, and nowhere else."""

import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import Classifier
from tallybayes.io.batch import Batch
from tallybayes.io.format_value import round_for_display
from tallybayes.io.writers import Writer
from tallybayes.io.writers.output_columns import NumberLists

pty = pytest.importorskip("pty")


def shown_by(write):
    """Return the lines that `write` sends to a new terminal, given its file descriptor."""
    near, far = pty.openpty()
    try:
        write(far)
    finally:
        os.close(far)
    data = b""
    with open(near, "rb", buffering=0) as screen, suppress(OSError):  # Linux reports the end as an error.
        while piece := screen.read(4096):
            data += piece
    return data.decode().splitlines()


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (2 / 3, 0.667),
        (0.9996, 0.999),
        (1 - 2**-53, 0.999),
        (1.0, 1.0),
        (1.0004, 1.001),
        (0.0, 0.0),
        (0.00149, 0.001),
        (0.000678, 0.00068),
        (-1.234e-30, -1.2e-30),
        (1234.56789, 1234.568),
    ],
)
def test_a_number_is_rounded_to_three_decimals_but_not_to_certainty(value, shown):
    assert round_for_display(value) == shown


@given(st.floats())
def test_only_zero_and_one_are_shown_as_zero_and_one(value):
    shown = round_for_display(value)
    assert (shown == 0, shown == 1) == (value == 0, value == 1)
    np.testing.assert_allclose(shown, value, rtol=0, atol=0.0011)


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("csv", "0.123456789,0.667,0.999|0.000012,7"),
        ("jsonl", '{"own": 0.123456789, "p": 0.667, "all": [0.999, 0.000012], "row": 7}'),
    ],
)
def test_only_the_added_floats_are_rounded(format, line):
    lists = NumberLists(np.array([0.99999, 1.234e-5], np.float32), np.array([0, 2]))

    def write(terminal):
        with Writer(os.ttyname(terminal), format) as writer:
            added = {"p": np.array([2 / 3]), "all": lists, "row": np.array([7])}
            writer.write(Batch({"own": [0.123456789]}, 1), added)

    assert shown_by(write)[-1] == line


def test_predict_rounds_on_a_terminal_and_keeps_all_digits_in_a_pipe(tmp_path):
    model = Classifier(rule="multinomial").fit(["a b", "c", "a d"], ["x", "y", "y"])
    model.save(tmp_path / "m.tally")
    exact = model.predict_proba(["a"]).max()

    def predict(output):
        command = [sys.executable, "-m", "tallybayes", "predict", tmp_path / "m.tally"]
        return subprocess.run(command, input="a\n", text=True, stdout=output, check=True).stdout

    assert float(shown_by(predict)[1].split(",")[2]) == round(exact, 3) != exact
    assert float(predict(subprocess.PIPE).splitlines()[1].split(",")[2]) == exact
