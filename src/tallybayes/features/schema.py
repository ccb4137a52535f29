"""Which columns a model reads, and as what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from tallybayes._native import FeatureConfig

Kind: TypeAlias = Literal["text", "category", "number"]
Label: TypeAlias = str | int

FAMILIES = ("words", "pairs", "subwords")
WORDS, PAIRS, SUBWORDS = range(3)
TOKENISER = 1  # The version of the tokeniser, its Unicode table and its hash.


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
    weight: str | None = None
    """The column that weighs the rows of any later file that has it."""
    width: int | None = None
    """How many columns an array must have, if the model was trained on one."""

    @cached_property
    def has_text(self) -> bool:
        return any(column.kind == "text" for column in self.columns)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def reading(self, column: Column) -> FeatureConfig:
        """How native code makes features of a column's cells."""
        if column.kind != "text":
            return FeatureConfig(whole=True)
        return FeatureConfig(False, "pairs" in self.families, "subwords" in self.families, self.buckets)

    def used(self, column: Column) -> tuple[int, ...]:
        """The families that carry weights. A category's values, and a number's, are its words."""
        return tuple(map(FAMILIES.index, self.families)) if column.kind == "text" else (WORDS,)

    def difference(self, other: "Schema") -> str | None:
        """What keeps two tallies from being added, if anything."""
        ours, theirs = ({column.name: column.kind for column in side.columns} for side in (self, other))
        for name in sorted({*ours, *theirs}):
            if ours.get(name) != theirs.get(name):
                kinds = ours.get(name, "absent"), theirs.get(name, "absent")
                return f"column {name!r} is {kinds[0]} in one and {kinds[1]} in the other"
        if self.has_text and self.families != other.families:
            return f"one has the features {','.join(self.families)} and the other {','.join(other.families)}"
        if self.buckets != other.buckets:
            return f"one has {self.buckets or 'no'} buckets and the other {other.buckets or 'none'}"
        if self.multilabel != other.multilabel:
            return "one takes several labels a row and the other one label"
        return None
