"""Writing a file so that a crash, a full disk or a second writer loses nothing.

New contents go to a draft, a hidden file beside the target that is renamed over it once it is whole. A
writer holds an `flock` on its draft. The system releases that when the process dies, so any other writer
can tell an abandoned draft from a live one without a lock file. Windows has no `flock`, but refuses to
remove a file that is open, which serves as well.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tallybayes.errors import TallyError

# A character takes up to 4 bytes and a file name up to 255, so only this many characters of the target's
# name fit in the names made from it. Version 0.1.0 has the same lock name for names of up to 60 characters,
# and must go on taking turns with this one.
_LOCK_CHARACTERS = 60
_DRAFT_CHARACTERS = 56

# One listing of a folder serves a further write for each so many names in it. Otherwise the time to fill a
# folder would grow as the square of its size.
_NAMES_PER_WRITE = 256
_RENAME_WAITS = (0.01, 0.05, 0.2, 0.5, 1, 2)  # In seconds.

_drafts: set[str] = set()
_listings: dict[str, tuple[list[str], int]] = {}
"""For each large folder, the drafts that it had, and how many more writes may rely on that."""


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
            if sys.platform == "win32":  # Windows cannot rename an open file.
                file.close()
            rename_over(file.name, target)  # With its lock gone, it would look abandoned.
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
        # In a folder such as /proc, no file can be created and the error is "no such file". The library takes
        # that for a race with another process, and would try again for ever.
        with suppress(FileExistsError, PermissionError):
            open(lock.lock_file, "xb").close()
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


def rename_over(source: str, target: str) -> None:
    """Put one file in the place of another. Windows refuses while a reader has it open, so wait a little."""
    for seconds in _RENAME_WAITS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(seconds)
    os.replace(source, target)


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
                _mark_live(file)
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
    for name in filter(pattern.fullmatch, _list_drafts(folder)):
        with suppress(OSError):
            _remove_unless_live(os.path.join(folder, name))


def _list_drafts(folder: str) -> list[str]:
    """Return the names in a folder that may be drafts. In a large folder, the newest may be missing."""
    names, uses = _listings.pop(folder, ([], 0))
    if uses:
        uses -= 1
    else:
        try:
            names = os.listdir(folder)
        except OSError:
            return []
        uses = len(names) // _NAMES_PER_WRITE
        names = [name for name in names if name.startswith(".") and name.endswith(".tmp")]
    if uses:
        _listings[folder] = names, uses
    return names


def _mark_live(draft: BinaryIO) -> None:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # Where there are no locks, no draft counts as abandoned.
            fcntl.flock(draft, fcntl.LOCK_EX)


def _remove_unless_live(draft: str) -> None:
    """Remove a draft. Raise OSError if its writer lives, or if the file system cannot tell."""
    if sys.platform == "win32":
        os.unlink(draft)
    else:
        import fcntl

        with _open_descriptor(draft) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(draft)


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
