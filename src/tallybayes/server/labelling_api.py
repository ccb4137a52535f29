"""The routes behind the page of the command `label`."""

import asyncio
import secrets
from functools import partial
from typing import Any, Literal

import numpy as np
from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tallybayes.features.schema import Schema
from tallybayes.inspection.explain import Explanation, explain_row
from tallybayes.inspection.highlight import to_plain_text
from tallybayes.kinds.tokens.spellings import END, START
from tallybayes.kinds.vector import VectorColumn
from tallybayes.labelling.chooser import RANDOM_EVERY, Choice
from tallybayes.labelling.review import MIN_RANDOM_ROWS
from tallybayes.labelling.session import Session
from tallybayes.server.answers import SHOWN_CHARACTERS, shade_texts
from tallybayes.server.app import make_app
from tallybayes.server.guard import Access
from tallybayes.server.messages import parse_fields, read_body, write_json

_SUGGESTIONS = 3
_REASONS = 4


def make_labelling_app(session: Session, access: Access) -> ASGIApp:
    api = _LabellingApi(session)
    actions = [
        Route(f"/{name}", partial(api.act, name), methods=["POST"]) for name in ("label", "skip", "undo")
    ]
    return make_app([Route("/state", api.show), *actions], "label", access)


class _LabellingApi:
    """The session is used only on the event loop, so one request at a time. Reviews run on a thread."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._reviewing: asyncio.Task[None] | None = None
        # An action names the turn that the user saw, so that a second tab cannot label the wrong row.
        self._turn = secrets.token_hex(8)

    async def show(self, request: Request) -> Response:
        session = self._session
        return write_json(
            {
                "turn": self._turn,
                "file": session.file.path,
                "row": session.current and _describe_row(session, session.current),
                "classes": sorted(session.count_classes().items(), key=lambda item: -item[1]),
                "labelled": session.n_labelled,
                "waiting": session.n_waiting,
                "last": session.history[-1].label if session.history else None,
                "curve": [estimate._asdict() for estimate in session.review.curve],
                "first_estimate_at": MIN_RANDOM_ROWS * RANDOM_EVERY,
                "is_reviewing": self._reviewing is not None,
            }
        )

    async def act(self, action: Literal["label", "skip", "undo"], request: Request) -> Response:
        session = self._session
        fields = parse_fields(await read_body(request), ["turn", "label"] if action == "label" else ["turn"])
        if fields["turn"] != self._turn:
            raise HTTPException(
                409, "this page was out of date, so nothing was changed; here is the current row"
            )
        if action == "label":
            session.label(fields["label"])
        elif action == "skip":
            session.skip()
        else:
            session.undo()
        self._turn = secrets.token_hex(8)
        if self._reviewing is None and session.is_review_due:
            self._reviewing = asyncio.create_task(self._review())
        return await self.show(request)

    async def _review(self) -> None:
        try:
            while self._session.is_review_due:
                self._session.review = await to_thread.run_sync(self._session.start_review())
        finally:
            self._reviewing = None


def _describe_row(session: Session, choice: Choice) -> dict[str, Any]:
    columns = session.schema.columns
    texts = {column.name for column in columns if column.is_text}
    vectors = {column.name for column in columns if isinstance(column, VectorColumn)}
    fields = [
        {"name": name, "text": _shorten(cell), "is_text": name in texts}
        for name, cell in zip(session.table.columns, session.table.cells(choice.row), strict=True)
        if name not in vectors
    ]
    return {"fields": fields, "is_random": choice.is_random, "suggestions": _suggest(session, choice.row)}


def _suggest(session: Session, row: int) -> list[dict[str, Any]]:
    """Return the likeliest classes, each with what speaks for it against the best of the others."""
    model, values = session.make_model(), session.read_row(row)
    if len(model.classes) < 2:
        return []
    likeliest = np.argsort(model.decide(values).scores[0], kind="stable")[::-1][:_SUGGESTIONS]
    explanations = [explain_row(model, values, label=model.classes[index]) for index in likeliest]
    return [
        {
            "label": each.label,
            "probability": each.probability,
            "words": _list_reasons(each, model.schema),
            "texts": list(shade_texts(each).items()),
        }
        for each in explanations
    ]


def _list_reasons(explanation: Explanation, schema: Schema) -> list[str]:
    """Name the strongest words and values. The row is in view, so a word needs no column's name."""
    names = [each.feature for each in explanation.features if each.contribution > 0]
    names = [name for name in names if START not in name and END not in name][: 2 * _REASONS]
    for column in schema.columns:
        if column.is_text:
            names = [name.removeprefix(schema.name_feature(column, "")) for name in names]
    return list(dict.fromkeys(names))[:_REASONS]


def _shorten(cell: str) -> str:
    return to_plain_text(cell[:SHOWN_CHARACTERS]) + " …" * (len(cell) > SHOWN_CHARACTERS)
