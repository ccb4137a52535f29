"""Listing the files of a folder, in the form that an archive's files are listed in too."""

import os
from dataclasses import dataclass, field

from tallybayes.errors import TallyError

_HIDDEN_PREFIXES = (".", "__MACOSX")
_MAILDIR_FOLDERS = ("cur", "new", "tmp")
_SYSTEM_NAMES = ("Thumbs.db", "desktop.ini")


@dataclass(slots=True)
class Listing:
    """What a folder holds, at any depth. The paths are relative to it."""

    files: list[str] = field(default_factory=list)
    """The files that are not hidden, in the order in which to read them."""
    folders: set[str] = field(default_factory=set)
    """The subfolders, even the empty and the hidden ones."""

    def is_maildir(self, folder: str) -> bool:
        present = {name for name in _MAILDIR_FOLDERS if os.path.join(folder, name) in self.folders}
        return len(present) > 1 or present == {"cur"}

    def enter(self, folder: str) -> "Listing":
        """Return the listing of one subfolder."""
        prefix = os.path.join(folder, "")
        return Listing(
            [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)],
            {path.removeprefix(prefix) for path in self.folders if path.startswith(prefix)},
        )


def is_hidden(name: str) -> bool:
    """Whether a file or a folder of this name belongs to the operating system, or is not meant to be seen."""
    return name.startswith(_HIDDEN_PREFIXES) or name in _SYSTEM_NAMES


def is_in_maildir(path: str) -> bool:
    """Whether a file on disk is in the `cur` or the `new` of a Maildir."""
    above, parent = os.path.split(os.path.dirname(path))
    present = {name for name in _MAILDIR_FOLDERS if os.path.isdir(os.path.join(above, name))}
    return parent in ("cur", "new") and Listing(folders=present).is_maildir("")


def list_folder(root: str) -> Listing:
    """List a folder on disk in sorted order, with its own files before those of its subfolders."""
    listing = Listing()
    try:
        _walk(root, "", frozenset(), listing)
    except OSError as error:
        raise TallyError(f"cannot read {error.filename or root}: {error.strerror or error}") from error
    return listing


def _walk(root: str, folder: str, ancestors: frozenset[str], listing: Listing) -> None:
    path = os.path.join(root, folder)
    real = os.path.realpath(path)
    if real in ancestors:  # This is a link back to a folder above it.
        return
    with os.scandir(path) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    listing.files += [os.path.join(folder, e.name) for e in entries if not is_hidden(e.name) and e.is_file()]
    for entry in entries:
        if entry.is_dir():
            listing.folders.add(subfolder := os.path.join(folder, entry.name))
            if not is_hidden(entry.name):
                _walk(root, subfolder, ancestors | {real}, listing)
