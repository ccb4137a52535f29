"""Which columns a model reads, and as what."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["text", "category", "number"]
Label: TypeAlias = str | int

FAMILIES = ("words", "pairs", "subwords")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind


@dataclass(frozen=True)
class Schema:
    """All that decides how a row is counted. Tallies add only if their features agree."""

    columns: tuple[Column, ...]
    """Sorted by name, so that the order of a file's columns changes nothing."""
    families: tuple[str, ...] = FAMILIES
    buckets: int = 0
    """How many buckets pairs are hashed into; 0 keeps each pair apart."""
    multilabel: bool = False
    label: str = "label"
    """The column in which later files are expected to hold their labels."""
    label_separator: str | None = None

    @property
    def has_text(self) -> bool:
        return any(column.kind == "text" for column in self.columns)
