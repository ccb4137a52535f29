"""Targets and thresholds in a model file: which version holds them, and forged ones."""

from pathlib import Path

import pytest
from modelfile.lying import File
from support.decision_rows import make_topics

from tallybayes import Classifier, TallyError, modelfile
from tallybayes.modelfile.container import PREAMBLE

GOLDEN = Path(__file__).parents[1] / "golden"


@pytest.mark.parametrize(
    ("options", "version"),
    [({"precision": 0.8}, 1), ({"reject": 0.1}, 2), ({"recall": {0: 0.1}}, 2), ({"precision": {0: 0.5}}, 2)],
)
def test_only_a_model_with_a_new_rule_needs_version_2(options, version):
    model = Classifier(**options).fit(*make_topics(300, 0))._model
    assert PREAMBLE.unpack_from(modelfile.to_bytes(model))[1] == version


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("targets", "policy.shifts", [1.0]),
        ("targets", "policy.shifts", [1e300] * 5),
        ("targets", "policy.thresholds", ["1"] * 5),
        ("targets", "policy.lead", -1),
        ("targets", "policy.lead", None),
        ("targets", "policy.leads", [float("nan")] * 5),
        ("targets", "policy.profiles", [[[5], [1.0]]] * 5),
        ("targets", "policy.profiles", [[[0, 0], [1.0, 1.0]]] * 5),
        ("targets", "policy.profiles", [[[0, 1], [1.0]]] * 5),
        ("targets", "policy.checks_ranges", 1),
        ("targets", "policy.calibration", [1, 1, 0, 0]),
        ("targets", "policy.ranges", [[0, 1], None]),
        ("targets", "settings.precision", {"bug": 0.5}),
        ("targets", "settings.targets", []),
        ("targets", "settings.targets.recall", [2] * 5),
        ("targets", "settings.targets.cost", [0] * 5),
        ("targets", "settings.targets.reject", 1),
        ("targets", "estimate.outcomes", [[0.5]] * 5),
        ("targets", "estimate.plain_accuracy", 2),
        ("shrunk-targets", "policy.ranges", [[1, 0], None]),
        ("shrunk-targets", "policy.ranges", [None, [0, 1]]),
        ("shrunk-targets", "policy.ranges", [[0, 1, 2], None]),
        ("shrunk-targets", "policy.ranges", [[0, 1]]),
        ("calibrated", "policy.calibration", [1, 1, -1, 0]),
        ("calibrated", "policy.calibration", [1, 1, 0]),
        ("calibrated", "policy.shifts", [1] * 5),
        ("calibrated", "policy.lead", 1),
        ("calibrated", "settings.targets.reject", 0.1),
    ],
)
def test_a_forged_entry_is_refused(name, path, value):
    file = File.of((GOLDEN / f"{name}-2.tally").read_bytes())
    modelfile.from_bytes(file.sealed())
    *parents, key = path.split(".")
    holder = file.header
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    with pytest.raises(TallyError, match="damaged"):
        modelfile.from_bytes(file.sealed())
