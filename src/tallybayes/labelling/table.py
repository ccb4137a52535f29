"""`Table`: the rows to label, as the text that the file of labels will hold.

The page's model reads that text too, so it sees each row just as `train` will.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from tallybayes.errors import TallyError, notice
from tallybayes.features.inference import ColumnSpec
from tallybayes.features.labels import flatten_lists
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.field_paths import to_objects
from tallybayes.io.header import fold_name
from tallybayes.io.source import Source
from tallybayes.picking.unlabelled import is_added_by_labelling, list_wanted


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]
    decimal_comma: bool
    origin: str

    @staticmethod
    def read(source: Source, spec: ColumnSpec) -> "Table":
        columns: dict[str, list[str]] = {}
        label, n_rows, decimal_comma, origins = spec.template.label, 0, False, set()
        for batch in source.batches(list_wanted(spec)):
            names = {fold_name(name): name for name in columns}
            for name, cells in batch.columns.items():
                texts = _to_texts(cells)
                if not is_added_by_labelling(name, label):
                    columns.setdefault(names.get(fold_name(name), name), [""] * n_rows).extend(texts)
                elif fold_name(name) == fold_name(label) and any(texts):
                    notice(f"{batch.origin} has labels in {name!r} already, which are neither shown nor used")
            n_rows, decimal_comma = n_rows + batch.rows, decimal_comma or batch.decimal_comma
            origins.add(batch.origin)
            for texts in columns.values():
                texts += [""] * (n_rows - len(texts))
        origin = origins.pop() if len(origins) == 1 else "the data"
        if not n_rows or not columns:
            raise TallyError(f"{origin} has no rows to label")
        return Table(columns, decimal_comma, origin)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def cells(self, row: int) -> tuple[str, ...]:
        return tuple(texts[row] for texts in self.columns.values())

    def locate(self, rows: Sequence[tuple[str, ...]]) -> list[int]:
        """Return a different position for each of these rows. One that the table lacks is added to it."""
        free: dict[tuple[str, ...], list[int]] = {cells: [] for cells in rows}
        for position, cells in enumerate(zip(*self.columns.values(), strict=True)):
            if cells in free:
                free[cells].append(position)
        for cells in rows:
            free[cells].sort(reverse=True)
        return [free[cells].pop() if free[cells] else self._append(cells) for cells in rows]

    def to_batch(self) -> Batch:
        return Batch(
            self.columns,
            len(self),
            self.origin,
            typed=False,
            decimal_comma=self.decimal_comma,
            from_file=True,
        )

    def _append(self, cells: tuple[str, ...]) -> int:
        for texts, cell in zip(self.columns.values(), cells, strict=True):
            texts.append(cell)
        return len(self) - 1


def _to_texts(cells: Cells) -> list[str]:
    """Lists of numbers get brackets, without which they would not be recognised as vectors."""
    items, lengths = flatten_lists(cells)
    if lengths is not None and convert.to_floats(items) is not None:
        return ["" if cell is None else json.dumps(cell) for cell in to_objects(cells)]
    return convert.decode(convert.to_strings(cells))
