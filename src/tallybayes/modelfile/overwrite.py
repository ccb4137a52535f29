"""Checks, made before any work, that an output will not destroy an input, a model or a user's file.

Files are compared by device and inode, so links and other spellings of a path count as the same file.
"""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO, TypeAlias

from tallybayes._util.typing import FilePath
from tallybayes.errors import TallyError
from tallybayes.modelfile.container import MAGIC

Inputs: TypeAlias = Iterable[FilePath | None]
"""The files that are read, as `FileSource.paths` lists them. None is standard input."""


def check_output(path: FilePath, inputs: Inputs = ()) -> None:
    """Raise `TallyError` unless something that is not a model, such as a report, may be written to `path`.

    It may replace any file but a model or one of the `inputs`.
    """
    _check_writable(path)
    _check_not_input(path, inputs)
    if _is_model(path):
        raise TallyError(f"{path} is a model, and would be lost; remove the file or choose another name")


def check_model_target(path: FilePath, force: bool = False, inputs: Inputs = ()) -> None:
    """Raise `TallyError` unless a model may be written to `path`.

    A model may go to a new file or a device, or replace an empty file or a model, even a damaged one.
    With `force` it may replace any other file too, but never one of the `inputs`.
    """
    _check_writable(path)
    _check_not_input(path, inputs)
    if not force and os.path.isfile(path) and os.path.getsize(path) and not _is_model(path):
        raise TallyError(
            f"{path} is not a model, and would be lost; choose another name, "
            "or replace it with --force (force=True in Python)"
        )


def check_standard_output(inputs: Inputs = ()) -> None:
    """Raise `TallyError` if standard output is redirected to a model or to one of the `inputs`.

    Printing would damage that file, and a command that reads back its own output would never end.
    """
    if (output := _identify_stream(sys.stdout)) is None:
        return
    for path in inputs:
        if _identify_file(path) == output:
            name = "the file on standard input" if path is None else path
            raise TallyError(
                f"standard output goes to {name}, which is also an input; redirect it to another file"
            )
    if _is_model(f"/dev/fd/{sys.stdout.fileno()}"):
        raise TallyError("standard output goes to a model, and would damage it; redirect it to another file")


def is_input(path: FilePath, inputs: Inputs) -> bool:
    """Tell whether `path` is an ordinary file that is among the `inputs`, under any name."""
    output = _identify_file(path)
    return output is not None and output in map(_identify_file, inputs)


def _check_not_input(path: FilePath, inputs: Inputs) -> None:
    if is_input(path, inputs):
        raise TallyError(f"{path} is also an input, and would be lost; write to another name")


def _check_writable(path: FilePath) -> None:
    if not os.fspath(path):
        raise TallyError("the name of the output is empty; name a file")
    if os.path.isdir(path):
        raise TallyError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise TallyError(f"cannot write {path}: there is no folder {folder}")


def _is_model(path: FilePath) -> bool:
    """Tell whether `path` is an ordinary file that starts as every version of a model file does."""
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path):
            with open(path, "rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def _identify_file(path: FilePath | None) -> tuple[int, int] | None:
    """Return the device and inode of an ordinary file, or None for anything else."""
    return _identify_stream(sys.stdin) if path is None else _identify(path)


def _identify_stream(stream: TextIO | None) -> tuple[int, int] | None:
    try:
        return None if stream is None else _identify(stream.fileno())
    except (AttributeError, OSError, ValueError):  # It is closed, or is not backed by a file.
        return None


def _identify(file: FilePath | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
