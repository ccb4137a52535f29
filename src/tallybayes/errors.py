"""How tallybayes tells a user that something is wrong, or worth knowing."""

import importlib
from types import ModuleType


class TallyError(ValueError):
    """A mistake in the data, the arguments or a model file. The message names the cause and the fix."""


def notice(message: str) -> None:
    """Report something that does not stop the work, as a warning of the `tallybayes` logger."""
    import logging

    logging.getLogger("tallybayes").warning(message)


def require(module: str, extra: str) -> ModuleType:
    """Import a module that belongs to an extra, naming the extra if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TallyError(
            f"this needs the '{extra}' extra ({error}): in the tallybayes checkout, "
            f'run pip install ".[{extra}]"'
        ) from error
