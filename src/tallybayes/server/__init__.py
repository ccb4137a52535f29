"""The HTTP servers of the commands `serve` and `label`. They need the `serve` extra."""

from tallybayes.errors import import_extra


def require_libraries() -> None:
    """Raise `TallyError`, which names the extra, unless the other modules here can be imported."""
    for name in ("starlette", "uvicorn", "prometheus_client"):
        import_extra(name, "serve")
