"""Read an encoder's folder and compute its checksum, once for as long as its files stay the same."""

import hashlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tallybayes.encoder.cache import LruCache
from tallybayes.encoder.errors import EncoderError, summarise
from tallybayes.encoder.graph import GRAPH_FILES, choose_graph, list_external_data, refuse_quantised
from tallybayes.encoder.settings import (
    SETTINGS_FILES,
    TOKENIZER_FILE,
    Settings,
    find_pooling_file,
    read_settings,
)
from tallybayes.errors import quote

_CLOCK_TICK_NS = 20_000_000  # A file that is written twice within this time may keep its time stamp.


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


@dataclass(frozen=True)
class EncoderFolder:
    """An encoder's files on this machine: a user's folder, or a snapshot in the Hugging Face cache."""

    path: Path
    graph: str
    external_data: dict[str, str]
    settings: Settings
    checksum: str
    stamps: dict[str, _Stamp | None]
    """The state of each file that matters, by its full path. None is a file that was absent."""


_folders: LruCache[str, EncoderFolder] = LruCache(64)


def read_folder(path: str) -> EncoderFolder:
    """Describe the encoder in a folder. If no file has changed since the last call, none is opened."""
    known = _folders.get(path)
    if known and all(_stamp(file) == stamp for file, stamp in known.stamps.items()):
        return known
    if not os.path.isdir(path):
        fault = "is a file, not a folder" if os.path.exists(path) else "is a folder that does not exist"
        raise EncoderError(fault, "give the folder that holds tokenizer.json, or a hub name as OWNER/MODEL")
    started = time.time_ns()
    try:
        folder = _read_files(Path(path))
    except OSError as error:
        raise EncoderError(f"cannot be read ({summarise(error)})", "check its files' permissions") from error
    if all(abs(started - stamp.changed_ns) > _CLOCK_TICK_NS for stamp in folder.stamps.values() if stamp):
        _folders.put(path, folder)
    return folder


def _read_files(path: Path) -> EncoderFolder:
    usual = (*GRAPH_FILES, TOKENIZER_FILE, *SETTINGS_FILES)
    stamps = {str(path / file): _stamp(path / file) for file in usual}
    graph = choose_graph([file for file in usual if (path / file).is_file()])
    refuse_quantised(path, graph)
    external_data = list_external_data(path, graph)
    for file in filter(None, (find_pooling_file(path), *external_data.values())):
        stamps[str(path / file)] = _stamp(path / file)
    for file in external_data.values():
        if not (path / file).is_file():
            raise EncoderError(f"lacks {quote(file)}, which holds its weights", "copy the whole folder")
    settings = read_settings(path)
    hashed = (graph, TOKENIZER_FILE, *external_data.values())
    checksum = _compute_checksum([path / file for file in hashed], settings)
    return EncoderFolder(path, graph, external_data, settings, checksum, stamps)


def _compute_checksum(files: list[Path], settings: Settings) -> str:
    """Hash all that decides the vectors. Model files hold the result, so this recipe must never change."""
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    recipe = [digests, settings.pooling, settings.max_tokens, settings.prompt, settings.lower_case]
    return hashlib.sha256(json.dumps(recipe).encode()).hexdigest()


def _stamp(path: str | Path) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
