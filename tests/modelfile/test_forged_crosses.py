"""Headers with a right checksum, whose crosses, dates or number conventions are unsound."""

import numpy as np
import pytest
from modelfile import kinds, lying

from tallybayes import TallyError, modelfile


def forge(kind, name, path, value):
    file = lying.File.of(kinds.file(kind))
    [holder] = (column for column in file.header["schema"]["columns"] if column["name"] == name)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split())
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return file.sealed()


@pytest.mark.parametrize("kind", ["crosses", "shrunk crosses"])
@pytest.mark.parametrize(
    ("name", "path", "value", "cause"),
    [
        ("(crosses)", "crosses", [], "too many crosses, or none"),
        ("(crosses)", "crosses", [[0, 1, 2, 3]] * 1297, "too many crosses"),
        ("(crosses)", "crosses 0", [0, 1] * 4, "too many columns"),
        ("(crosses)", "crosses 0 0", 4, "out of range"),
        ("(crosses)", "crosses 0 1", 2, "in no cross"),
        ("(crosses)", "binnings 0 column", "absent", "column that the model lacks"),
        ("(crosses)", "binnings 0 column", "(crosses)", "column that the model lacks"),
        ("(crosses)", "binnings 0 column", "seats", "both a number and a category"),
        ("(crosses)", "binnings 1 column", "month of opened", "column that the model lacks"),
        ("(crosses)", "binnings 0 groups", [["free"], ["free"]], "values of bins"),
        ("(crosses)", "binnings 0 groups", [[]], "values of bins"),
        ("(crosses)", "binnings 0 groups", [["\ud800"]], "damaged"),
        ("(crosses)", "binnings 1 edges", [], "out of order"),
        ("(crosses)", "binnings 1 edges", [2, 2], "out of order"),
        ("(crosses)", "binnings 1 edges", [float("nan")], "out of range"),
        ("(crosses)", "binnings 1 edges", list(range(35)), "too many bins"),
        ("hour of opened", "part", "year", "part of a date"),
        ("hour of opened", "source", "closed", "part of a date"),
        ("hour of opened", "order", "ydm", "order of a date"),
        ("hour of opened", "strict", 1, "damaged"),
        ("seats", "decimal_mark", "'", "decimal mark"),
    ],
)
def test_an_unsound_column_is_refused(kind, name, path, value, cause):
    with pytest.raises(TallyError, match=cause):
        modelfile.from_bytes(forge(kind, name, path, value))


@pytest.mark.parametrize("kind", ["crosses", "shrunk crosses"])
@pytest.mark.parametrize(
    ("path", "value"),
    [("crosses", [[3, 2, 1, 0], [0]]), ("binnings 0 groups", [["team"]]), ("binnings 1 edges", [1e100])],
)
def test_counts_of_cells_that_the_crosses_lack_do_no_harm(kind, path, value):
    data = forge(kind, "(crosses)", path, value)
    assert lying.exercise(data)
    model = kinds.classifier(modelfile.from_bytes(data))
    assert np.isfinite(model.predict_proba(kinds.rows())).all()
    assert all(model.info(top=100)["top"].values())


def test_a_cell_whose_word_is_misspelled_is_not_exported(tmp_path):
    file, model = lying.File.of(kinds.file("crosses")), kinds.model("crosses")
    counts = model.state.counts[0]
    word = max(counts.spellings(0, counts.keys(0)).to_bytes(), key=len)
    file.arrays = file.arrays.replace(word, word[:-1] + b"\xff")
    with pytest.raises(TallyError, match="damaged"):
        kinds.classifier(modelfile.from_bytes(file.sealed())).export("sql", tmp_path / "model.sql")
