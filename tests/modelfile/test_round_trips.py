import os
import pickle
import threading

import numpy as np
import pytest
from modelfile import kinds

from tallybayes import load, modelfile

ASKED = kinds.rows(30, seed=1)


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_a_loaded_model_answers_and_saves_exactly_as_it_did(kind, tmp_path):
    model, path = kinds.model(kind), tmp_path / "model"
    assert modelfile.save(model, path) == path.stat().st_size
    before, after = kinds.classifier(model), load(path)
    assert np.array_equal(before.decision_function(ASKED), after.decision_function(ASKED))
    assert before.answers(ASKED) == after.answers(ASKED)
    assert before.info() == after.info()

    loaded = modelfile.load(path)
    for part in ("schema", "settings", "recipe", "thresholds", "estimate"):
        assert getattr(loaded, part) == getattr(model, part)
    assert [(type(label), label) for label in loaded.classes] == [(type(c), c) for c in model.classes]
    assert kinds.data(loaded) == path.read_bytes()


def test_a_shrunk_model_can_be_pickled():
    before = kinds.classifier(kinds.model("shrunk mixed"))
    assert pickle.loads(pickle.dumps(before)).answers(ASKED) == before.answers(ASKED)


def test_a_model_that_has_forgotten_everything_is_saved_and_learns_again():
    empty = kinds.classifier(kinds.model("multinomial")).forget(kinds.rows())._model
    again = kinds.classifier(modelfile.from_bytes(kinds.data(empty))).learn(kinds.rows())
    assert not empty.classes
    assert again._model.state.digest == kinds.model("multinomial").state.digest


def test_a_model_is_read_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[kinds.file("text")])
    writer.start()
    assert kinds.data(modelfile.load(pipe)) == kinds.file("text")
    writer.join()
