"""What users of pandas and scikit-learn expect of `Classifier`."""

import tomllib
import warnings

import numpy as np
import pytest

import tallybayes
from tallybayes import Classifier, TallyError


@pytest.fixture
def frame(examples):
    return pytest.importorskip("pandas").read_csv(examples / "tickets.csv")


def test_a_frames_row_is_one_row(frame):
    model = Classifier(rule="multinomial").fit(frame, label="queue")
    assert model.predict_proba(frame.iloc[3]) == pytest.approx(model.predict_proba(frame.iloc[3:4]))
    assert len(model.predict(frame.body)) == len(frame)
    with pytest.raises(TallyError, match="one row in a list"):
        model.predict({"subject": "a", "seats": 3})


def test_a_column_that_equals_y_gets_a_notice(frame, caplog):
    Classifier(rule="multinomial").fit(frame, frame.queue)
    assert "equals y" not in caplog.text
    Classifier(rule="multinomial").fit(frame, frame.queue.to_numpy())
    assert "'queue' of X equals y" in caplog.text


@pytest.mark.parametrize("labels", [["a", "b"], [["a"], ["b"]]])
def test_log_probabilities_match_and_stay_finite(labels):
    model = Classifier(rule="multinomial").fit(["good", "bad"], labels)
    texts = ["good", "bad " * 5000]
    logs = model.predict_log_proba(texts)
    assert np.exp(logs) == pytest.approx(model.predict_proba(texts))
    assert logs[1, 0] == pytest.approx(-5000 * np.log(2), rel=1e-3)


def test_alpha_may_be_a_float32():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = Classifier(rule="multinomial", alpha=np.float32(0.5)).fit(["good", "bad"], ["a", "b"])
    assert model.predict_proba(["good"])[0] == pytest.approx([0.75, 0.25])


def test_the_version_is_the_commands_and_the_packages(command, examples):
    project = tomllib.loads((examples.parent / "pyproject.toml").read_text())["project"]
    assert command("--version").out.split()[-1] == tallybayes.__version__ == project["version"]
