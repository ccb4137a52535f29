"""`Schema`: which columns a model reads, and as what."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from tallybayes._util.typing import FilePath
from tallybayes.encoder.spec import EncoderSpec
from tallybayes.errors import TallyError
from tallybayes.io.source import DEFAULT_LABEL
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.interfaces import TextOptions
from tallybayes.kinds.vector import VectorColumn
from tallybayes.kinds.vector.embedding import EmbeddingColumn


@dataclass(frozen=True)
class Schema:
    """All that decides how a row is counted. Two tallies can be added only if their schemas agree."""

    columns: tuple[AnyColumn, ...] = ()
    """Sorted by name, so that the order of a file's columns changes nothing."""
    text_options: TextOptions = field(default_factory=TextOptions)
    multilabel: bool = False
    label: str = DEFAULT_LABEL
    """The column in which later files are expected to hold their labels."""
    label_separator: str | None = None
    weight: str | None = None
    """The column that weighs the rows of any later file that has it."""
    width: int | None = None
    """How many columns an array must have, if the model was trained on an array."""
    file_columns: tuple[str, ...] = field(default=(), compare=False)
    """The names that training gave to the columns of files with no header."""
    derived: tuple[str, ...] = field(default=(), compare=False)
    """Those of its names that stood in training for a nested field, or for flags of labels."""
    group: str | None = None
    """The column that says which rows are left out together in tuning. It is no evidence."""
    time: str | None = None
    """The column that says which rows are the latest, for tuning. It is no evidence."""

    @property
    def format_version(self) -> int:
        """The lowest version of the model file that can hold this schema."""
        own = 2 if self.file_columns or self.derived or self.group or self.time else 1
        return max([own, *(column.format_version for column in self.columns)])

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns of the data that the model's columns are made from."""
        return tuple(dict.fromkeys(name for column in self.columns for name in column.inputs))

    @cached_property
    def text_indices(self) -> tuple[int, ...]:
        """The positions of the text columns."""
        return tuple(index for index, column in enumerate(self.columns) if column.is_text)

    @cached_property
    def has_text(self) -> bool:
        return bool(self.text_indices)

    @cached_property
    def has_vectors(self) -> bool:
        return any(isinstance(column, VectorColumn) for column in self.columns)

    @cached_property
    def has_crosses(self) -> bool:
        return any(column.sources for column in self.columns)

    @cached_property
    def encoder(self) -> EncoderSpec | None:
        """The sentence encoder that embeds the text columns, if there is one."""
        return next((c.encoder for c in self.columns if isinstance(c, EmbeddingColumn)), None)

    def relocate_encoder(self, name_or_folder: FilePath) -> "Schema":
        """Return the schema that looks for its encoder in another place."""
        if self.encoder is None:
            raise TallyError("the model was trained without an encoder, so it cannot be given one now")
        columns = (c.relocate(name_or_folder) if isinstance(c, EmbeddingColumn) else c for c in self.columns)
        return replace(self, columns=tuple(columns))

    def with_text_options(self, options: TextOptions) -> "Schema":
        """Return the schema with these options, which it passes on to its columns."""
        columns = tuple(column.with_text_options(options) for column in self.columns)
        return replace(self, columns=columns, text_options=options)

    def name_feature(self, column: AnyColumn, feature: str) -> str:
        """Return a feature's name, with its column's if there are other columns to confuse it with."""
        return feature if len(self.inputs) == 1 else column.qualify(feature)

    def require_kinds(self, kinds: Collection[str], action: str) -> None:
        """Refuse an action, such as "shrink the model", that knows only some kinds of column."""
        for column in self.columns:
            if column.kind not in kinds and isinstance(column, EmbeddingColumn):
                raise TallyError(
                    f"cannot {action}: column {column.source!r} is embedded by the encoder "
                    f"{column.encoder.name!r}; train without --encoder (encoder= in Python)"
                )
            if column.kind not in kinds and column.sources:
                raise TallyError(f"cannot {action}: that does not work with the crosses of --interactions")
            if column.kind not in kinds:
                raise TallyError(
                    f"cannot {action}: column {column.name!r} is of the kind {column.kind!r}, and this works "
                    f"only with {', '.join(kinds)}; train without that column"
                )

    def find_difference(self, other: "Schema") -> str | None:
        """Say what keeps tallies with these two schemas from being added, or return None if nothing does."""
        if self.encoder != other.encoder:
            names = [
                f"{e.name!r} (checksum {e.checksum[:8]})" if e else "none"
                for e in (self.encoder, other.encoder)
            ]
            return f"their encoders differ: one has {names[0]} and the other {names[1]}"
        if [c for c in self.columns if c.sources] != [c for c in other.columns if c.sources]:
            return "their crosses differ; train one part with --interactions, and the others --like it"
        our_kinds, their_kinds = ({c.name: c.kind for c in schema.columns} for schema in (self, other))
        for name in sorted({*our_kinds, *their_kinds}):
            kinds = our_kinds.get(name, "absent"), their_kinds.get(name, "absent")
            if kinds[0] != kinds[1]:
                return f"column {name!r} is {kinds[0]} in one and {kinds[1]} in the other"
        ours, theirs = self.text_options, other.text_options
        if self.has_text and ours.families != theirs.families:
            return f"one has the features {','.join(ours.families)} and the other {','.join(theirs.families)}"
        if ours.buckets != theirs.buckets:
            return f"one has {ours.buckets or 'no'} buckets and the other {theirs.buckets or 'none'}"
        if self.multilabel != other.multilabel:
            return "one takes several labels a row and the other one label"
        for column, other_column in zip(self.columns, other.columns, strict=True):
            widths = [each.width for each in (column, other_column) if isinstance(each, VectorColumn)]
            if len(set(widths)) > 1:
                return f"the vectors of {column.name!r} have {widths[0]} and {widths[1]} numbers"
            if column != other_column:
                return f"column {column.name!r} is made in one way for one, and in another for the other"
        return None
