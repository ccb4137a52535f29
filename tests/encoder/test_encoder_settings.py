"""An encoder is run as its own files ask, or is refused by name."""

import numpy as np
import pytest
from support.encoders import make_tiny_encoder, make_tiny_table, real_encoder

from tallybayes.encoder.embedding import embed
from tallybayes.encoder.locate import find_encoder
from tallybayes.errors import TallyError

TABLE = make_tiny_table()


def look_up(tokens):
    return np.array([TABLE[token] for token in ["[CLS]", *tokens, "[SEP]"]])


def assert_embeds(folder, text, expected):
    np.testing.assert_allclose(embed(find_encoder(folder), [text], 1)[0], expected, atol=1e-6)


def turn_on(*flags):
    return {"pooling_mode_mean_tokens": False} | {f"pooling_mode_{flag}": True for flag in flags}


@pytest.mark.parametrize(
    ("pooling", "formula"),
    [
        (None, lambda tokens: tokens.mean(0)),
        (turn_on("mean_tokens"), lambda tokens: tokens.mean(0)),
        (turn_on("cls_token"), lambda tokens: tokens[0]),
        (turn_on("max_tokens"), lambda tokens: tokens.max(0)),
        (turn_on("lasttoken"), lambda tokens: tokens[-1]),
        (turn_on("mean_sqrt_len_tokens"), lambda tokens: tokens.sum(0) / 5**0.5),
        (turn_on("mean_tokens", "cls_token"), lambda tokens: np.r_[tokens[0], tokens.mean(0)]),
        ({"pooling_mode": "cls"}, lambda tokens: tokens[0]),
    ],
)
def test_pooling_follows_the_formula(tmp_path, pooling, formula):
    assert_embeds(make_tiny_encoder(tmp_path, pooling=pooling), "a b c", formula(look_up("abc")))


@pytest.mark.parametrize(
    ("settings", "length"),
    [
        ({"max_seq_length": 6, "truncation": 4}, 6),
        ({"truncation": 4, "files": {"tokenizer_config.json": {"model_max_length": 9}}}, 4),
        ({"files": {"tokenizer_config.json": {"model_max_length": 9}}}, 9),
        ({"files": {"tokenizer_config.json": {"model_max_length": 1e30}}}, 512),
        ({"files": {"config.json": {"max_position_embeddings": 7}}}, 7),
        ({"files": {"config.json": {"max_position_embeddings": 7, "model_type": "roberta"}}}, 5),
    ],
)
def test_the_first_length_that_is_stated_holds(tmp_path, settings, length):
    tokens = "abcdefg" * 100
    expected = look_up(tokens[: length - 2]).mean(0)
    assert_embeds(make_tiny_encoder(tmp_path, **settings), " ".join(tokens), expected)


def test_truncation_on_the_left_keeps_the_end(tmp_path):
    folder = make_tiny_encoder(tmp_path, truncation={"max_length": 4, "direction": "Left"})
    assert_embeds(folder, "a " * 1000 + "b c", look_up("bc").mean(0))


def test_the_prompt_and_lower_casing_apply(tmp_path):
    assert_embeds(make_tiny_encoder(tmp_path, prompt="Q ", do_lower_case=True), "A", look_up("qa").mean(0))


def test_a_sentence_embedding_is_used_as_it_is(tmp_path):
    folder = make_tiny_encoder(tmp_path, output="sentence_embedding", modules=["Dense"])
    assert_embeds(folder, "a b", look_up("ab").max(0))


@pytest.mark.parametrize(
    "settings",
    [
        {"inputs": ["input_ids"]},
        {"inputs": ["input_ids", "attention_mask", "token_type_ids", "position_ids"]},
        {"graph": "model.onnx"},
        {"output": "output_0"},
        {"external_data": "weights.bin"},
        {"external_data": "w" * 200},
        {"modules": ["Normalize"]},
    ],
)
def test_other_layouts_give_the_same_vector(tmp_path, settings):
    assert_embeds(make_tiny_encoder(tmp_path, **settings), "a b", look_up("ab").mean(0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modules": ["Dense"]}, "'Dense', which is not in its ONNX graph"),
        ({"pooling": turn_on("weightedmean_tokens")}, "pooling mode 'weightedmean_tokens'"),
        ({"pooling": {"include_prompt": False}, "prompt": "q "}, "include_prompt"),
        ({"inputs": ["input_ids", "pixel_values"]}, "'pixel_values'"),
        ({"output": "logits"}, "outputs 'logits'"),
        ({"files": {"modules.json": [{"type": "custom.Transformer"}]}}, "'custom.Transformer'"),
        ({"files": {"modules.json": [{"type": "Pooling", "path": "../other"}]}}, "outside its folder"),
        ({"files": {"modules.json": [{"type": "Pooling", "path": "gone"}]}}, "lacks 'gone/config.json'"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(tmp_path, settings, message):
    with pytest.raises(TallyError, match=message):
        find_encoder(make_tiny_encoder(tmp_path, **settings))


def test_the_checksum_covers_all_that_decides_the_vectors(tmp_path):
    variants = [
        {},
        {"seed": 1},
        {"pooling": turn_on("cls_token")},
        {"max_seq_length": 9},
        {"do_lower_case": True},
        {"prompt": "q "},
        {"special_tokens": False},
        {"external_data": "weights"},
        {"external_data": "weights", "seed": 1},
    ]
    specs = [find_encoder(make_tiny_encoder(tmp_path / str(n), **each)) for n, each in enumerate(variants)]
    assert len(set(specs)) == len(variants)
    same = make_tiny_encoder(tmp_path / "same", graph="model.onnx", files={"config.json": {"note": 1}})
    assert find_encoder(same) == specs[0]


def test_the_checksum_of_a_published_encoder_never_changes():
    spec = find_encoder(real_encoder())
    if spec.revision != "751bff37182d3f1213fa05d7196b954e230abad9":
        pytest.skip("the hub has a newer revision of the encoder")
    assert spec.checksum == "f9b14bc2ad8c84d4c4ebea22276839ba95d64df4dfd4afc28d8610d81369caa6"
