"""Reading the JSON of a request, and writing that of an answer or of a refusal."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tallybayes.errors import quote, quote_all

MAX_BODY_BYTES = 8 * 2**20

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(value), status, headers, "application/json")


def write_error(status: int, cause: object, headers: Mapping[str, str] | None = None) -> Response:
    return write_json({"error": str(cause)}, status, headers)


def parse_fields(
    body: bytearray, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """Parse a body, which must be a JSON object with the `required` fields and no unknown ones."""
    try:
        text = body.decode("utf-8-sig" if body.startswith(b"\xef") else "utf-8")
        fields = _decode(text)
        if "\\ud" in text or "\\uD" in text:  # JSON can spell half of a surrogate pair, which is not text.
            json.dumps(fields, ensure_ascii=False).encode()
    except RecursionError as error:
        raise HTTPException(400, "the body is nested too deeply") from error
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON in UTF-8: {error}") from error
    if not isinstance(fields, dict):
        raise HTTPException(422, f"the body must be a JSON object with {quote_all(list(required))}")
    for name in fields:
        if name not in required and name not in optional:
            known = quote_all([*required, *optional])
            raise HTTPException(422, f"there is no field {quote(name)}; the fields are {known}")
    for name in required:
        if name not in fields:
            raise HTTPException(422, f"the body has no field {name!r}")
    return fields


async def read_body(request: Request) -> bytearray:
    body = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(
                413, f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB; send it in parts"
            )
        if not message.get("more_body"):
            return body
    raise HTTPException(400, "the connection closed before the body was whole")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it has {name}; write null for a missing value")


_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode
