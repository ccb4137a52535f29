"""Stopping the command on Ctrl-C, SIGTERM or SIGHUP: soon, quietly, and with no draft left behind."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tallybayes._util import atomic

_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # Windows has no hang-up, and only it has Ctrl-Break.
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_GRACE_SECONDS = 0.4


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Make a signal unwind the block and exit with 128 plus its number. An ignored signal stays ignored."""
    status = 0

    def unwind(number: int, frame: object) -> None:
        nonlocal status
        if not status:  # A second signal must not interrupt the cleaning up.
            status = 128 + number
            # A library that is interrupted as it loads may print a traceback, or raise an error of its own.
            sys.stderr = io.StringIO()
            sys.exit(status)

    try:
        _start_watchdog()
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, unwind)
        yield
    finally:
        if status:
            atomic.discard_drafts()
            with suppress(OSError):
                sys.stdout.flush()  # If this blocks, the watchdog can still end it, which it cannot later.
            silence_standard_output()
            sys.exit(status)


def silence_standard_output() -> None:
    """Drop what is still to be printed, or Python would complain of a closed pipe as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _start_watchdog() -> None:
    """Start a thread that ends the process soon after a signal, since handlers wait for native calls."""
    reader, writer = os.pipe()
    if sys.platform != "win32":  # Windows does not ask for this, and its older Pythons cannot do it.
        os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)

    def watch() -> None:
        while (number := os.read(reader, 1)[0]) not in _SIGNALS:
            pass
        time.sleep(_GRACE_SECONDS)
        atomic.discard_drafts()
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()
