"""Find an encoder: by the name that a user gives for training, or by the spec in a saved model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tallybayes.encoder.errors import EncoderError, UnreachableError
from tallybayes.encoder.folder import EncoderFolder, read_folder
from tallybayes.encoder.hub import download_snapshot, find_snapshot
from tallybayes.encoder.libraries import import_onnxruntime, import_tokenizers
from tallybayes.encoder.session import Session, load_session
from tallybayes.encoder.spec import EncoderSpec, is_hub_name, resolve_name
from tallybayes.errors import TallyError, notice

_RELOCATE = (
    "point to the encoder that the model was trained with, by --encoder FOLDER "
    "(load(path, encoder=...) in Python)"
)


def find_encoder(name_or_folder: str | os.PathLike[str]) -> EncoderSpec:
    """Describe the encoder in a folder or on the Hugging Face Hub, downloading it if need be.

    Raises TallyError if it cannot be found or cannot be run as its settings ask.

        spec = find_encoder("Xenova/all-MiniLM-L6-v2")
        spec.width  # 384
    """
    name = resolve_name(name_or_folder)
    _require_libraries()
    with name_encoder_in_errors(name):
        if is_hub_name(name):
            folder = _fetch_latest(name)
            revision = folder.path.name
        else:
            folder, revision = read_folder(name), None
        return EncoderSpec(name, revision, folder.checksum, load_session(folder).width)


def open_encoder(spec: EncoderSpec) -> Session:
    """Return the session for a spec, after checking that its place still holds the same encoder."""
    _require_libraries()
    with name_encoder_in_errors(spec.name, _RELOCATE):
        folder = _fetch_pinned(spec) if is_hub_name(spec.name) else _read_absolute_folder(spec.name)
        if folder.checksum != spec.checksum:
            raise EncoderError(
                "has other weights or settings than the model was trained with "
                f"(its checksum begins {folder.checksum[:12]}, not {spec.checksum[:12]})"
            )
        session = load_session(folder)
        if session.width != spec.width:
            raise EncoderError(f"gives {session.width:,} dimensions, but the model expects {spec.width:,}")
    return session


@contextmanager
def name_encoder_in_errors(name: str, remedy: str | None = None) -> Iterator[None]:
    """Raise an `EncoderError` as a `TallyError` that names the encoder and a way out."""
    try:
        yield
    except EncoderError as error:
        if remedy and isinstance(error, UnreachableError):
            remedy = f"connect to the network once, or {remedy}"
        raise TallyError(f"the encoder {name!r:.500} {error}: {remedy or error.remedy}") from error


def _require_libraries() -> None:
    """Report a missing extra now, and not after a long download."""
    import_onnxruntime()
    import_tokenizers()


def _read_absolute_folder(name: str) -> EncoderFolder:
    if not os.path.isabs(name):
        raise EncoderError("is neither a hub name nor a folder on this machine")
    return read_folder(name)


def _fetch_latest(name: str) -> EncoderFolder:
    """Return the hub's main branch or, with no network, the copy that was last downloaded."""
    try:
        return read_folder(download_snapshot(name, None))
    except UnreachableError:
        if cached := _read_cached(name, None):
            notice(f"the Hugging Face Hub cannot be reached, so the cached copy of {name} is used")
            return cached
        raise


def _fetch_pinned(spec: EncoderSpec) -> EncoderFolder:
    """Return the spec's revision. The hub is asked only if the cache has no copy with the right checksum."""
    cached = _read_cached(spec.name, spec.revision)
    if cached and cached.checksum == spec.checksum:
        return cached
    try:
        return read_folder(download_snapshot(spec.name, spec.revision))
    except UnreachableError:
        if cached:
            return cached
        raise


def _read_cached(name: str, revision: str | None) -> EncoderFolder | None:
    if snapshot := find_snapshot(name, revision):
        with suppress(EncoderError):  # The snapshot may be incomplete.
            return read_folder(snapshot)
    return None
