import re

import numpy as np
import pytest
from modelfile import kinds
from support.shrinking import corpus

from tallybayes import Classifier, TallyError, _native, modelfile
from tallybayes._native import StringColumn
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS
from tallybayes.training.shrink.search import shrink_model

ASKED = kinds.rows(40, seed=1)


@pytest.fixture(scope="module")
def large():
    return Classifier(precision=0.9, threads=1).fit(*corpus(1500, 0))._model


@pytest.fixture(scope="module")
def small(large):
    return shrink_model(large, 12_000)


def words(model):
    vocabulary = model.scorer.columns[0].vocabulary
    return vocabulary.spellings(WORDS, vocabulary.keys(WORDS)).to_bytes()


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_with_room_to_spare_the_answers_stay(kind):
    asked = {name: cells[:40] for name, cells in kinds.rows().items()}
    asked["text"] = [*ASKED["text"][:-1], "refunds crashing unheard-of"]
    before, after = (kinds.classifier(kinds.model(name)) for name in (kind, f"shrunk {kind}"))
    np.testing.assert_allclose(after.predict_proba(asked), before.predict_proba(asked), atol=3e-3)
    assert after.answers(asked)["sure"] == before.answers(asked)["sure"]


@pytest.mark.parametrize("kind", kinds.WHOLE)
def test_the_least_size_that_the_error_names_is_met_and_so_is_any_above(kind):
    with pytest.raises(TallyError, match="cannot shrink the model to 10 bytes") as refusal:
        shrink_model(kinds.model(kind), 10)
    least = int(re.search(r"it takes ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    with pytest.raises(TallyError):
        shrink_model(kinds.model(kind), least - 1)
    for size in (least, least + 300):
        data = kinds.data(shrink_model(kinds.model(kind), size))
        assert len(data) <= size
        assert np.isfinite(kinds.classifier(modelfile.from_bytes(data)).predict_proba(ASKED)).all()


def test_informative_and_common_words_outlast_those_seen_once(large, small):
    kept = set(words(small))
    assert {b"c1", b"t0x1", b"t3x2"} <= kept
    once = {word for word in words(large) if word.startswith(b"r")}
    assert len(kept & once) < len(once) / 10


def test_sure_asks_for_fewer_known_words_but_still_for_some(large, small):
    assert 0 < small.thresholds.min_known_fraction < large.thresholds.min_known_fraction
    dropped = min(set(words(large)) - set(words(small))).decode()
    strange = "t0x1 " + " ".join(f"qq{at}" for at in range(30))
    sure = kinds.classifier(small).answers(["t0x1 t0x2 t0x3", "", dropped, strange])["sure"]
    assert sure.to_pylist() == [True, False, False, False]


def test_every_kept_feature_is_spelled_and_was_in_the_model(large, small):
    full, kept = (model.scorer.columns[0].vocabulary for model in (large, small))
    for family in (WORDS, PAIRS, SUBWORDS):
        assert len(kept.keys(family)) and np.isin(kept.keys(family), full.keys(family)).all()
    for family in (WORDS, SUBWORDS):
        assert np.array_equal(kept.spellings(family, kept.keys(family)).keys(), kept.keys(family))
    pairs = kept.keys(PAIRS)
    lefts = kept.spellings(PAIRS, pairs).to_bytes()
    assert lefts == full.spellings(PAIRS, pairs).to_bytes()
    rights = _native.right_of_pairs(pairs, np.frombuffer(b"".join(lefts), np.uint64))
    assert set(rights.tolist()) <= {_native.EDGE, *kept.keys(WORDS).tolist()}
    assert kept.spellings(WORDS, StringColumn.from_strings(["stranger"]).keys()).to_bytes() == [b""]


def test_pairs_left_without_their_words_are_dropped():
    model = Classifier(rule="multinomial", features="words,pairs").fit(["a b", "c", "d"], ["x", "x", "y"])
    with_pairs = model._model.state.counts[0]
    orphaned = Classifier(rule="multinomial", features="words,pairs").fit(["c", "d"], ["x", "y"])._model
    orphaned.state.counts[0].tables = orphaned.state.counts[0].tables[0], with_pairs.tables[1]
    kept = modelfile.from_bytes(kinds.data(shrink_model(orphaned, 10**4))).scorer.columns[0].vocabulary
    assert len(kept.keys(WORDS)) == 2 and len(kept.keys(PAIRS)) == 4
