"""An encoder's folder with one file changed. It must be read, or refused with an EncoderError.

An input is one byte that chooses the file, and then its contents. The graph is searched, but never run.
"""

import json
from contextlib import suppress

import harness

from tallybayes.encoder.errors import EncoderError
from tallybayes.encoder.folder import read_folder

SETTINGS = {
    "modules.json": [{"type": "sentence_transformers.models.Pooling", "path": "pooling"}, {"type": "Dense"}],
    "pooling/config.json": {"pooling_mode": None, "pooling_mode_cls_token": True, "include_prompt": False},
    "sentence_bert_config.json": {"max_seq_length": None, "do_lower_case": True},
    "config_sentence_transformers.json": {"prompts": {"q": "query: "}, "default_prompt_name": "q"},
    "tokenizer.json": {"truncation": {"max_length": 0}},
    "tokenizer_config.json": {"model_max_length": 1e30},
    "config.json": {"max_position_embeddings": 514, "model_type": "roberta"},
}
FILES = [
    *((name, json.dumps(value).encode()) for name, value in SETTINGS.items()),
    ("model.onnx", b"\x0a\x08location\x12\x07weights\x22\x06Gather"),
    ("weights", b"0"),
]


def one_input(data: bytes) -> None:
    name, original = FILES[sum(data[:1]) % len(FILES)]
    (harness.SCRATCH / name).write_bytes(data[1:])
    with suppress(EncoderError):
        assert read_folder(str(harness.SCRATCH)).settings.max_tokens > 0
    (harness.SCRATCH / name).write_bytes(original)


(harness.SCRATCH / "pooling").mkdir()
for name, contents in FILES:
    (harness.SCRATCH / name).write_bytes(contents)
assert read_folder(str(harness.SCRATCH)).settings.max_tokens == 512
harness.fuzz(one_input, (bytes([index]) + contents for index, (_, contents) in enumerate(FILES)))
