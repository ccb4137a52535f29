"""The command `serve`, which answers requests over HTTP."""

import os
import sys
from functools import partial

import click

from tallybayes import server
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options, summary
from tallybayes.errors import TallyError
from tallybayes.modelfile.overwrite import check_standard_output


@click.command()
@options.model
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen. Off loopback, set TALLYBAYES_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=8000,
    show_default=True,
    help="0 is any free one.",
)
@click.option("--writable", is_flag=True, help="Let /learn and /forget change MODEL.")
@options.moved_encoder
@click.option("--threads", type=int, metavar="N", help="How many threads to use.  [default: all cores]")
def serve(path: str, host: str, port: int, writable: bool, encoder: str | None, threads: int | None) -> None:
    """Answer with MODEL over HTTP, and show a page to try it on.

    POST {"rows": ["a text", ...]} to /predict. If MODEL is replaced, the next answer comes from the new one.
    """
    server.require_libraries()
    from tallybayes.server.listen import run_server
    from tallybayes.server.model_api import make_model_app
    from tallybayes.server.model_file import ModelFile

    check_standard_output([path])
    if os.path.exists(path) and not os.path.isfile(path):
        raise TallyError(f"cannot serve {path}: it is not an ordinary file")
    file = ModelFile(path, encoder, thread_count(threads))
    if writable:
        file.prepare_to_edit()

    def announce(url: str) -> None:
        console.print_result(f"Serving {path} ({summary.describe_size(file.model)}) at {url}")
        sys.stdout.flush()

    run_server(partial(make_model_app, file, writable), host, port, announce)
