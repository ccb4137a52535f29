"""Fetch an encoder from the Hugging Face Hub into the standard cache. Only data is fetched, never code."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tallybayes.encoder.errors import EncoderError, UnreachableError, summarise
from tallybayes.encoder.graph import choose_graph, list_external_data
from tallybayes.encoder.libraries import import_hub
from tallybayes.encoder.settings import SETTINGS_FILES, TOKENIZER_FILE, find_pooling_file
from tallybayes.encoder.spec import is_commit

_quiet_lock = threading.Lock()


def find_snapshot(name: str, revision: str | None) -> str | None:
    """Return the cache's folder for a commit, or for the main branch as last seen. No request is made."""
    file = import_hub().try_to_load_from_cache(name, TOKENIZER_FILE, revision=revision)
    return os.path.dirname(file) if isinstance(file, str) else None


def download_snapshot(name: str, revision: str | None) -> str:
    """Download the needed files that the cache lacks, and return their folder, named for its commit."""
    hub = import_hub()
    with _quiet_hub(), _explain_failure():
        info = hub.model_info(name, revision=revision, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        if not is_commit(info.sha):
            raise UnreachableError("cannot be downloaded (the hub names no commit)", "check HF_ENDPOINT")
        listed = {sibling.rfilename for sibling in info.siblings or ()}
        graph = choose_graph(listed)

        def download(*files: str | None) -> None:
            for file in files:
                if file in listed:
                    hub.hf_hub_download(name, file, revision=info.sha)

        # The settings come first, so that an interrupted download never looks like a model without them.
        folder = Path(hub.hf_hub_download(name, TOKENIZER_FILE, revision=info.sha)).parent
        download(*SETTINGS_FILES)
        download(find_pooling_file(folder), graph)
        download(*list_external_data(folder, graph).values())
        if revision is None and find_snapshot(name, None) != str(folder):
            # Asking by branch makes the cache note the branch's commit, by which it is found offline.
            hub.hf_hub_download(name, TOKENIZER_FILE)
    return str(folder)


@contextmanager
def _explain_failure() -> Iterator[None]:
    try:
        yield
    except EncoderError:
        raise
    except Exception as error:  # The hub's HTTP client, and so the types of its errors, vary by version.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if status in (401, 403, 404) or isinstance(error, import_hub().errors.HFValidationError):
            raise EncoderError(
                "is not a folder, and the Hugging Face Hub has no such model or revision, or denies access",
                "check the name, and for a private or gated model run `hf auth login`",
            ) from error
        if isinstance(error, OSError) and error.filename:
            raise EncoderError(
                f"cannot be saved in the Hugging Face cache ({summarise(error)})",
                "set HF_HOME to a folder that has room and can be written to",
            ) from error
        raise UnreachableError(
            f"is not in the cache, and the Hugging Face Hub cannot be reached ({summarise(error)})",
            "connect to the network once, or give a folder that holds a copy",
        ) from error


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Hold back the hub's warnings and, unless a terminal shows them, its progress bars."""
    from huggingface_hub import logging, utils

    with _quiet_lock, ExitStack() as restore:
        if logging.get_verbosity() == logging.WARNING:  # This is the default. A user's own choice stands.
            restore.callback(logging.set_verbosity_warning)
            logging.set_verbosity_error()
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        is_chosen = "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ
        if not (is_terminal or is_chosen or utils.are_progress_bars_disabled()):
            restore.callback(utils.enable_progress_bars)
            utils.disable_progress_bars()
        yield
