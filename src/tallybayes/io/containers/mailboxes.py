"""Finding the mailboxes in a folder. Mail programs give them no extension."""

import os
import re

from tallybayes.io.containers.listing import Listing
from tallybayes.io.readers.request import FilePart
from tallybayes.io.stream import Storage

_EXAMINED_FILES = 200
_BOOKKEEPING = re.compile(
    r".*\.msf|(?:msgFilterRules|popstate)\.dat|(?:filter|junk)log\.html|table_of_contents"
)
"""Matches the names of the files that Thunderbird and Apple Mail keep beside their mailboxes."""


def find_mailboxes(folder: FilePart, bare: list[str], listing: Listing, storage: Storage) -> list[str]:
    """Return those of the files with no extension that are mailboxes.

    One has Thunderbird's index beside it, or holds several messages. Among many files, only the largest are
    opened, since the others are most likely a text or a message each.
    """
    names = set(listing.files)
    paths = {
        file: os.path.join(folder.path or "", file)
        for file in bare
        if os.path.basename(os.path.dirname(file)) not in ("cur", "new")
    }
    largest = set(paths)
    if len(paths) > _EXAMINED_FILES:
        largest = set(sorted(paths, key=lambda file: -storage.size(paths[file]))[:_EXAMINED_FILES])
    return [
        file
        for file, path in paths.items()
        if f"{file}.msf" in names
        or (file in largest and _has_several_messages(path, os.path.join(folder.name, file), storage))
    ]


def is_bookkeeping(file: str) -> bool:
    """Tell whether a file beside a mailbox is an index or a setting of a mail program."""
    return _BOOKKEEPING.fullmatch(os.path.basename(file)) is not None


def _has_several_messages(path: str, name: str, storage: Storage) -> bool:
    with storage.open(path, name, "utf-8") as stream:
        head = stream.peek()
    if not head.startswith(b"From "):
        return False
    from tallybayes.io.readers.mail import mbox

    return mbox.starts_with_envelope(head) and (
        mbox.has_several_messages(head) or len(head) < storage.size(path)
    )
