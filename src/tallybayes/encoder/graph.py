"""Find an encoder's ONNX graph, and the files of weights that it refers to.

Both are needed before the graph is loaded, for the download and the checksum. Parsing it would take the
`onnx` package and a copy of the weights, so its bytes are searched for the protobuf fields instead.
"""

import mmap
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from tallybayes.encoder.errors import DamagedFileError, EncoderError
from tallybayes.encoder.settings import TOKENIZER_FILE, check_inside

GRAPH_FILES = ("onnx/model.onnx", "model.onnx")

# An entry of `TensorProto.external_data` whose key is "location", up to the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")
# The `NodeProto.op_type` of an operator that chooses its scale from the whole batch.
_DYNAMIC_QUANTISATION = re.compile(rb"\x22\x15DynamicQuantize(?:Linear|MatMul)")


def choose_graph(files: Container[str]) -> str:
    """Return the graph's path among an encoder's files, which must also include a tokenizer."""
    graph = next((file for file in GRAPH_FILES if file in files), None)
    if graph is None:
        raise EncoderError("has no ONNX file")
    if TOKENIZER_FILE not in files:
        raise EncoderError(f"has no {TOKENIZER_FILE}")
    return graph


def list_external_data(folder: Path, graph: str) -> dict[str, str]:
    """Return the files in which the graph keeps weights: its name for each, and the path within `folder`."""
    locations = set()
    with _map_graph(folder, graph) as content:
        for match in _LOCATION.finditer(content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            locations.add(content[match.end() : match.end() + length].decode(errors="replace"))
    return {name: str(PurePosixPath(graph).parent / check_inside(name)) for name in sorted(locations)}


def refuse_quantised(folder: Path, graph: str) -> None:
    with _map_graph(folder, graph) as content:
        if _DYNAMIC_QUANTISATION.search(content):
            raise EncoderError(
                "is quantised, so a text's vector would depend on the texts beside it",
                f"put the float model in {graph}",
            )


@contextmanager
def _map_graph(folder: Path, graph: str) -> Iterator[mmap.mmap]:
    path = folder / graph
    if not path.stat().st_size:
        raise DamagedFileError(graph, "it is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
