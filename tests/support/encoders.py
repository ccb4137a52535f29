"""Encoders for tests: a tiny one that is built on the spot, and a real one from the hub."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pytest

from tallybayes.encoder.locate import find_encoder
from tallybayes.errors import TallyError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Some tests import ONNX Runtime themselves.

REAL_ENCODER = "Xenova/all-MiniLM-L6-v2"
SPECIAL_TOKENS = ["[UNK]", "[CLS]", "[SEP]"]
CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def real_encoder():
    """Return the hub name of a real encoder, or skip the test if it cannot be fetched."""
    if failure := _fetch_real_encoder():
        pytest.skip(f"{REAL_ENCODER} cannot be fetched: {failure}")
    return REAL_ENCODER


@functools.cache
def _fetch_real_encoder():
    try:
        find_encoder(REAL_ENCODER)
    except TallyError as error:
        if not any(cause in str(error) for cause in ("Hugging Face Hub", "'encoder' extra")):
            raise
        return str(error)
    return None


def make_tiny_table(seed=0, words=None, width=None):
    """Return the vector of each token of a tiny encoder, in the order of their ids.

    A word that is not in `words` is spelt out in characters, which have random vectors. If `words` is given,
    those are a hundredth of the size, so that the given vectors decide.
    """
    words = words or {}
    width = width or len(next(iter(words.values()), range(8)))
    tokens = [*SPECIAL_TOKENS, *CHARACTERS, *(f"##{character}" for character in CHARACTERS)]
    random = np.random.default_rng(seed).normal(0, 0.01 if words else 1, (len(tokens), width))
    table = dict(zip(tokens, random, strict=True)) | words
    return {token: np.asarray(vector, np.float32) for token, vector in table.items()}


def make_tiny_encoder(
    folder,
    seed=0,
    *,
    words=None,
    width=None,
    pooling=None,
    modules=(),
    max_seq_length=None,
    do_lower_case=None,
    prompt=None,
    truncation=None,
    special_tokens=True,
    inputs=("input_ids", "attention_mask"),
    output="last_hidden_state",
    graph="onnx/model.onnx",
    external_data=None,
    files=None,
) -> Path:
    """Write an encoder whose graph looks each token up in `make_tiny_table`, and return its folder.

    `words` maps words to their vectors. The tokenizer minds case, and the width is 8 by default. `pooling` is
    the content of the pooling file, and `modules` are the types that follow it. If `output` is
    "sentence_embedding", the graph itself takes the maximum over tokens. `external_data` names a file for the
    weights, and `files` maps further names to their JSON.

        make_tiny_encoder(tmp_path / "encoder", words={"good": [1, 0], "fine": [0.9, 0.1], "bad": [0, 1]})
    """
    folder = Path(folder)
    table = make_tiny_table(seed, words, width)
    _write_graph(folder / graph, np.stack(list(table.values())), inputs, output, external_data)
    contents = {"tokenizer.json": _describe_tokenizer(list(table), truncation, special_tokens)}
    if pooling is not None or modules:
        kinds = ["Transformer", "Pooling", *modules]
        contents["modules.json"] = [
            {"path": f"{index}_{kind}" if index else "", "type": f"sentence_transformers.models.{kind}"}
            for index, kind in enumerate(kinds)
        ]
        contents["1_Pooling/config.json"] = pooling or {"pooling_mode_mean_tokens": True}
    if max_seq_length or do_lower_case:
        contents["sentence_bert_config.json"] = {
            "max_seq_length": max_seq_length,
            "do_lower_case": bool(do_lower_case),
        }
    if prompt:
        contents["config_sentence_transformers.json"] = {
            "prompts": {"query": prompt},
            "default_prompt_name": "query",
        }
    for name, content in (contents | (files or {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def _write_graph(path, table, inputs, output, external_data):
    onnx = pytest.importorskip("onnx")
    helper, types = onnx.helper, onnx.TensorProto
    is_pooled = output == "sentence_embedding"
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["tokens" if is_pooled else output])]
    if is_pooled:
        nodes.append(helper.make_node("ReduceMax", ["tokens"], [output], axes=[1], keepdims=0))
    shape = ["texts", table.shape[1]] if is_pooled else ["texts", "length", table.shape[1]]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, types.INT64, ["texts", "length"]) for name in inputs],
        [helper.make_tensor_value_info(output, types.FLOAT, shape)],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    path.parent.mkdir(parents=True, exist_ok=True)
    if external_data:
        (path.parent / external_data).unlink(missing_ok=True)  # ONNX would append to it.
    onnx.save(
        model, path, save_as_external_data=bool(external_data), location=external_data, size_threshold=0
    )


def _describe_tokenizer(tokens, truncation, special_tokens):
    if isinstance(truncation, int):
        truncation = {"max_length": truncation}
    return {
        "version": "1.0",
        "truncation": truncation
        and {"direction": "Right", "strategy": "LongestFirst", "stride": 0} | truncation,
        "padding": None,
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
        if special_tokens
        else None,
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(tokens)},
        },
    }
