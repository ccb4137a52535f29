"""Naive Bayes for text and tables, held as one linear model that tunes itself."""

from tallybayes._util.old_pickles import register_old_modules

# Nothing slow is imported here, not even `typing`: the command cannot handle Ctrl-C until this has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tallybayes import rules
    from tallybayes.classifier import Classifier, load
    from tallybayes.errors import TallyError
    from tallybayes.inspection.explain import Explanation
    from tallybayes.linear import LinearModel

__version__ = "0.1.0"
__all__ = ["Classifier", "Explanation", "LinearModel", "TallyError", "load", "rules"]

_HOMES = {
    "Classifier": "classifier",
    "load": "classifier",
    "Explanation": "inspection.explain",
    "LinearModel": "linear",
    "TallyError": "errors",
}

register_old_modules()


def __getattr__(name: str) -> "Any":
    """Import on first use, so that each command loads only what it needs."""
    import importlib

    if name not in __all__:
        raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")
    module = importlib.import_module(f"tallybayes.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
