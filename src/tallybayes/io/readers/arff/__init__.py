"""Reading ARFF, Weka's format. A numeric attribute gives numbers, and a nominal one categories."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tallybayes.errors import TallyError, notice, quote
from tallybayes.io import arrow, header, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.label_flags import list_candidates
from tallybayes.io.readers.arff import syntax
from tallybayes.io.readers.arff.syntax import Attribute
from tallybayes.io.readers.lines import split_lines
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream

WEIGHT_COLUMN = "instance_weight"
"""The column that holds the weights written after the rows. It exists only if it is asked for."""


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield batches of dense or sparse rows, with a column for each attribute."""
    written = (line for block in stream.text_blocks() for line in split_lines(block))
    lines = filter(None, map(syntax.strip_comment, written))
    attributes = syntax.read_attributes(lines, part.name)
    parser = syntax.RowParser([attribute.omitted for attribute in attributes])
    own = {header.fold_name(attribute.name) for attribute in attributes}
    needs_label = request.label in request.wanted and not part.partition
    label_names = (request.label, *list_candidates(request.label))
    if needs_label and own.isdisjoint(map(header.fold_name, label_names)):
        raise _no_label_error(attributes, part.name, request.label)
    reads_weights = WEIGHT_COLUMN in set(map(header.fold_name, request.wanted)) - own
    if reads_weights:
        attributes.append(Attribute(WEIGHT_COLUMN, "numeric"))
    positions = header.find_columns([attribute.name for attribute in attributes], request.wanted, part.name)

    rows: list[list[str | None]] = []
    done = size = 0
    has_weights = False
    for line in lines:
        where = f"{part.name}, row {done + len(rows) + 1}"
        line, weight = syntax.split_weight(line)
        rows.append(parser.parse(line, where))
        if reads_weights:
            rows[-1].append(weight or "1")
        elif weight not in (None, "1", "1.0") and not has_weights:
            has_weights = True
            _report_weights(where, needs_label)
        size += len(line) + len(attributes)  # A short sparse row still has a cell for every attribute.
        if size >= sizes.BLOCK_BYTES:
            yield _make_batch(rows, attributes, positions, part.name, done)
            rows, done, size = [], done + len(rows), 0
    if rows or not done:
        yield _make_batch(rows, attributes, positions, part.name, done)


def _no_label_error(attributes: list[Attribute], origin: str, label: str) -> TallyError:
    import shlex

    return TallyError(
        f"{origin} has no column {quote(label)}, which should hold the labels; Weka takes the last "
        f"attribute, and for that give --label {shlex.quote(attributes[-1].name)} (label= in Python)"
    )


def _report_weights(where: str, needs_label: bool) -> None:
    if not needs_label:
        notice(f"{where} has an instance weight, which is not used")
        return
    raise TallyError(
        f"{where} has an instance weight; train with --weight {WEIGHT_COLUMN} to use such weights "
        "(weight= in Python), or remove them"
    )


def _make_batch(
    rows: list[list[str | None]],
    attributes: list[Attribute],
    positions: dict[str, int],
    origin: str,
    done: int,
) -> Batch:
    batch = Batch({}, len(rows), origin, done, from_file=True)
    columns = list(zip(*rows, strict=True)) or [()] * len(attributes)
    arrays = [_to_array(*pair, batch) for pair in zip(columns, attributes, strict=True)]
    batch.columns = {name: arrays[index] for name, index in positions.items()}
    batch.raw_rows = RawRows("arff", [(a.name, array) for a, array in zip(attributes, arrays, strict=True)])
    arrow.check_cell_sizes(batch)
    return batch


def _to_array(cells: Sequence[str | None], attribute: Attribute, batch: Batch) -> pa.Array:
    present = np.array([cell is not None for cell in cells], bool)
    if attribute.kind == "string":
        return arrow.from_strings([cell or "" for cell in cells], present)
    codes = {value: code for code, value in enumerate(attribute.values)}
    convert = float if attribute.kind == "numeric" else codes.__getitem__
    values: list[float] = []
    try:
        for cell in cells:
            values.append(0 if cell is None else convert(cell))
    except (KeyError, ValueError) as error:
        fault = "is not a number" if attribute.kind == "numeric" else "is not among its declared values"
        raise TallyError(
            f"{batch.where(len(values))}: {quote(cell)} in the attribute {quote(attribute.name)} {fault}; "
            "correct the value or the @attribute line, or write ? for a missing value"
        ) from error
    if attribute.kind == "numeric":
        return arrow.from_numpy(np.array(values, np.float64), present)
    indices = arrow.from_numpy(np.array(values, np.int32), present)
    return pa.DictionaryArray.from_arrays(indices, arrow.from_strings(attribute.values))
