"""The list of subcommands. Each one's module is imported only when it is run."""

import importlib
import sys

import click

from tallybayes import __version__
from tallybayes._util.pipes import is_closed_output
from tallybayes.cli import INTERRUPTED, PIPE_CLOSED
from tallybayes.errors import TallyError

_HOMES = {
    "train": "train",
    "predict": "predict",
    "test": "test",
    "explain": "explain",
    "info": "info",
    "compare": "compare",
    "audit": "audit",
    "pick": "pick",
    "label": "label",
    "learn": "edit",
    "forget": "edit",
    "merge": "edit",
    "relabel": "edit",
    "tune": "edit",
    "shrink": "shrink",
    "export": "export",
    "serve": "serve",
}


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


def dispatch(arguments: list[str]) -> int:
    """Run the subcommand that the arguments name, and turn its errors into a message and an exit status."""
    from tallybayes.cli import console

    try:
        with console.show_notices(), tallybayes.make_context("tallybayes", list(arguments)) as context:
            tallybayes.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except (TallyError, OSError) as error:
        if is_closed_output(error):
            return PIPE_CLOSED
        console.print_message(f"error: {error}")
        return 2
    except MemoryError:
        console.print_message("error: out of memory; --buckets or --features words makes a smaller model")
        return 2
    return 0
