"""Lets long work say which stage it has reached, so that the command can show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("stage listener", default=None)


def start_stage(name: str) -> None:
    """Tell the listener, if there is one, that a stage such as "tuning" has begun."""
    if (listener := _listener.get()) is not None:
        listener(name)


@contextmanager
def watch_stages(listener: Callable[[str], None]) -> Iterator[None]:
    """Call `listener` with the name of each stage that begins inside this block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
