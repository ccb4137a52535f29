"""Reading a list of just one text, which takes less time to score or to count than to open as a source.

These return None for all but the plainest case. That includes every mistake, so they need no error messages.
"""

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes.features.examples import find_class
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model


def read_single_text(model: Model, X: object) -> list[Values] | None:
    """Return what `Model.read` would make of X, if that is a list of one string."""
    if type(X) is not list or len(X) != 1 or type(X[0]) is not str or len(X[0]) > limits.CELL_BYTES // 4:
        return None
    if (blanks := model.schema.beside_bare_text) is None:
        return None
    values = [*blanks]
    values[model.main_index] = StringColumn.from_strings(X)
    return values


def read_single_example(model: Model, X: object, y: object) -> tuple[list[Values], int] | None:
    """Do the same for a text whose label is one of the model's classes, and also return that one's index."""
    classes = model.classes
    if type(y) is not list or len(y) != 1 or not classes or type(y[0]) is not type(classes[0]):
        return None
    if model.schema.multilabel or model.schema.label_separator or (index := find_class(y[0], classes)) < 0:
        return None
    values = read_single_text(model, X)
    return None if values is None else (values, index)
