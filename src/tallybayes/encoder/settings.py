"""Read how an encoder is meant to be run, from the JSON files that Sentence Transformers saves with it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from tallybayes._util.validate import check_integer, check_optional, check_type, require
from tallybayes.encoder.errors import DamagedFileError, EncoderError
from tallybayes.encoder.pooling import POOLINGS
from tallybayes.errors import quote

TOKENIZER_FILE = "tokenizer.json"
SETTINGS_FILES = (
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer_config.json",
    "config.json",
)
"""All are optional. modules.json names one more file, which holds the pooling."""

DEFAULT_MAX_TOKENS = 512
_NO_LIMIT = 1_000_000  # Transformers writes 1e30 for a length that it does not know.
_MODE_OF_FLAG = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}
_ROBERTA_TYPES = ("roberta", "xlm-roberta", "camembert", "mpnet")  # Their first two positions are reserved.


@dataclass(frozen=True)
class Settings:
    """What is done to a text before the graph, and to the graph's output after it."""

    pooling: tuple[str, ...]
    max_tokens: int
    """The length to which a text is cut, special tokens included."""
    prompt: str
    lower_case: bool
    unsupported: tuple[str, ...]
    """Steps that tallybayes cannot take. They matter only if the graph does not take them itself."""


def read_settings(folder: Path) -> Settings:
    """Read the settings in an encoder's folder. With no files to say otherwise, tokens are averaged."""
    with _read_json(folder, "config_sentence_transformers.json") as config:
        prompt_name = config.get("default_prompt_name")
        prompt = "" if prompt_name is None else check_type(config["prompts"][prompt_name], str)
    with _read_json(folder, "sentence_bert_config.json") as config:
        lower_case = bool(check_optional(config.get("do_lower_case"), bool))
        max_tokens = _check_length(config.get("max_seq_length"))
    pooling, includes_prompt = _read_pooling(folder)
    unsupported = [
        f"a module of the type {quote(kind)}"
        for kind, _ in _read_modules(folder)
        if kind not in ("Transformer", "Pooling", "Normalize")
    ]
    unsupported += [f"the pooling mode {quote(mode)}" for mode in pooling if mode not in POOLINGS]
    if prompt and not includes_prompt:
        unsupported.append("pooling that leaves out the prompt (include_prompt)")
    return Settings(pooling, max_tokens or _read_max_tokens(folder), prompt, lower_case, tuple(unsupported))


def find_pooling_file(folder: Path) -> str | None:
    """Return the relative path of the pooling settings, if modules.json lists any."""
    paths = [path for kind, path in _read_modules(folder) if kind == "Pooling"]
    return check_inside(str(PurePosixPath(paths[0], "config.json"))) if paths else None


def check_inside(file: str) -> str:
    """Return a path that one of the encoder's files gives, unless it leads out of the encoder's folder."""
    path = PurePosixPath(file)
    if path.is_absolute() or ".." in path.parts or "\\" in file or ":" in file or not file.isprintable():
        raise EncoderError(f"refers to a file outside its folder, {quote(file)}")
    return file


def _read_modules(folder: Path) -> list[tuple[str, str]]:
    """Return the type and folder of each module. Only a standard type is shortened to its class's name."""
    with _read_json(folder, "modules.json", list) as modules:
        listed = [(check_type(each["type"], str), check_type(each.get("path", ""), str)) for each in modules]
    return [
        (kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind, path)
        for kind, path in listed
    ]


def _read_pooling(folder: Path) -> tuple[tuple[str, ...], bool]:
    """Return the pooling modes, and whether the prompt's tokens are pooled with the rest."""
    file = find_pooling_file(folder)
    if file is None:
        return ("mean",), True
    if not (folder / file).is_file():
        raise EncoderError(f"lacks {quote(file)}, which its modules.json lists", "copy the whole folder")
    with _read_json(folder, file) as config:
        modes = config.get("pooling_mode")
        if modes is None:  # The older form has a flag for each mode, and that of the mean is on by default.
            flags = [
                key.removeprefix("pooling_mode_")
                for key, is_on in ({"pooling_mode_mean_tokens": True} | config).items()
                if key.startswith("pooling_mode_") and is_on
            ]
            chosen = {_MODE_OF_FLAG.get(flag, flag) for flag in flags}
            modes = [mode for mode in POOLINGS if mode in chosen] + sorted(chosen - POOLINGS.keys())
        require(modes, "it chooses no pooling mode")
        modes = [modes] if isinstance(modes, str) else modes
        return tuple(check_type(mode, str) for mode in modes), bool(config.get("include_prompt", True))


def _read_max_tokens(folder: Path) -> int:
    """Return the tokenizer's own truncation or, failing that, the most that the network can take."""
    with _read_json(folder, TOKENIZER_FILE) as tokenizer:
        if truncation := _check_length((tokenizer.get("truncation") or {}).get("max_length")):
            return truncation
    with _read_json(folder, "tokenizer_config.json") as config:
        longest = _check_length(config.get("model_max_length"))
    with _read_json(folder, "config.json") as config:
        positions = _check_length(config.get("max_position_embeddings"))
        if positions and config.get("model_type") in _ROBERTA_TYPES:
            positions = _check_length(positions - 2)
    return min(filter(None, (longest, positions)), default=DEFAULT_MAX_TOKENS)


def _check_length(length: Any) -> int | None:
    if length is None or not 0 < length < _NO_LIMIT:
        return None
    return check_integer(int(length), 1, _NO_LIMIT)


@contextmanager
def _read_json(folder: Path, file: str, expected: type = dict) -> Iterator[Any]:
    """Yield a file's content, empty if there is no file. A failure to make sense of it counts as damage."""
    path = folder / file
    try:
        yield check_type(json.loads(path.read_bytes()), expected) if path.is_file() else expected()
    except KeyError as error:
        raise DamagedFileError(file, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedFileError(file, error) from error
