"""Names for the types that every package passes around."""

import os
from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.floating[Any]]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]
Keys: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]
"""64-bit hashes, such as those that stand for features."""
Codes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
"""Small whole numbers, such as the indices of bins."""
Flags: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]

FilePath: TypeAlias = str | os.PathLike[str]

Label: TypeAlias = str | int
"""The name of a class. A boolean counts as an int."""
