"""The OpenAPI description of the command `serve`."""

from typing import Any, TypeAlias

from tallybayes import __version__
from tallybayes.server.edits import MAX_ID_CHARACTERS
from tallybayes.server.messages import MAX_BODY_BYTES
from tallybayes.server.rows import MAX_EXPLAINED_ROWS, MAX_ROWS

MAX_TOP = 100

_Json: TypeAlias = dict[str, Any]

_NUMBER, _TEXT, _FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
_LABEL = {"type": ["string", "integer", "boolean"]}
_ROW = {"type": ["string", "object"], "description": "A text, or an object with a field for each column."}


def describe_api(is_writable: bool, has_token: bool) -> _Json:
    labels = {"anyOf": [_LABEL, _list_of(_LABEL)], "description": "A list, if a row may have several labels."}
    answer = _object(
        {"predicted": labels, "probability": {"anyOf": [_NUMBER, _list_of(_NUMBER)]}, "sure": _FLAG}
    )
    explanation = _object(
        {
            "predicted": labels,
            "label": _LABEL,
            "against": {"anyOf": [_LABEL, {"type": "null"}]},
            **dict.fromkeys(["probability", "bias", "margin"], _NUMBER),
            "features": _list_of(_object({"feature": _TEXT, "contribution": _NUMBER})),
            "texts": {
                "type": "object",
                "additionalProperties": _list_of({"type": "array", "prefixItems": [_TEXT, _NUMBER]}),
            },
        }
    )
    top = {"type": "integer", "minimum": 1, "maximum": MAX_TOP, "description": "Adds predicted_2 and so on."}
    paths = {
        "/predict": _post(
            "Answer each row.",
            _object({"rows": _list_of(_ROW, MAX_ROWS)}, top=top),
            _object({"answers": _list_of(answer)}),
        ),
        "/explain": _post(
            "Say why each row gets its label.",
            _object({"rows": _list_of(_ROW, MAX_EXPLAINED_ROWS)}, label=_LABEL, against=_LABEL),
            _object({"explanations": _list_of(explanation)}),
        ),
        "/info": {"get": _operation("Describe the model, as `info --json` does.", {"type": "object"})},
        "/health": {"get": {**_operation("Show that it is up.", _object({"status": _TEXT})), "security": []}},
        "/metrics": {"get": _operation("Report metrics for Prometheus.", _TEXT, "text/plain")},
    }
    if is_writable:
        edit = _object(
            {"rows": _list_of(_ROW, MAX_ROWS), "labels": _list_of(labels, MAX_ROWS)},
            id={
                "type": ["string", "integer"],
                "maxLength": MAX_ID_CHARACTERS,
                "description": "A retry with the same id is not applied twice.",
            },
            new_classes={**_FLAG, "description": "Allows labels that the model lacks."},
        )
        size = _object({"rows": {**_NUMBER, "description": "How many rows the model had after the edit."}})
        paths["/learn"] = _post("Add rows to the model, and save it.", edit, size)
        paths["/forget"] = _post("Take rows out of the model, and save it.", edit, size)
    limit = f"A request's body may have up to {MAX_BODY_BYTES // 2**20} MiB."
    return {
        "openapi": "3.1.0",
        "info": {"title": "tallybayes", "version": __version__, "description": limit},
        "paths": {
            path: {method: {"operationId": path[1:], **each} for method, each in operations.items()}
            for path, operations in paths.items()
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_token else [],
    }


def _post(summary: str, body: _Json, result: _Json) -> _Json:
    content = {"application/json": {"schema": {**body, "additionalProperties": False}}}
    return {"post": {**_operation(summary, result), "requestBody": {"required": True, "content": content}}}


def _operation(summary: str, result: _Json, media_type: str = "application/json") -> _Json:
    error = {"application/json": {"schema": _object({"error": _TEXT})}}
    responses = {
        "200": {"description": "It succeeded.", "content": {media_type: {"schema": result}}},
        "default": {"description": "It was refused, and `error` says why.", "content": error},
    }
    return {"summary": summary, "responses": responses}


def _object(required: _Json, **optional: _Json) -> _Json:
    return {"type": "object", "required": list(required), "properties": {**required, **optional}}


def _list_of(item: _Json, most: int | None = None) -> _Json:
    return {"type": "array", "items": item, **({} if most is None else {"maxItems": most})}
