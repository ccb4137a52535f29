"""Lets pickles of earlier releases load, though they name modules that have since moved.

Each old module is stood in for by an empty one, which imports a class from its new home when asked for it.
"""

import sys

_MOVED = {
    "tallybayes.explaining": {
        "Explanation": ("tallybayes.inspection.explain", "Explanation"),
        "Contribution": ("tallybayes.inspection.explain", "Contribution"),
    },
    "tallybayes.passages": {"Passage": ("tallybayes.inspection.highlight", "TokenAttribution")},
}


def register_old_modules() -> None:
    for name in _MOVED:
        module = type(sys)(name)  # This is `types.ModuleType`, without the cost of the import.
        vars(module)["__getattr__"] = lambda attribute, name=name: _import_moved(name, attribute)
        sys.modules.setdefault(name, module)


def _import_moved(old_module: str, old_name: str) -> object:
    if old_name not in _MOVED[old_module]:
        raise AttributeError(f"module {old_module!r} has no attribute {old_name!r}")
    import importlib

    module, name = _MOVED[old_module][old_name]
    return getattr(importlib.import_module(module), name)
