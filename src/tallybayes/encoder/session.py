"""An encoder in memory: its tokenizer and its ONNX Runtime session."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.encoder.cache import LruCache
from tallybayes.encoder.errors import DamagedFileError, EncoderError, summarise
from tallybayes.encoder.folder import EncoderFolder
from tallybayes.encoder.libraries import import_onnxruntime, import_tokenizers
from tallybayes.encoder.pooling import pool
from tallybayes.encoder.settings import TOKENIZER_FILE
from tallybayes.errors import quote

BATCH_TOKENS = 512
"""The most tokens in a batch of several texts. Larger batches take more memory and are no faster."""
CHARACTERS_PER_TOKEN = 100
"""The characters that are read for each token that the encoder takes. Prose needs about five."""

_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_INPUT_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(float)": np.float32}
_SENTENCE_OUTPUTS = ("sentence_embedding", "sentence_embeddings", "text_embeds")
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")


class Session:
    """Turns texts into vectors. Threads may share it, and each call works on its caller's thread alone."""

    def __init__(self, folder: EncoderFolder) -> None:
        self._settings = folder.settings
        self._tokenizer, self._keeps_end = _load_tokenizer(folder)
        self._graph = _load_graph(folder)
        self._input_types = _check_inputs(self._graph.get_inputs())
        self._output, self._is_pooled = _choose_output(self._graph.get_outputs())
        if self._settings.unsupported and not self._is_pooled:
            raise EncoderError(
                f"needs {self._settings.unsupported[0]}, which is not in its ONNX graph",
                "export the whole model, with a sentence_embedding output, or use another encoder",
            )
        self._takes_batches = all(each.shape[:1] != [1] for each in self._graph.get_inputs())
        self.width: int = self.run([self.prepare("a")]).shape[1]

    def prepare(self, text: str) -> str:
        """Return the text as the tokenizer is to see it: cut short, prompted, and valid as UTF-8."""
        longest = CHARACTERS_PER_TOKEN * self._settings.max_tokens
        if len(text) > longest:
            text = text.rstrip()[-longest:] if self._keeps_end else text.lstrip()[:longest]
        text = (self._settings.prompt + text).strip()
        if not text.isascii():  # A lone surrogate becomes U+FFFD.
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return text.lower() if self._settings.lower_case else text

    def count_tokens(self, text: str) -> int:
        """Return the length of a prepared text."""
        return len(self._tokenize(text))

    def choose_batch_size(self, n_tokens: int) -> int:
        """Return how many texts of this length may be run together."""
        # A matrix product with one row may round differently from one with several. A text has a single row
        # if it is a single token, or once the graph has pooled it. Such texts therefore always run alone.
        if self._is_pooled or n_tokens == 1 or not self._takes_batches:
            return 1
        return max(1, BATCH_TOKENS // n_tokens)

    def run(self, texts: Sequence[str]) -> Floats:
        """Return the vectors of prepared texts, which must all have the same number of tokens."""
        encodings = [self._tokenize(text) for text in texts]
        ids = np.array([encoding.ids for encoding in encodings])
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
            "position_ids": np.indices(ids.shape)[1],
        }
        feed = {name: inputs[name].astype(dtype, copy=False) for name, dtype in self._input_types.items()}
        try:
            (output,) = self._graph.run([self._output], feed)
        except Exception as error:  # ONNX Runtime's errors have no narrower base class.
            raise EncoderError(f"failed on a text of {ids.shape[1]:,} tokens ({summarise(error)})") from error
        if output.shape[:-1] != (ids.shape[:1] if self._is_pooled else ids.shape) or not output.size:
            raise EncoderError(f"has an output {quote(self._output)} of the unexpected shape {output.shape}")
        with np.errstate(all="ignore"):
            pooled = output if self._is_pooled else pool(output, self._settings.pooling)
            vectors: Floats = pooled.astype(np.float32)
        is_finite = np.isfinite(vectors).all(axis=1)
        if not is_finite.all():
            raise EncoderError(
                f"gave NaN or infinity for the text {quote(texts[int(is_finite.argmin())])}",
                "use its float32 model, or another encoder",
            )
        return vectors

    def _tokenize(self, text: str) -> Any:
        try:
            return self._tokenizer.encode(text)
        except Exception as error:
            raise EncoderError(f"cannot tokenize the text {quote(text)} ({summarise(error)})") from error


_sessions: LruCache[tuple[str, tuple[str, ...]], Session] = LruCache(4)
_loading_lock = threading.Lock()


def load_session(folder: EncoderFolder) -> Session:
    """Return the session for a folder. Copies of one encoder share it, wherever they are."""
    key = folder.checksum, folder.settings.unsupported
    with _loading_lock:
        session = _sessions.get(key)
        if session is None:
            session = Session(folder)
            _sessions.put(key, session)
    return session


def _load_tokenizer(folder: EncoderFolder) -> tuple[Any, bool]:
    """Return the compiled tokenizer, and whether it keeps the end of a long text and not the start."""
    tokenizers = import_tokenizers()
    try:
        tokenizer = tokenizers.Tokenizer.from_file(folder.path / TOKENIZER_FILE)
        direction = tokenizer.truncation.direction if tokenizer.truncation else "right"
        tokenizer.truncation = tokenizers.Truncation(folder.settings.max_tokens, direction=direction)
        tokenizer.padding = None
        return tokenizer.compile(), direction == "left"
    except (ValueError, OSError) as error:
        raise DamagedFileError(TOKENIZER_FILE, error) from error


def _load_graph(folder: EncoderFolder) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.log_severity_level = 4  # Errors are raised, and need not be printed as well.
    try:
        # In the hub's cache the graph and its weights are links into different folders, which ONNX Runtime
        # does not follow. It is given the files that the checksum covers, and copies what it needs.
        weights = [np.memmap(folder.path / file, mode="r") for file in folder.external_data.values()]
        if weights:
            options.add_external_initializers_from_files_in_memory(
                list(folder.external_data), weights, [len(each) for each in weights]
            )
        return onnxruntime.InferenceSession(
            str(folder.path / folder.graph), options, providers=["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise DamagedFileError(folder.graph, error) from error


def _check_inputs(inputs: Sequence[Any]) -> dict[str, Any]:
    """Return the NumPy type of each input that the graph declares, if all of them can be fed."""
    for each in inputs:
        if each.name not in _INPUTS or each.type not in _INPUT_TYPES:
            raise EncoderError(f"needs an input that tallybayes cannot give, {quote(each.name)}")
        if len(each.shape) == 2 and isinstance(each.shape[1], int):
            raise EncoderError(
                f"takes only texts of exactly {each.shape[1]:,} tokens", "export it with dynamic axes"
            )
    return {each.name: _INPUT_TYPES[each.type] for each in inputs}


def _choose_output(outputs: Sequence[Any]) -> tuple[str, bool]:
    """Return the name of the output that holds the vectors, and whether it has just one for each text."""
    ranks = {each.name: len(each.shape) for each in outputs}
    for name in (*_SENTENCE_OUTPUTS, *_TOKEN_OUTPUTS):
        if name in ranks:
            return name, name in _SENTENCE_OUTPUTS
    for rank in (3, 2):
        for name in ranks:
            if ranks[name] == rank and "logits" not in name:
                return name, rank == 2
    raise EncoderError(f"outputs {quote(', '.join(ranks))}, and no vectors for tokens or sentences")
