"""Opening a port, and running an application on it."""

import socket
import sys
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from tallybayes.errors import TallyError, quote
from tallybayes.server.guard import Access


def run_server(
    make_app: Callable[[Access], ASGIApp], host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve until a signal comes. `announce` gets the URL once the port is open. Port 0 is any free one."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError) as error:
        raise TallyError(f"cannot listen on {quote(host)}: {error}") from error
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    app = make_app(Access.from_environment(host, str(address[0])))
    # Unless the protocol is named, asyncio leaves Nagle's algorithm on, which delays each answer by 40 ms.
    with socket.socket(family, kind, protocol) as listener:
        if sys.platform != "win32":  # There this would let two servers take one port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(address)
            listener.listen()
        except OSError as error:
            raise TallyError(
                f"cannot listen on {host}, port {port}: {error.strerror or error}; "
                "--port 0 takes any free port"
            ) from error
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
