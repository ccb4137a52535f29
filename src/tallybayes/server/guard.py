"""`Guard`: who may talk to a server.

A browser lets any site's page send requests to any address, and names that site in `Origin`. A site can also
point its own name at 127.0.0.1, and so pass for the server's origin, but `Host` then has that name.
"""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tallybayes.errors import TallyError, quote
from tallybayes.server.messages import write_error

TOKEN_VARIABLE = "TALLYBAYES_TOKEN"

_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^\]]*)\]|(?P<name>[^:]*))(?::[0-9]+)?")


@dataclass(frozen=True)
class Access:
    """Where a server listens, and so what it asks of a request."""

    host: str
    """The name or the address that the user gave."""
    is_loopback: bool
    token: str | None

    @staticmethod
    def from_environment(host: str, address: str) -> "Access":
        """Read the token, for a `host` that stands for the IP `address`. Only loopback may go without one."""
        token, is_loopback = os.environ.get(TOKEN_VARIABLE) or None, _is_loopback(address)
        if token is None and not is_loopback:
            raise TallyError(
                f"other machines can reach {quote(host)}, so set {TOKEN_VARIABLE} to a secret, which every "
                "request must then send as 'Authorization: Bearer SECRET'"
            )
        if token is not None and not re.fullmatch("[!-~]+", token):
            raise TallyError(f"{TOKEN_VARIABLE} must be printable ASCII with no spaces, to fit in a header")
        return Access(host, is_loopback, token)


class Guard:
    """Refuses a request with a foreign `Origin` or `Host`, or without the token.

    The `open_paths` hold nothing of the user's, and need no token.
    """

    def __init__(self, app: ASGIApp, access: Access, open_paths: frozenset[str]) -> None:
        self._app, self._access, self._open_paths = app, access, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._find_refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _find_refusal(self, scope: Scope) -> Response | None:
        access, headers = self._access, dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if access.is_loopback and not _names_this_machine(host, access.host):
            return write_error(403, f"the Host {quote(host)} is not this machine; use localhost or 127.0.0.1")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower()
            if origin not in (f"http://{host}", f"https://{host}"):
                return write_error(403, f"a page from the Origin {quote(origin)} may not use this server")
        if access.token is None or scope["path"] in self._open_paths:
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), access.token.encode()):
            return None
        cause = f"send the server's {TOKEN_VARIABLE} in the header 'Authorization: Bearer TOKEN'"
        return write_error(401, cause, {"WWW-Authenticate": "Bearer"})


@lru_cache(16)
def _names_this_machine(header: str, own_name: str) -> bool:
    """Any port will do, since a tunnel may have changed it."""
    if (match := _HOST_AND_PORT.fullmatch(header)) is None:
        return False
    name = match["ipv6"] or match["name"] or ""
    return name in ("localhost", own_name.lower()) or _is_loopback(name)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
