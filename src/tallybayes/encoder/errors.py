"""What can be wrong with an encoder.

The code that finds a fault knows neither the name that the user gave nor whether a saved model asked for it.
So it raises `EncoderError`, and `locate` words the whole message.
"""

USE_ONNX = (
    "use a sentence encoder that has onnx/model.onnx (or model.onnx) and tokenizer.json, "
    "such as Xenova/all-MiniLM-L6-v2"
)


class EncoderError(Exception):
    """A fault, worded to follow "the encoder NAME", and the way out for someone who is choosing one."""

    def __init__(self, fault: str, remedy: str = USE_ONNX) -> None:
        super().__init__(fault)
        self.remedy = remedy


class UnreachableError(EncoderError):
    """The hub did not answer, so a cached copy is the best that there is."""


class DamagedFileError(EncoderError):
    def __init__(self, file: str, cause: object) -> None:
        super().__init__(
            f"has a damaged {file} ({summarise(cause)})",
            "copy the file again, or delete it from the Hugging Face cache to have it downloaded again",
        )


def summarise(cause: object) -> str:
    """Shorten a library's message to one printable line."""
    line = "".join(filter(str.isprintable, " ".join(str(cause).split())))
    return line if len(line) <= 300 else line[:300] + "…"
