"""Writing a file so that a crash, a full disk or a second writer loses nothing."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tallybayes.errors import TallyError

_NAME = 60  # The most characters of a file's name that its draft and its lock can safely repeat.
_drafts: set[str] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:_NAME]}.{os.urandom(6).hex()}.tmp")
    _drafts.add(draft)
    try:
        if _is_device(path):
            with open(path, "wb") as file:
                yield file
            return
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TallyError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)
        _drafts.discard(draft)


def discard_drafts() -> None:
    """Remove the files that are being written, before the process ends abruptly."""
    for draft in list(_drafts):
        with suppress(OSError):
            os.unlink(draft)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other command is changing `path`, and keep them waiting in turn."""
    from filelock import FileLock

    if _is_device(path):
        yield
        return
    folder, name = os.path.split(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise TallyError(f"cannot write {path}: there is no folder {folder}")
    lock = FileLock(os.path.join(folder, f".{name[:_NAME]}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise TallyError(f"cannot lock {path}: {error.strerror or error}") from error
    try:
        _discard_stale_drafts(folder, name)
        yield
    finally:
        lock.release()


def _discard_stale_drafts(folder: str, name: str) -> None:
    """A writer that was killed leaves its draft, which may hold words that are forgotten later."""
    draft = re.compile(rf"\.{re.escape(name[:_NAME])}\.[0-9a-f]{{12}}\.tmp")
    with suppress(OSError):
        for stale in filter(draft.fullmatch, os.listdir(folder)):
            os.unlink(os.path.join(folder, stale))


def _is_device(path: str | os.PathLike[str]) -> bool:
    """Whether this is something that cannot be replaced, such as a device or a pipe."""
    return os.path.exists(path) and not os.path.isfile(path)
