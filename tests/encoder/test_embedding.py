"""A text's vector depends on the text alone, and is computed once."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.encoders import make_tiny_encoder, real_encoder

from tallybayes.encoder import embedding, session
from tallybayes.encoder.cache import LruCache
from tallybayes.encoder.embedding import embed
from tallybayes.encoder.hub import find_snapshot
from tallybayes.encoder.locate import find_encoder
from tallybayes.errors import TallyError

WORDS = ["my", "card", "was", "lost", "refund", "transfer", "pending", "why", "café", "東京", "?"]
RANDOM = np.random.default_rng(0)
TEXTS = ["", "word " * 300, *(" ".join(RANDOM.choice(WORDS, RANDOM.integers(1, 9))) for _ in range(40))]


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "_vectors", LruCache(100))
    return find_encoder(make_tiny_encoder(tmp_path))


def test_progress_counts_the_tokens_of_new_texts_on_the_calling_thread(spec):
    calls = []

    def record(done, total):
        assert threading.current_thread() is threading.main_thread()
        calls.append((done, total))

    first = embed(spec, ["a", "a b c", "a"], 2, record)
    assert calls == [(0, 8), (5, 8), (8, 8)]
    assert first.dtype == np.float32 and np.array_equal(first[0], first[2])
    assert np.array_equal(embed(spec, ["a b c", "d", "a"], 2, record)[[2, 0]], first[:2])
    assert calls[3:] == [(0, 3), (3, 3)]


def test_encoders_do_not_share_vectors(spec, tmp_path):
    other = find_encoder(make_tiny_encoder(tmp_path / "other", seed=1))
    assert not np.array_equal(embed(spec, ["a"], 1), embed(other, ["a"], 1))


def test_the_cache_drops_the_least_recently_used():
    cache = LruCache(4, len)
    for key in "aab":
        cache.put(key, "12")
    cache.get("a")
    cache.put("c", "1")
    assert [cache.get(key) for key in "abc"] == ["12", None, "1"]


def test_callers_on_several_threads_agree(spec):
    texts = [str(number % 300) for number in range(500)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: embed(spec, texts, 2), range(4)))
    assert all(np.array_equal(result, results[0]) for result in results)


def test_awkward_texts_are_embedded(spec):
    huge, short, surrogate, replaced = embed(spec, ["a " * 2**23, "a " * 600, "b \ud800", "b \ufffd"], 1)
    assert np.array_equal(huge, short) and np.array_equal(surrogate, replaced)
    assert embed(spec, [], 1).shape == (0, 8)


def test_a_text_with_no_tokens_gets_zeros(tmp_path):
    spec = find_encoder(make_tiny_encoder(tmp_path, words={"good": [1, 2]}, special_tokens=False))
    assert embed(spec, ["", "good", " "], 1).tolist() == [[0, 0], [1, 2], [0, 0]]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_vector_that_is_not_finite_is_an_error(tmp_path, value):
    spec = find_encoder(make_tiny_encoder(tmp_path, words={"bad": [value, 0]}))
    with pytest.raises(TallyError, match="NaN or infinity for the text 'bad'"):
        embed(spec, ["a", "bad", "a b"], 2)


def test_the_real_encoder_matches_a_padded_masked_mean():
    spec = find_encoder(real_encoder())
    import onnxruntime
    import tokenizers

    folder = find_snapshot(spec.name, spec.revision)
    tokenizer = tokenizers.Tokenizer.from_file(os.path.join(folder, "tokenizer.json")).compile()
    encodings = [tokenizer.encode(text) for text in TEXTS[:8]]
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    tokens = onnxruntime.InferenceSession(os.path.join(folder, "onnx", "model.onnx")).run(None, feed)[0]
    expected = (tokens * mask[:, :, None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(embed(spec, TEXTS[:8], 1), expected, atol=1e-5)


def test_real_vectors_do_not_depend_on_neighbours_batches_or_threads(monkeypatch):
    spec = find_encoder(real_encoder())
    monkeypatch.setattr(embedding, "_vectors", LruCache(0))
    alone = np.concatenate([embed(spec, [text], 1) for text in TEXTS])
    assert embed(spec, TEXTS, 1).tobytes() == alone.tobytes()
    monkeypatch.setattr(session, "BATCH_TOKENS", 20)
    assert embed(spec, TEXTS[::-1], 3)[::-1].tobytes() == alone.tobytes()
