"""What the parsers of vectors share: their result, and the causes that they give for a bad cell."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes._util.typing import Ints
from tallybayes.errors import quote

NESTED = "the cell holds nested lists; a vector is one flat list of numbers"
NULL_ITEM = "the vector holds a null or an empty item; correct or empty the cell"


class Ragged(NamedTuple):
    """Vectors whose lengths and values have not been checked yet."""

    values: np.ndarray[Any, Any]
    """The numbers of all the vectors, end to end."""
    lengths: Ints
    """How many numbers each cell has, which is 0 if it is missing."""


class BadCell(Exception):
    """A cell that cannot be read. `row` counts from the first of the cells that the parser was given."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row = row
        self.cause = cause


def find_row(lengths: Ints, item: int) -> int:
    """Return the row whose vector holds this item of `Ragged.values`."""
    return int(np.searchsorted(np.cumsum(lengths), item, side="right"))


def describe_bad_item(item: object) -> str:
    """Give the cause for an item that is not a number."""
    return f"the vector holds {quote(item)}, which is not a number; correct or empty the cell"


def describe_bad_cell(shown: str) -> str:
    """Give the cause for a cell that is no list at all."""
    return f"{shown} is not a vector; give a list of numbers, such as [0.1, 0.2], or empty the cell"
