"""The command `label`, which opens a page for labelling rows."""

import os
import sys
import threading
from functools import partial
from typing import Any

import click

from tallybayes import server
from tallybayes.cli import console, options
from tallybayes.cli.pick import unlabelled_columns
from tallybayes.errors import count_of
from tallybayes.io.files import FileSource
from tallybayes.training.options import TrainOptions, parse_names

# Tuning runs on a thread. After each of its many native calls, a request may wait this long for the GIL.
_SWITCH_SECONDS = 0.0005


@click.command()
@options.data
@click.option(
    "-o",
    "--output",
    metavar="LABELS.csv",
    required=True,
    help="The file of labelled rows, to start or resume.",
)
@click.option("--classes", metavar="a,b", help="Classes to offer from the start. The page can add more.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="[default: any free one]")
@unlabelled_columns
@options.reading
def label(
    specs: tuple[str, ...],
    output: str,
    classes: str | None,
    port: int,
    format: str | None,
    encoding: str,
    **given: Any,
) -> None:
    """Label the rows of DATA on a local page, which learns as you go.

    Each label is saved at once, in a file that train can read. Run the same command again to go on.
    """
    server.require_libraries()
    from tallybayes.labelling.session import Session
    from tallybayes.server.labelling_api import make_labelling_app
    from tallybayes.server.listen import run_server

    train_options = TrainOptions.from_arguments(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(output, data)
    with options.start_reading(data, given["label"]):
        session = Session(data, output, train_options, parse_names(classes))

    def announce(url: str) -> None:
        console.print_result(
            f"Labelling at {url} ({count_of(session.n_labelled, 'label')} in {output} so far)"
        )
        sys.stdout.flush()
        _open_browser(url)

    sys.setswitchinterval(_SWITCH_SECONDS)
    run_server(partial(make_labelling_app, session), "127.0.0.1", port, announce)


def _open_browser(url: str) -> None:
    """Without a desktop, Python would start a browser in the terminal, which cannot run the page."""
    import webbrowser

    has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    if has_desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
