"""`Batcher`: answering together the few texts of requests that arrive together.

Scoring one short text is nearly all overhead, so eight cost little more than one. No request waits for
another: a batch is whatever came in one turn of the event loop.
"""

import asyncio
from itertools import islice
from typing import TypeAlias

from tallybayes.model.model import Model
from tallybayes.server.answers import Answers, list_answers
from tallybayes.server.rows import Rows

_Waiting: TypeAlias = list[tuple[Rows, asyncio.Future[Answers]]]


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[tuple[Model, int], _Waiting] = {}
        self._last_client: object = None

    async def answer(self, model: Model, rows: Rows, top: int, client: object) -> Answers:
        """Answer a few rows on the event loop. `client` is the address and port that they came from."""
        # A connection sends one request at a time, so while it is the only one there is nothing to batch.
        is_alone, self._last_client = client == self._last_client, client
        # Only texts are batched: another cell may be at fault, and its error must go to its own request.
        if is_alone or not (model.schema.has_text and all(isinstance(row, str) for row in rows)):
            return list_answers(model, rows, 1, top)
        loop = asyncio.get_running_loop()
        if (model, top) not in self._waiting:
            loop.call_soon(self._answer_waiting, model, top)
        result: asyncio.Future[Answers] = loop.create_future()
        self._waiting.setdefault((model, top), []).append((rows, result))
        return await result

    def _answer_waiting(self, model: Model, top: int) -> None:
        waiting = [(rows, result) for rows, result in self._waiting.pop((model, top)) if not result.done()]
        try:
            answers = iter(list_answers(model, [row for rows, _ in waiting for row in rows], 1, top))
        except Exception as error:
            for _, result in waiting:
                result.set_exception(error)
            return
        for rows, result in waiting:
            result.set_result(list(islice(answers, len(rows))))
