"""Import the libraries of the `encoder` extra, when they are first needed."""

import os
from types import ModuleType

from tallybayes.errors import TallyError, import_extra


def import_onnxruntime() -> ModuleType:
    # The official builds send usage events to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("onnxruntime", "encoder")


def import_tokenizers() -> ModuleType:
    tokenizers = import_extra("tokenizers", "encoder")
    if not hasattr(tokenizers, "CompiledTokenizer"):
        raise TallyError(
            f"an encoder needs tokenizers 1.0 or later, not {tokenizers.__version__}: "
            'in the tallybayes checkout, run pip install ".[encoder]"'
        )
    return tokenizers


def import_hub() -> ModuleType:
    return import_extra("huggingface_hub", "encoder")
