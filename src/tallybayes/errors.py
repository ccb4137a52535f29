"""How tallybayes tells a user that something is wrong, or worth knowing."""

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any


class TallyError(ValueError):
    """A mistake in the data, the arguments or a model file. The message names the cause and the fix."""


def notice(message: str) -> None:
    """Report something that does not stop the work, as a warning of the `tallybayes` logger."""
    import logging

    logging.getLogger("tallybayes").warning(message)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that belongs to an extra, naming the extra if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TallyError(
            f"this needs the '{extra}' extra ({error}): in the tallybayes checkout, "
            f'run pip install ".[{extra}]"'
        ) from error


def quote(text: object) -> str:
    """Write a user's value for a message: in quotes, with controls escaped, and cut short if it is long."""
    return repr(text[:60] + "…" if isinstance(text, str) and len(text) > 61 else text)


def quote_all(values: Sequence[object], most: int = 12) -> str:
    """Quote the first few values, with commas between them, and say how many more there are."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + more


def count_of(count: float, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun, such as `1 row` or `1,200 classes`."""
    figure = f"{count:,.0f}" if count == int(count) else f"{count:,.2f}"
    return f"{figure} {noun if count == 1 else plural or noun + 's'}"


def check_count(value: Any, name: str, most: int) -> int:
    """Return a user's argument as an int, if it is a whole number from 1 to `most`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value <= most:
        raise TallyError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)
