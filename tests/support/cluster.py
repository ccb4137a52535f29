"""A real scheduler and workers, each a process that listens only on 127.0.0.1, and rows for them to count."""

import json
import random
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.parquet
import pytest
from distributed import Client

LOOPBACK = '''
import asyncio, gc, os, signal, sys
gc.set_threshold(100_000)  # Importing makes many objects and no garbage.
from distributed import Scheduler, Worker, WorkerPlugin

PLACE = dict(host="127.0.0.1", protocol="tcp://", port=0, dashboard=False, dashboard_address="127.0.0.1:0")

class Doom(WorkerPlugin):
    """Dies as it starts a task, with the results of earlier ones still in its memory."""
    left = 3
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
