"""The classes that figures are given for or measured against, chosen by their training rows."""

from tallybayes._util.typing import Label
from tallybayes.model.model import Model


def find_commonest_class(model: Model) -> int:
    """Return the index of the class with the most training rows. A tie goes to the first."""
    model.require_classes()
    return int(model.state.rows[: len(model.classes)].argmax())


def find_rarer_class(model: Model) -> Label | None:
    """Return the label of the other class, if the model chooses between just two."""
    if len(model.classes) != 2 or model.schema.multilabel:
        return None
    return model.classes[1 - find_commonest_class(model)]
