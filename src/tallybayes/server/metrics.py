"""`Metrics`: what a server has done, for Prometheus."""

import time
from collections.abc import Collection
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tallybayes.server.model_file import ModelFile

_SECONDS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5)


class Metrics:
    """No label holds anything that a client wrote, so the number of series is bounded."""

    def __init__(self, file: ModelFile) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter("tallybayes_requests", "Requests answered.", ["path", "status"], registry=registry)
        seconds = Histogram(
            "tallybayes_request_seconds", "Time to answer.", ["path"], buckets=_SECONDS, registry=registry
        )
        answers = Counter("tallybayes_answers", "Rows that /predict answered.", ["sure"], registry=registry)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._sure, self._unsure = answers.labels("true"), answers.labels("false")
        for name, meaning, measure in (
            ("rows", "Rows that the model has learned.", lambda: file.model.n_rows),
            ("classes", "Classes that the model has.", lambda: len(file.model.classes)),
            ("tuning_is_due", "1 if the model should be tuned again.", lambda: file.model.tuning_is_due),
            ("failed_loads", "Times that a changed file could not be loaded.", lambda: file.failed_loads),
        ):
            Gauge(f"tallybayes_model_{name}", meaning, registry=registry).set_function(measure)

    def count_answers(self, n_rows: int, n_sure: int) -> None:
        if n_sure:
            self._sure.inc(n_sure)
        if n_sure < n_rows:
            self._unsure.inc(n_rows - n_sure)

    def watch(self, app: ASGIApp, paths: Collection[str]) -> ASGIApp:
        """Count and time the requests to `app`. Any that is not for one of `paths` counts as `other`."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            start, path = time.perf_counter(), scope["path"] if scope["path"] in paths else "other"

            async def count_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._requests(path, message["status"]).inc()
                    self._seconds(path).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, count_and_send)

        return watched

    def write(self) -> Response:
        return Response(generate_latest(self._registry), media_type="text/plain; version=0.0.4")
