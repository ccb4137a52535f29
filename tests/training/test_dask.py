"""Counting on a real scheduler and workers, each a process that listens only on 127.0.0.1."""

import pickle
import threading

import psutil
import pytest
from support import cluster as fixtures
from support.cluster import address_of, started, tickets

from tallybayes import Classifier, TallyError
from tallybayes.training import dask

address, client, files = fixtures.address, fixtures.client, fixtures.files


def test_refining_stays_local_and_says_so(client, monkeypatch, caplog):
    monkeypatch.setattr(dask, "_run", lambda *_: pytest.fail("the cluster was used"))
    rows = tickets(300)
    remote = Classifier(refine=True, cluster=client).fit(rows)
    assert "the cluster is not used" in caplog.text
    assert remote.info()["refined"]
    assert (remote.predict_proba(rows) == Classifier(refine=True).fit(rows).predict_proba(rows)).all()


@pytest.mark.parametrize("several", [False, True])
def test_rows_in_memory_are_shared_out_and_the_client_stays_open(client, several, monkeypatch, tmp_path):
    monkeypatch.setattr(dask, "COUNT_BYTES", 20_000)
    rows = tickets(1000)
    labels = [[label, 9][: at % 3] if several else label for at, label in enumerate(rows.pop("label"))]
    Classifier(buckets=64).fit(rows, labels).save(tmp_path / "here.tally")
    model = Classifier(buckets=64, cluster=client).fit(rows, labels)
    model.save(tmp_path / "there.tally")
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert client.submit(abs, -1).result() == 1
    assert pickle.loads(pickle.dumps(model)).cluster is None


def test_a_file_that_workers_lack_is_in_the_error(client, tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("text,label\nhello,a\n")
    run = dask._run
    monkeypatch.setattr(dask, "_run", lambda *given: (tmp_path / "b.csv").unlink() or run(*given))
    with pytest.raises(TallyError, match=r"has no .*b\.csv; every worker needs the data"):
        Classifier(cluster=client).fit([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_a_scheduler_that_dies_is_an_error_and_not_a_wait(tmp_path, monkeypatch):
    with started(tmp_path) as scheduler:
        notices = []

        def notice(message):
            notices.append(message)
            threading.Timer(0.3, scheduler.kill).start()

        monkeypatch.setattr(dask, "notice", notice)
        monkeypatch.setattr("tallybayes.training.dask.client._CONNECT_SECONDS", 2)
        with pytest.raises(TallyError, match="the cluster stopped"):
            Classifier(cluster=address_of(scheduler)).fit(["a", "b"], [0, 1])
    assert notices == ["the cluster has no workers yet; waiting for one to join"]


def test_local_starts_workers_on_the_loopback_and_stops_them(command, files, tmp_path, monkeypatch):
    run, us, before = dask._run, psutil.Process(), psutil.Process().children(recursive=True)
    workers, hosts = [], set()

    def watched(client, *others):
        workers.extend(map(psutil.Process, client.run(lambda: psutil.Process().pid).values()))
        for process in (us, *workers):
            hosts.update(c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN)
        return run(client, *others)

    monkeypatch.setattr(dask, "_run", watched)
    command("train", *files, "here.tally")
    command("train", *files, "there.tally", "--cluster", "local", "--threads", 2)
    assert (tmp_path / "there.tally").read_bytes() == (tmp_path / "here.tally").read_bytes()
    assert hosts == {"127.0.0.1"}
    assert len(set(workers) - {us, *before}) == 2
    assert not any(worker.is_running() for worker in workers)
