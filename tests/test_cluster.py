"""Counting on a real scheduler and workers, each a process that listens only on 127.0.0.1."""

import json
import pickle
import random
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest
from distributed import Client

from tallybayes import Classifier, TallyError, cluster

LOOPBACK = '''
import asyncio, os, signal, sys
from distributed import Scheduler, Worker, WorkerPlugin

PLACE = dict(host="127.0.0.1", protocol="tcp://", port=0, dashboard=False, dashboard_address="127.0.0.1:0")

class Doom(WorkerPlugin):
    """Dies as it starts a task, with the results of earlier ones still in its memory."""
    left = 6
    def transition(self, key, start, finish, **others):
        self.left -= finish == "executing"
        if not self.left:
            os.kill(os.getpid(), signal.SIGKILL)

async def serve(scheduler=None, doomed=False):
    plugins = [Doom()] if doomed else []
    server = Worker(scheduler, nthreads=2, plugins=plugins, **PLACE) if scheduler else Scheduler(**PLACE)
    async with server:
        print(server.address, flush=True)
        await server.finished()

asyncio.run(serve(*sys.argv[1:]))
'''


@contextmanager
def started(folder, *arguments):
    """A scheduler or, given its address, a worker."""
    command = [sys.executable, "-c", LOOPBACK, *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def address_of(process):
    address = process.stdout.readline().strip()
    assert address.startswith("tcp://127.0.0.1:")
    return address


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with ExitStack() as stack:
        address = address_of(stack.enter_context(started(folder)))
        for worker in [stack.enter_context(started(folder, address)) for _ in range(2)]:
            address_of(worker)
        yield address


@pytest.fixture(scope="module")
def client(address):
    with Client(address, set_as_default=False) as client:
        yield client


def tickets(count, seed=0):
    chance = random.Random(seed)
    labels = [chance.randrange(4) for _ in range(count)]
    return {
        "text": [" ".join(f"w{chance.randrange(9 * k, 9 * k + 40)}" for _ in range(6)) for k in labels],
        "plan": [chance.choice(["free", "team", None]) for _ in labels],
        "seats": [chance.gauss(label, 2) for label in labels],
        "weight": [chance.choice([1, 0.3, 2]) for _ in labels],
        "label": labels,
    }


@pytest.fixture
def files(tmp_path):
    """Thirty row groups with integer labels, then files that spell them, one of which has no rows."""
    pyarrow.parquet.write_table(pa.table(tickets(6000)), tmp_path / "a.parquet", row_group_size=200)
    (tmp_path / "b.csv").write_text(
        "text,plan,seats,weight,label\nw1 w2,free,3,1,7\nw3,team,,1,\nw4,,1,2,0\n"
    )
    (tmp_path / "c.csv").write_text("text,plan,seats,weight,label\n")
    (tmp_path / "d.jsonl").write_text(json.dumps({"text": "w9", "weight": 1, "label": 2}) + "\n")
    return ["a.parquet", "b.csv", "c.csv", "d.jsonl", "--weight", "weight", "-o"]


def test_a_cluster_saves_the_bytes_of_a_local_run(command, address, files, tmp_path):
    local = command("train", *files, "here.tally")
    remote = command("train", *files, "there.tally", "--cluster", address)
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert remote.err == local.err
    assert "skipped 1 row" in remote.err


def test_refining_stays_on_this_machine_and_says_so(client, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_run", lambda *_: pytest.fail("the cluster was used"))
    rows = tickets(300)
    remote = Classifier(refine=True, cluster=client).fit(rows)
    assert "the cluster is not used" in caplog.text
    assert remote.info()["refined"]
    assert (remote.predict_proba(rows) == Classifier(refine=True).fit(rows).predict_proba(rows)).all()


def test_a_worker_killed_in_mid_job_changes_no_byte(command, address, files, tmp_path):
    command("train", *files, "here.tally")
    with started(tmp_path, address, "doomed") as worker:
        address_of(worker)
        command("train", *files, "there.tally", "--cluster", address)
        assert worker.wait(10) == -signal.SIGKILL
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()


@pytest.mark.parametrize("several", [False, True])
def test_rows_in_memory_are_shared_out_and_the_client_stays_open(client, several, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "_PART_BYTES", 10_000)
    rows = tickets(1000)
    labels = [[label, 9][: at % 3] if several else label for at, label in enumerate(rows.pop("label"))]
    Classifier(buckets=64).fit(rows, labels).save(tmp_path / "here.tally")
    model = Classifier(buckets=64, cluster=client).fit(rows, labels)
    model.save(tmp_path / "there.tally")
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert client.submit(abs, -1).result() == 1
    assert pickle.loads(pickle.dumps(model)).cluster is None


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


def test_a_file_that_workers_lack_is_named(client, tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("text,label\nhello,a\n")
    run = cluster._run
    monkeypatch.setattr(cluster, "_run", lambda *given: (tmp_path / "b.csv").unlink() or run(*given))
    with pytest.raises(TallyError, match=r"has no .*b\.csv; every worker needs the data"):
        Classifier(cluster=client).fit([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_a_scheduler_that_dies_is_an_error_and_not_a_wait(tmp_path, monkeypatch):
    with started(tmp_path) as scheduler:
        notices = []

        def notice(message):
            notices.append(message)
            threading.Timer(0.3, scheduler.kill).start()

        monkeypatch.setattr(cluster, "notice", notice)
        monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 2)
        with pytest.raises(TallyError, match="the cluster stopped"):
            Classifier(cluster=address_of(scheduler)).fit(["a", "b"], [0, 1])
    assert notices == ["the cluster has no workers yet; waiting for one to join"]


def test_local_starts_workers_on_the_loopback_and_stops_them(command, files, tmp_path, monkeypatch):
    run, us, before = cluster._run, psutil.Process(), psutil.Process().children(recursive=True)
    workers, hosts = [], set()

    def watched(client, *others):
        workers.extend(map(psutil.Process, client.run(lambda: psutil.Process().pid).values()))
        for process in (us, *workers):
            hosts.update(c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN)
        return run(client, *others)

    monkeypatch.setattr(cluster, "_run", watched)
    command("train", *files, "here.tally")
    command("train", *files, "there.tally", "--cluster", "local", "--threads", 2)
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert hosts == {"127.0.0.1"}
    assert len(set(workers) - {us, *before}) == 2
    assert not any(worker.is_running() for worker in workers)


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
