"""Hive partitions: the `NAME=VALUE` folders in which Spark, pandas and DuckDB store a column."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

from tallybayes.errors import TallyError
from tallybayes.io.readers.request import Partition, escape_name

_NAME = re.compile(r"([^=]*[^=<>!\s])=")  # A folder such as `<=50K` is a label.


def is_partition(folder_name: str) -> bool:
    return _NAME.match(folder_name) is not None


def is_in_partition(file: str) -> bool:
    return "=" in file and any(map(is_partition, file.split(os.sep)[:-1]))


def parse_partitions(files: Iterable[str], origin: str) -> dict[str, Partition]:
    """Map each file's folder to its columns. All get the same names, with None where one has no value."""
    segments = {
        folder: list(filter(is_partition, escape_name(folder).split(os.sep)))
        for folder in dict.fromkeys(map(os.path.dirname, files))
    }
    names = dict.fromkeys(unquote(name.partition("=")[0]) for path in segments.values() for name in path)
    if not names:
        return dict.fromkeys(segments, ())
    import pyarrow as pa
    import pyarrow.dataset

    hive = pyarrow.dataset.HivePartitioning(pa.schema([(name, pa.string()) for name in names]))
    partitions = {}
    for folder, path in segments.items():
        try:
            values = pyarrow.dataset.get_partition_keys(hive.parse("/".join([*path, "file"])))
        except pa.ArrowException as error:
            raise TallyError(
                f"cannot read the name of {os.path.join(origin, folder)} as NAME=VALUE ({error}); rename it"
            ) from error
        partitions[folder] = tuple((name, values.get(name)) for name in names)
    return partitions
