"""Matching labels to a model's classes.

A model's labels are all text, all whole numbers or all booleans. Files and command lines lose that type, so
their labels are matched to the model's by how they are written.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, quote
from tallybayes.features.examples import Labels
from tallybayes.io import convert
from tallybayes.io.batch import Batch

_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,18}")


def cast_label(label: object, example: Label) -> Label:
    """Return the label that is written as this one is, and has the type of `example`."""
    text = convert.to_text(label)
    if isinstance(example, str):
        return text
    if isinstance(example, bool):
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
    elif _WHOLE_NUMBER.fullmatch(text) and fits_int64(int(text)):
        return int(text)
    expected = "true and false" if isinstance(example, bool) else "whole numbers"
    raise TallyError(f"the label {quote(text)} cannot stand beside labels that are {expected}")


def cast_labels(labels: Labels, classes: Sequence[Label], batch: Batch, keep_misfits: bool) -> Labels:
    """Give a batch's labels the type of `classes`. Python data must have that type already.

    A label that cannot have the type is an error or, with `keep_misfits`, is kept as text.
    """
    if not classes or not labels.classes or type(classes[0]) is type(labels.classes[0]):
        return labels
    if not batch.from_file:
        raise TallyError(
            f"the label {labels.classes[0]!r} is not of the same type as the model's {classes[0]!r}"
        )
    cast: list[Label] = []
    for label in labels.classes:
        try:
            cast.append(cast_label(label if isinstance(label, int) else strip_point_zero(label), classes[0]))
        except TallyError as error:
            if not keep_misfits:
                raise TallyError(
                    f"{batch.origin}: {error}; correct it, or make all the labels text"
                ) from error
            cast.append(str(label))
    ordered = sort_labels(set(cast))
    codes = np.array([ordered.index(label) for label in cast], np.int64)[labels.codes]
    return Labels(tuple(ordered), labels.rows, codes)


def sort_labels(labels: Iterable[Label]) -> list[Label]:
    """Sort labels, with any text after the numbers."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def strip_point_zero(label: str) -> str:
    """Turn `1.0` into `1`. pandas writes whole numbers so in a column that has gaps."""
    whole, _, zeros = label.partition(".")
    return whole if zeros and not zeros.strip("0") and _WHOLE_NUMBER.fullmatch(whole) else label


def joined_labels_hint(found: Iterable[Label], classes: Sequence[Label]) -> str | None:
    """Return a message about the first unknown label that is several known ones, such as `bug|urgent`."""
    known = set(map(str, classes))
    for label in (label for label in map(str, found) if label not in known):
        for separator in "|,;":
            if separator in label and all(part.strip() in known for part in label.split(separator)):
                return (
                    f"the label {quote(label)} looks like several of the model's labels; "
                    f"to split it, give --label-separator '{separator}' (label_separator= in Python)"
                )
    return None


def fits_int64(number: int) -> bool:
    return -(2**63) <= number < 2**63


def check_class_count(n_classes: int) -> None:
    if n_classes > limits.CLASSES:
        raise TallyError(
            f"there are more than the limit of {limits.CLASSES:,} classes; "
            "is --label right (label= in Python)?"
        )
