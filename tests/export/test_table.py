"""The table of weights, against the model that it was written from."""

import csv

import pyarrow.parquet as pq

from tallybayes import modelfile
from tallybayes.export.table.write import write_table


def test_csv_holds_the_same_weights_as_parquet_and_the_cutoffs(made, tmp_path):
    model = modelfile.load(made("table tags")[0])
    count = write_table(model, str(tmp_path / "w.csv"))
    write_table(model, str(tmp_path / "w.parquet"))
    with open(tmp_path / "w.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    assert len(lines) == count
    assert [float(line["weight"]) for line in lines] == pq.read_table(tmp_path / "w.parquet")[
        "weight"
    ].to_pylist()
    assert [float(line["cutoff"]) for line in lines if line["cutoff"]] == model.cutoffs.tolist()
