"""Counting on a real scheduler and workers, each a process that listens only on 127.0.0.1."""

import json
import signal
import socket
import subprocess
import sys

import pytest
from support import cluster as fixtures
from support.cluster import address_of, started

from tallybayes import Classifier, TallyError

address, client, files = fixtures.address, fixtures.client, fixtures.files


def test_a_cluster_saves_the_bytes_of_a_local_run(command, address, files, tmp_path):
    local = command("train", *files, "here.tally")
    remote = command("train", *files, "there.tally", "--cluster", address)
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert remote.err == local.err
    assert "skipped 1 row" in remote.err


def test_a_worker_killed_in_mid_job_changes_no_byte(command, address, files, tmp_path):
    command("train", *files, "here.tally")
    with started(tmp_path, address, "doomed") as worker:
        address_of(worker)
        command("train", *files, "there.tally", "--cluster", address)
        assert worker.wait(10) == -signal.SIGKILL
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()


def test_the_first_mistake_and_the_notices_before_it_are_as_in_a_local_run(command, address, tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,a\n2,b\n")
    (tmp_path / "b.csv").write_text("x,label\n1,a\n")
    (tmp_path / "c.csv").write_text("x,label\n1,a\nmany,b\n")
    (tmp_path / "d.csv").write_text("y,label\n1,a\n")
    arguments = "train", "a.csv", "b=b.csv", "c.csv", "d.csv", "--number", "x", "-o", "m.tally"
    remote = command(*arguments, "--cluster", address, status=2).err
    assert remote == command(*arguments, "--threads", 1, status=2).err
    assert "b.csv: every row is labelled 'b'" in remote
    assert "c.csv, row 2, column 'x': 'many' is not a number" in remote
    assert not (tmp_path / "m.tally").exists()


def test_a_closed_port_is_refused_by_name(command, examples):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        data = examples / "tickets.csv", "--label", "queue"
        printed = command("train", *data, "-o", "m.tally", "--cluster", address, status=2)
    assert f"cannot reach a Dask scheduler at '{address}': Connection refused" in printed.err


@pytest.mark.parametrize("given", ["", "tcp://127.0.0.1", "pigeon://127.0.0.1", 8786, True])
def test_what_is_not_a_cluster_is_refused(given):
    with pytest.raises(TallyError, match="'local'"):
        Classifier(cluster=given).fit(["a", "b"], [0, 1])


def test_a_pipe_cannot_be_shared(tmp_path):
    command = [sys.executable, "-m", "tallybayes", "train", "-", "-o", "m.tally", "--cluster", "local"]
    done = subprocess.run(command, input="text,label\nhi,a\n", cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "save it to a file first" in done.stderr


def test_workers_read_headerless_files_label_columns_and_paths(client, tmp_path):
    rows = [{"m": {"text": f"word{n % 5}"}, "a": n % 2, "b": n % 3 // 2} for n in range(20)]
    (tmp_path / "t.csv").write_text("".join("{m[text]},{a},{b}\n".format(**row) for row in rows))
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    arguments = {"rule": "multinomial", "label": ["a", "b"], "text": "m.text"}
    models = [
        Classifier(**arguments).fit(rows),
        Classifier(**arguments, cluster=client).fit(rows),
        Classifier(**arguments, cluster=client).fit(tmp_path / "t.jsonl"),
        Classifier(**arguments, cluster=client, columns="m.text,a,b").fit(tmp_path / "t.csv"),
    ]
    assert len({model.info()["tally_digest"] for model in models}) == 1
