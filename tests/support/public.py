"""What tests need to know about a model, found as a user would find it."""

import io
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from support import documented

from tallybayes import cli, load


def run(*arguments):
    """Runs the command in this process, and returns what it prints. It must succeed."""
    with redirect_stdout(io.StringIO()) as printed:
        status = cli.run([str(argument) for argument in arguments])
    assert status == 0, arguments
    return printed.getvalue()


def digest(model):
    found = model.info()["tally_digest"]
    assert found, "the model has no counts"
    return found


def saved_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "m.tally"))
        return path.read_bytes()


def header(model):
    """The header of the model's file, as docs/internals/format.md describes it."""
    return documented.opened(saved_bytes(model))[0]


def shrunk_to(model, size):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "m.tally"))
        run("shrink", path, "-o", small := Path(folder, "small.tally"), "--size", size)
        return load(small)
