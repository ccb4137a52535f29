"""The routes of the command `serve`."""

from functools import partial
from typing import Any, Literal

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tallybayes.errors import TallyError, check_count
from tallybayes.inspection.info import describe_model, to_count
from tallybayes.model.model import Model
from tallybayes.server.answers import list_answers, list_explanations
from tallybayes.server.app import make_app
from tallybayes.server.batcher import Batcher
from tallybayes.server.edits import Edit
from tallybayes.server.guard import Access
from tallybayes.server.messages import parse_fields, read_body, write_json
from tallybayes.server.metrics import Metrics
from tallybayes.server.model_file import ModelFile
from tallybayes.server.openapi import MAX_TOP, describe_api
from tallybayes.server.rows import MAX_EXPLAINED_ROWS, check_rows

_SMALL_BODY_BYTES = 4096  # So little is answered sooner than it could be handed to a thread.
_EDITING_THREADS = 64


def make_model_app(file: ModelFile, is_writable: bool, access: Access) -> ASGIApp:
    api = _ModelApi(file, is_writable, describe_api(is_writable, access.token is not None))
    routes = [
        Route("/predict", api.predict, methods=["POST"]),
        Route("/health", api.report_health),
        Route("/explain", api.explain, methods=["POST"]),
        Route("/learn", partial(api.edit, "learn"), methods=["POST"]),
        Route("/forget", partial(api.edit, "forget"), methods=["POST"]),
        Route("/info", api.describe),
        Route("/metrics", api.report_metrics),
        Route("/openapi.json", api.describe_routes),
    ]
    return api.metrics.watch(make_app(routes, "try", access), {route.path for route in routes})


class _ModelApi:
    def __init__(self, file: ModelFile, is_writable: bool, description: dict[str, Any]) -> None:
        self._file, self._is_writable, self._description = file, is_writable, description
        # Edits may wait long for the model's lock, so they must not use up the threads of the other routes.
        self._editing_threads = CapacityLimiter(_EDITING_THREADS)
        self._batcher, self.metrics = Batcher(), Metrics(file)

    async def predict(self, request: Request) -> Response:
        body = await read_body(request)
        fields = parse_fields(body, ["rows"], ["top"])
        rows, top = check_rows(fields["rows"]), check_count(fields.get("top", 1), "top", MAX_TOP)
        model = await self._find_model()
        if len(body) <= _SMALL_BODY_BYTES and not model.schema.has_vectors:
            answers = await self._batcher.answer(model, rows, top, request.scope.get("client"))
        else:
            answers = await to_thread.run_sync(list_answers, model, rows, self._file.threads, top)
        self.metrics.count_answers(len(answers), sum(each["sure"] for each in answers))
        return write_json({"answers": answers})

    async def explain(self, request: Request) -> Response:
        fields = parse_fields(await read_body(request), ["rows"], ["label", "against"])
        rows, model = check_rows(fields["rows"], MAX_EXPLAINED_ROWS), await self._find_model()
        against, label = fields.get("against"), fields.get("label")
        if isinstance(against, list | dict) or isinstance(label, list | dict):
            raise TallyError("label and against must each name one class")
        found = await to_thread.run_sync(list_explanations, model, rows, self._file.threads, against, label)
        return write_json({"explanations": found})

    async def edit(self, action: Literal["learn", "forget"], request: Request) -> Response:
        if not self._is_writable:
            raise HTTPException(403, f"this server cannot {action}; start it with --writable")
        fields = parse_fields(await read_body(request), ["rows", "labels"], ["id", "new_classes"])
        edit = Edit.from_fields(action, fields)
        n_rows = await to_thread.run_sync(self._file.edit, edit, limiter=self._editing_threads)
        return write_json({"rows": to_count(n_rows)})

    async def describe(self, request: Request) -> Response:
        return write_json(await to_thread.run_sync(describe_model, await self._find_model()))

    async def report_health(self, request: Request) -> Response:
        return write_json({"status": "ok"})

    async def report_metrics(self, request: Request) -> Response:
        await self._find_model()
        return self.metrics.write()

    async def describe_routes(self, request: Request) -> Response:
        return write_json(self._description)

    async def _find_model(self) -> Model:
        if self._file.has_changed():
            await to_thread.run_sync(self._file.refresh)
        return self._file.model
