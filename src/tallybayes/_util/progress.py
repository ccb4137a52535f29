"""Lets long work say which stage it has reached and how much is left, so that the command can show it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from tallybayes.errors import notice

ReportProgress: TypeAlias = Callable[[int, int], None]
"""Takes how much of some work is done, and how much there is in all."""
Tracker: TypeAlias = Callable[[str], AbstractContextManager[ReportProgress]]

_SETTLING_SECONDS = 5  # The time left is not estimated from less work than this.
_LONG_SECONDS = 60

_tracker: ContextVar[Tracker | None] = ContextVar("work tracker", default=None)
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


def track_work(name: str) -> AbstractContextManager[ReportProgress]:
    """Begin slow work of a known size. If nobody watches, a long wait gets one notice of the time left."""
    return (_tracker.get() or _give_notice_if_long)(name)


@contextmanager
def watch_work(tracker: Tracker) -> Iterator[None]:
    """Let `tracker` show each piece of slow work that begins inside this block."""
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)


def describe_time_left(seconds: float) -> str:
    return f"about {seconds:.0f} s left" if seconds < 90 else f"about {seconds / 60:,.0f} min left"


@contextmanager
def _give_notice_if_long(name: str) -> Iterator[ReportProgress]:
    started, has_said = time.monotonic(), False

    def report(done: int, total: int) -> None:
        nonlocal has_said
        elapsed = time.monotonic() - started
        if has_said or not done or elapsed < _SETTLING_SECONDS:
            return
        if (left := elapsed * (total - done) / done) > _LONG_SECONDS:
            notice(f"{name}: {describe_time_left(left)}")
            has_said = True

    yield report
