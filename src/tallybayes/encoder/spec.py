"""`EncoderSpec`: what a model file records about its encoder."""

import os
import re
from dataclasses import dataclass, field, replace

from tallybayes._util.validate import check_integer, check_type, require
from tallybayes.errors import TallyError, quote

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


@dataclass(frozen=True)
class EncoderSpec:
    """Where an encoder is, and how to recognise it. Two specs are equal if they give the same vectors.

    The fields may come from a damaged model file, so a malformed one raises ValueError.
    """

    name: str = field(compare=False)
    """A name on the Hugging Face Hub, or an absolute folder."""
    revision: str | None = field(compare=False)
    """The commit on the hub, so that a later change there does not break a saved model."""
    checksum: str
    """The SHA-256, in hex, of all that decides the vectors: the weights, the tokenizer and the settings."""
    width: int
    """The number of dimensions of a vector."""

    def __post_init__(self) -> None:
        require(check_type(self.name, str), "the encoder has no name")
        require(self.revision is None or is_commit(self.revision), "the encoder's revision is not a commit")
        require(
            re.fullmatch("[0-9a-f]{64}", check_type(self.checksum, str)),
            "the encoder's checksum is not a SHA-256",
        )
        check_integer(self.width, 1, 2**31)

    def relocate(self, name_or_folder: str | os.PathLike[str]) -> "EncoderSpec":
        """Return a spec that looks for the same encoder in another place. `embed` checks what is there."""
        name = resolve_name(name_or_folder)
        return replace(self, name=name, revision=self.revision if name == self.name else None)


def resolve_name(name_or_folder: object) -> str:
    """Return a hub name as it is, and anything else as an absolute path. A folder that exists wins."""
    if not isinstance(name_or_folder, str | os.PathLike) or name_or_folder == "":
        raise TallyError(f"encoder must be a hub name or a folder, not {quote(name_or_folder)}")
    if isinstance(name_or_folder, str) and is_hub_name(name_or_folder) and not os.path.isdir(name_or_folder):
        return name_or_folder
    return os.path.abspath(os.path.expanduser(name_or_folder))


def is_hub_name(name: str) -> bool:
    """Return whether the text has the form `owner/model` or `model`, and so is safe in a URL or a path."""
    return bool(_HUB_NAME.fullmatch(name)) and ".." not in name and "--" not in name


def is_commit(revision: object) -> bool:
    """Return whether the value is a full commit hash."""
    return isinstance(revision, str) and bool(re.fullmatch("[0-9a-f]{40}", revision))
