"""The bodies of requests to `serve`, given to its application with no socket. None may make it fail.

An input is one byte that chooses the model and the route, and then the body.
"""

import asyncio
import json

import harness
from modelfile import kinds

from tallybayes.server.guard import Access
from tallybayes.server.model_api import make_model_app
from tallybayes.server.model_file import ModelFile

ROWS = [
    "my invoice",
    {"text": "late", "plan": "free", "seats": 2.5, "opened": "2024-03-05 10:00", "share": 2},
]
EDIT = {"rows": ROWS, "labels": ["bill", "bug"]}
BODIES = {
    "/predict": [{"rows": ROWS, "top": 2}, {"rows": [{"text": None, "plan": ["a"], "seats": {"n": True}}]}],
    "/explain": [{"rows": ROWS, "label": "bill", "against": "bug"}],
    "/learn": [EDIT, {"rows": ROWS, "labels": [["a", 1], []], "new_classes": True, "id": "x"}],
    "/forget": [EDIT | {"id": 7}],
}
TARGETS = [(kind, route) for kind in ("text", "table", "mixed", "multilabel", "dates") for route in BODIES]
MODEL = harness.SCRATCH / "served.tally"
LOOP = asyncio.new_event_loop()


async def post(route: str, body: bytes) -> tuple[int, object]:
    app = make_model_app(ModelFile(str(MODEL)), True, Access("localhost", True, None))
    scope = {"type": "http", "method": "POST", "path": route, "headers": [(b"host", b"localhost")]}
    sent = []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    await app(scope, receive, send)
    return sent[0]["status"], json.loads(sent[1]["body"])


def one_input(data: bytes) -> None:
    kind, route = TARGETS[sum(data[:1]) % len(TARGETS)]
    for path in harness.SCRATCH.iterdir():  # An earlier input's edits must not matter.
        path.unlink()
    MODEL.write_bytes(kinds.file(kind))
    status, answer = LOOP.run_until_complete(post(route, data[1:]))
    assert status in (200, 400, 413, 422), (status, answer)


harness.fuzz(
    one_input,
    (
        bytes([index]) + json.dumps(body).encode()
        for index, (_, route) in enumerate(TARGETS)
        for body in BODIES[route]
    ),
)
