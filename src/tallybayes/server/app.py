"""What both servers are made of: some routes and a page, behind the guard, with errors as JSON."""

from collections.abc import Sequence
from importlib import resources

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tallybayes.errors import TallyError, quote
from tallybayes.server.guard import Access, Guard
from tallybayes.server.messages import write_error

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
# A page runs only its own scripts, loads nothing from elsewhere, and cannot be framed by another site.
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def make_app(routes: Sequence[Route], page: str, access: Access) -> ASGIApp:
    """Serve the routes, and at `/` the page of that name in `pages/`."""
    files = {"/": f"{page}.html"} | {f"/{name}": name for name in (f"{page}.js", "common.js", "style.css")}
    app = Starlette(
        routes=[*routes, *(_serve_file(path, name) for path, name in files.items())],
        exception_handlers={HTTPException: _refuse, TallyError: _refuse, Exception: _report_failure},
    )
    return Guard(app, access, frozenset([*files, "/health"]))


def _serve_file(path: str, name: str) -> Route:
    content = (resources.files("tallybayes.server") / "pages" / name).read_bytes()

    async def send_file(request: Request) -> Response:
        return Response(content, 200, _PAGE_HEADERS, _MEDIA_TYPES[name.rpartition(".")[2]])

    return Route(path, send_file)


async def _refuse(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return write_error(422, error)
    path = quote(request.scope["path"])
    causes = {404: f"there is nothing at {path}", 405: f"{path} does not take {request.method}"}
    return write_error(error.status_code, causes.get(error.status_code, error.detail), error.headers)


async def _report_failure(request: Request, error: Exception) -> Response:
    return write_error(500, "the server failed; its standard error has the cause")
