"""The command `serve`: its rate of requests, and its edits through crashes."""

import http.client
import itertools
import json
import random
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from socket import create_connection

import tallybayes
from benchmarks.measure import COMMAND, load, show
from benchmarks.servers import ask, connect, start_server

CLIENTS = 8
KILLS = 10
ROUNDS = 15
REQUESTS = 1000


def run(data: Path, scratch: Path) -> None:
    path = scratch / "banking.tally"
    tallybayes.Classifier().fit(*load(data, "banking77", "train")).save(path)
    _show_rates(path, load(data, "banking77", "test")[0])
    _show_crashes(path, data / "banking77" / "train_5.parquet", *load(data, "banking77", "test"))


def _show_rates(path: Path, texts: list[str]) -> None:
    head = "HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    bodies = [json.dumps({"rows": [text]}) for text in texts]
    posts = [f"POST /predict {head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]
    routes = itertools.repeat(f"GET /health {head}\r\n".encode()), itertools.cycle(posts)
    results = []
    with start_server("serve", path) as port:
        for n_clients in (1, CLIENTS):
            rates = [
                [_measure_rate(port, n_clients, list(itertools.islice(route, REQUESTS))) for route in routes]
                for _ in range(ROUNDS)
            ]
            empty, ours = map(statistics.median, zip(*rates, strict=True))
            results.append([n_clients, f"{empty:,.0f}", f"{ours:,.0f}", f"{100 * ours / empty:.0f}"])
    show(
        "banking77: requests a second (medians)",
        ["Connections", "`/health`", "`/predict`, one row", "Share, %"],
        results,
    )


def _measure_rate(port: int, n_clients: int, requests: list[bytes]) -> float:
    """The client writes bytes that are ready and parses nothing, so that the server sets the pace."""
    with ExitStack() as stack:
        clients = [stack.enter_context(create_connection(("127.0.0.1", port))) for _ in range(n_clients)]
        start = time.perf_counter()
        for index in range(len(requests) + n_clients):
            client, answer = clients[index % n_clients], b""
            while index >= n_clients and not answer.endswith(b"}"):
                answer += client.recv(65536) or b"closed}"
            if answer and not answer.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(answer)
            if index < len(requests):
                client.sendall(requests[index])
        return len(requests) / (time.perf_counter() - start)


class _Clients:
    """Each predicts a row, learns it with that answer, and corrects it. What gets no answer is sent again."""

    def __init__(self) -> None:
        self.port = 0
        self.is_up, self.is_done = threading.Event(), threading.Event()
        self.learned: list[tuple[str, str]] = []
        self.acknowledged: list[str] = []
        self.retried: set[str] = set()

    def work(self, client: int, rows: list[tuple[str, str]]) -> None:
        for number, (text, label) in enumerate(itertools.cycle(rows)):
            if self.is_done.is_set():
                return
            guess = self._send("/predict", {"rows": [text]})["answers"][0]["predicted"]
            corrections = [] if guess == label else [("/forget", guess), ("/learn", label)]
            for step, (path, given) in enumerate([("/learn", guess), *corrections]):
                edit_id = f"{client}-{number}-{step}"
                self._send(path, {"rows": [text], "labels": [given], "id": edit_id})
                self.acknowledged.append(edit_id)
            self.learned.append((text, label))

    def _send(self, path: str, body: dict) -> dict:
        while self.is_up.wait(120):
            try:
                with closing(connect(self.port)) as connection:
                    return ask(connection, path, body)
            except (OSError, http.client.HTTPException):
                self.retried |= {body["id"]} if "id" in body else set()
        raise RuntimeError("the server did not come back")


def _show_crashes(path: Path, other_rows: Path, texts: list[str], labels: list[str]) -> None:
    expected, clients, chance = tallybayes.load(path), _Clients(), random.Random(0)
    rows, serving_seconds = list(zip(texts, labels, strict=True)), 0.0
    with ThreadPoolExecutor(CLIENTS) as pool:
        working = [pool.submit(clients.work, client, rows[client::CLIENTS]) for client in range(CLIENTS)]
        commands = []
        for life in range(KILLS + 1):
            with start_server("serve", path, "--writable") as clients.port:
                clients.is_up.set()
                start = time.perf_counter()
                commands.append(
                    subprocess.Popen([*COMMAND, "learn", path, other_rows], stdout=subprocess.DEVNULL)
                )
                time.sleep(chance.uniform(0.3, 1.5))
                if life == KILLS:
                    clients.is_done.set()
                    for each in working:
                        each.result()
                clients.is_up.clear()
                serving_seconds += time.perf_counter() - start
    for command in commands:
        if command.wait():
            raise RuntimeError("a learn command failed")
        expected.learn(other_rows)
    wanted = expected.learn(*map(list, zip(*clients.learned, strict=True))).info()
    found, n_edits = tallybayes.load(path).info(), len(clients.acknowledged)
    figures = {
        "Edits acknowledged": f"{n_edits:,}",
        "Of those, sent again": len(clients.retried),
        "Edits a second": f"{n_edits / serving_seconds:,.0f}",
        "`learn` commands meanwhile": len(commands),
        "Rows lost or doubled": abs(wanted["rows"] - found["rows"]),
        "Counts exactly right": "yes" if wanted["tally_digest"] == found["tally_digest"] else "**no**",
    }
    show(
        f"{CLIENTS} clients predicting and correcting through {KILLS} kills",
        list(figures),
        [figures.values()],
    )
