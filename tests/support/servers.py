"""Running `serve` and `label` in a process of their own, on a free port of loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest


@dataclass
class Server:
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def send(self, path, body=None, **headers):
        """Return the status and the answer. With a body, which is bytes or else made JSON, it is a POST."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, data, headers)
            response = connection.getresponse()
            text, is_json = response.read().decode(), response.headers["content-type"] == "application/json"
        return response.status, json.loads(text) if is_json else text

    def ask(self, path, body=None, **headers):
        """Return the answer to a request that must succeed."""
        status, answer = self.send(path, body, **headers)
        assert status == 200, answer
        return answer


@contextmanager
def start_server(*arguments, token="", prelude=""):
    """Run a command that serves, and kill it afterwards. `prelude` is Python that its process runs first."""
    for library in ("starlette", "uvicorn", "prometheus_client"):
        pytest.importorskip(library)
    program = f"{prelude}\nfrom tallybayes.cli import main\nmain()"
    with subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments), "--port", "0"],
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "TALLYBAYES_TOKEN": token},
    ) as process:
        try:
            announced = re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())
            assert announced, "the server did not start"
            yield Server(process, int(announced[1]))
        finally:
            process.kill()


@contextmanager
def open_page(browser, server):
    """Show a server's page, which must raise no error and ask nothing of any other host."""
    faults = []
    with closing(browser.new_page()) as page:
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(server.url)
        yield page
    assert faults == []
