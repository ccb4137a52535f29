"""The entry points of the `tallybayes` command.

Ctrl-C prints a traceback until `main` has started, so this module imports nothing that takes time.
"""

import gc
import os
import sys

INTERRUPTED, PIPE_CLOSED = 130, 141  # These are 128 plus SIGINT and SIGPIPE, as a shell reports them.


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status. A user's mistake is 2, with a message."""
    from tallybayes.cli import group

    return group.dispatch(arguments)


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    try:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing needs more, and they slow the start.
        gc.set_threshold(100_000)  # Importing makes many objects and no garbage.
        _fill_closed_streams()
        from tallybayes.cli import signals

        with signals.exit_on_signals():
            status = run(sys.argv[1:])
        if status == PIPE_CLOSED:
            signals.silence_standard_output()
    except KeyboardInterrupt:  # It came before the handlers were in place.
        status = INTERRUPTED
    gc.freeze()  # There is no garbage worth looking for on the way out.
    sys.exit(status)


def _fill_closed_streams() -> None:
    """What is written to a closed stream is dropped, and no file of ours may take its descriptor."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            if name != "stdin":  # That stays None, so that reading it is an error.
                setattr(sys, name, os.fdopen(descriptor, "w", encoding="utf-8"))
