"""Starting a command that serves, and talking to it."""

import http.client
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.measure import COMMAND


@contextmanager
def start_server(*arguments: object) -> Iterator[int]:
    """Yield the port of a new server on loopback, and end it afterwards with `kill -9`."""
    command = [*COMMAND, *map(str, arguments), "--port", "0"]
    environment = {**os.environ, "TALLYBAYES_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        finally:
            process.kill()


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=120)


def ask(connection: http.client.HTTPConnection, path: str, body: object = None) -> Any:
    """Return the answer to a request that must succeed. With a body, it is a POST."""
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body).encode())
    response = connection.getresponse()
    answer = json.load(response)
    if response.status != 200:
        raise RuntimeError(f"{path} gave {response.status}: {answer}")
    return answer
