"""From a `Classifier`'s arguments, and those of one call, to the rows and the options for training."""

from typing import Any

from tallybayes.errors import TallyError, quote_all
from tallybayes.io.arguments import (
    Data,
    FileOptions,
    PythonSource,
    Targets,
    Weights,
    name_label_column,
    open_labelled,
)
from tallybayes.io.files import FileSource
from tallybayes.io.header import join_labels
from tallybayes.io.label_column import name_labels
from tallybayes.io.memory import WEIGHT_COLUMN
from tallybayes.io.source import DEFAULT_LABEL, Source
from tallybayes.kinds import KINDS
from tallybayes.training.options import TrainOptions, parse_names


def open_for_training(
    X: Data, y: Targets, sample_weight: Weights, label: Any, arguments: dict[str, Any]
) -> tuple[Source, TrainOptions]:
    """Open the rows, and check `arguments`, which are the constructor's."""
    arguments = dict(arguments)
    if isinstance(y, str):
        y, label = None, y
    may_rename = join_labels(label) in (None, "")
    label = arguments["label"] if label is None or may_rename else label
    if y is not None and isinstance(label, list | tuple):
        raise TallyError(f"the labels are in the columns {quote_all(label)}, so leave out y")
    label = join_labels(label)
    if sample_weight is not None:
        if arguments["weight"] is not None:
            raise TallyError(f"the weights are in column {arguments['weight']!r}, so leave out sample_weight")
        arguments["weight"] = WEIGHT_COLUMN
    files = FileOptions(
        arguments.pop("format"), arguments.pop("encoding"), str(label), arguments.pop("columns")
    )
    source = open_labelled(X, y, sample_weight, files)
    if y is None or not isinstance(source, PythonSource):
        arguments["label"] = name_label_column(source, label)
        options = TrainOptions.from_arguments(**arguments)
        if isinstance(source, FileSource):  # `like` may name the labels and the columns.
            template = options.columns.template
            source.label, source.remembered_columns = template.label, template.file_columns
        return source, options
    cells = source.extra_columns.pop(files.label)
    arguments["label"] = _name_y(source, y, cells, arguments) if may_rename else files.label
    options = TrainOptions.from_arguments(**arguments)
    source.extra_columns[options.columns.template.label] = cells
    return source, options


def _name_y(source: PythonSource, y: object, cells: Any, arguments: dict[str, Any]) -> str:
    """Name the labels as the Series `y` is named, so that a copy of it in X is not taken for evidence."""
    own, usual = getattr(y, "name", None), str(arguments["label"])
    names = [str(own), usual] if isinstance(own, str | int) and own not in ("", "text") else [usual]
    chosen = [name for kind in KINDS for name in parse_names(arguments.get(kind))]
    taken = [*chosen, *parse_names(arguments["ignore"])]
    if arguments["weight"] is not None:
        taken.append(str(arguments["weight"]))
    if usual != DEFAULT_LABEL and names[0] == usual:  # The user has said that this column is no evidence.
        return usual
    return name_labels(source.peek(), cells, names, taken, bool(chosen))
