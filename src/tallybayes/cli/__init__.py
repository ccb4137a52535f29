"""The `tallybayes` command. Each subcommand's module is imported only when it is run."""

import gc
import importlib
import os
import signal
import sys
import threading
import time
from typing import NoReturn

import click

from tallybayes import __version__, saving
from tallybayes.errors import TallyError

_HOMES = {
    "train": "train",
    "predict": "predict",
    "test": "test",
    "explain": "explain",
    "info": "info",
    "compare": "compare",
    "audit": "audit",
    "learn": "edit",
    "forget": "edit",
    "merge": "edit",
    "relabel": "edit",
    "tune": "edit",
    "shrink": "shrink",
    "export": "export",
}
_INTERRUPTED, _PIPE_CLOSED = 128 + signal.SIGINT, 128 + signal.SIGPIPE
_GRACE_SECONDS = 0.4


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"tallybayes.cli.{_HOMES[cmd_name]}"), cmd_name
        )
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def tallybayes() -> None:
    """Turn labelled text and tables into a Naive Bayes classifier, held as one linear model."""


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status. A user's mistake is 2, with a message."""
    from tallybayes.cli import console

    try:
        with console.showing_notices(), tallybayes.make_context("tallybayes", list(arguments)) as context:
            tallybayes.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (TallyError, OSError) as error:
        console.tell(f"error: {error}")
        return 2
    except MemoryError:
        console.tell("error: out of memory; --buckets or --features words makes a smaller model")
        return 2
    return 0


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here needs them, and they slow the start.
    gc.set_threshold(100_000)  # Importing makes many objects and no garbage.
    _fill_closed_streams()
    _stop_soon_after_interrupt()
    status = run(sys.argv[1:])
    gc.freeze()  # Nor is there any to look for on the way out.
    if status == _PIPE_CLOSED:  # Python would complain as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _fill_closed_streams() -> None:
    """What is written to a closed stream is dropped, and no file of ours may take its descriptor."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            if name != "stdin":  # That stays None, so that reading it is an error.
                setattr(sys, name, os.fdopen(descriptor, "w", encoding="utf-8"))


def _stop_soon_after_interrupt() -> None:
    """Python acts on Ctrl-C only between native calls. A thread ends the process if that takes long."""
    listening, ringing = os.pipe()
    os.set_blocking(ringing, False)
    signal.set_wakeup_fd(ringing)

    def watch() -> None:
        while os.read(listening, 1) != bytes([signal.SIGINT]):
            pass
        time.sleep(_GRACE_SECONDS)
        saving.discard_drafts()
        os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
