"""Writing a file so that a crash, a full disk or a second writer loses nothing.

New contents go to a draft, a hidden file beside the target that is renamed over it once it is whole. A
writer holds an `flock` on its draft. The system releases that when the process dies, so any other writer
can tell an abandoned draft from a live one without a lock file.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tallybayes.errors import TallyError

# A character takes up to 4 bytes and a file name up to 255, so only this many characters of the target's
# name fit in the names made from it. Version 0.1.0 has the same lock name for names of up to 60 characters,
# and must go on taking turns with this one.
_LOCK_CHARACTERS = 60
_DRAFT_CHARACTERS = 56

_drafts: set[str] = set()


@contextmanager
def replace_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk.

    A device or a pipe is written directly. Drafts that killed writers of `path` left behind are removed.
    """
    try:
        if _is_device(path):
            with open(path, "wb") as file:
                yield file
            return
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        stem = _shorten_name(name, _DRAFT_CHARACTERS)
        _remove_abandoned_drafts(folder, stem, digits=16)
        with _open_draft(folder, stem) as file:
            with suppress(FileNotFoundError):
                os.chmod(file.name, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if os.name != "posix":  # Windows cannot rename an open file.
                file.close()
            os.replace(file.name, target)  # With its lock gone, it would look abandoned.
        sync_folder(folder)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TallyError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def lock_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other command is changing `path`, and keep the others waiting in turn."""
    from filelock import FileLock

    if _is_device(path):
        yield
        return
    folder, name = os.path.split(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise TallyError(f"cannot write {path}: there is no folder {folder}")
    lock = FileLock(os.path.join(folder, f".{_shorten_name(name, _LOCK_CHARACTERS)}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise TallyError(f"cannot lock {path}: {error.strerror or error}") from error
    try:
        # Version 0.1.0 gives its drafts 12 digits and no flock, so only this lock shows that their writer
        # is gone. It cuts long names short, so a draft with such a name may be another file's.
        if len(name) < _LOCK_CHARACTERS:
            _remove_abandoned_drafts(folder, name, digits=12)
        yield
    finally:
        lock.release()


def sync_folder(folder: str) -> None:
    """Make a rename survive a power cut. Some systems refuse, but the file is in place all the same."""
    with suppress(OSError), _open_descriptor(folder) as descriptor:
        os.fsync(descriptor)


def discard_drafts() -> None:
    """Remove the drafts that this process is writing, before it ends abruptly."""
    for draft in list(_drafts):
        with suppress(OSError):
            os.unlink(draft)


@contextmanager
def _open_draft(folder: str, stem: str) -> Iterator[BinaryIO]:
    """Create and lock a draft, and remove it afterwards unless it has been renamed."""
    while True:
        draft = os.path.join(folder, f".{stem}.{os.urandom(8).hex()}.tmp")
        _drafts.add(draft)
        try:
            with open(draft, "xb") as file:
                with suppress(OSError):  # Where there are no locks, no draft counts as abandoned.
                    _flock(file.fileno(), is_writer=True)
                if os.path.exists(draft):  # Another writer may have removed it before it was locked.
                    yield file
                    return
        finally:
            with suppress(OSError):
                os.unlink(draft)
            _drafts.discard(draft)


def _remove_abandoned_drafts(folder: str, stem: str, digits: int) -> None:
    """Remove the drafts of killed writers, which take space and may hold words that are forgotten later."""
    pattern = re.compile(rf"\.{re.escape(stem)}\.[0-9a-f]{{{digits}}}\.tmp")
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in filter(pattern.fullmatch, names):
        draft = os.path.join(folder, name)
        with suppress(OSError), _open_descriptor(draft) as descriptor:
            _flock(descriptor, is_writer=False)  # This fails while the writer lives.
            os.unlink(draft)


def _flock(descriptor: int, is_writer: bool) -> None:
    """Lock a draft. Raise OSError if its writer holds it, or if the system has no such locks."""
    if os.name != "posix":
        raise OSError("there is no flock")
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX if is_writer else fcntl.LOCK_SH | fcntl.LOCK_NB)


@contextmanager
def _open_descriptor(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _shorten_name(name: str, longest: int) -> str:
    """Return `name` if it has at most `longest` characters, or else its start and a digest of all of it."""
    if len(name) <= longest:
        return name
    import hashlib

    return f"{name[:40]}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}"


def _is_device(path: str | os.PathLike[str]) -> bool:
    """Tell whether `path` is something that cannot be replaced, such as a device or a pipe."""
    return os.path.exists(path) and not os.path.isfile(path)
