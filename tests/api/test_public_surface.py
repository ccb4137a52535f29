"""The names, signatures, flags and JSON keys that were released. A later release may only add to them."""

import dataclasses
import inspect
import json
import pkgutil
import re

import pytest

import tallybayes
import tallybayes.sklearn
from tallybayes import Classifier, Explanation, LinearModel, TallyError

EXPORTS = {
    "tallybayes": "Classifier Explanation LinearModel TallyError load rules",
    "tallybayes.rules": "LinearModel bernoulli gaussian multinomial one_vs_all",
    "tallybayes.sklearn": "BernoulliNB ComplementNB GaussianNB MultinomialNB OneVsAllNB",
}
SIGNATURES = {
    "load": "path",
    "linear.softmax": "scores",
    "Classifier": (
        "*, rule='auto', alpha=1.0, prior=None, variance='class', features=None, buckets=None, "
        "precision=None, refine=False, label='label', text=None, category=None, number=None, "
        "ignore=None, weight=None, multilabel=False, label_separator=None, format=None, "
        "encoding='utf-8', threads=None, cluster=None"
    ),
    "Classifier.fit": "X, y=None, sample_weight=None, *, label=None",
    "Classifier.predict": "X",
    "Classifier.predict_proba": "X",
    "Classifier.predict_log_proba": "X",
    "Classifier.decision_function": "X",
    "Classifier.answers": "X",
    "Classifier.score": "X, y=None, sample_weight=None, *, label=None",
    "Classifier.explain": "row, against=None, *, label=None",
    "Classifier.tokens": "text",
    "Classifier.learn": "X, y=None, sample_weight=None, *, label=None",
    "Classifier.forget": "X, y=None, sample_weight=None, *, label=None",
    "Classifier.merge": "*others",
    "Classifier.relabel": "names",
    "Classifier.tune": "X, y=None, sample_weight=None, *, label=None, precision=None, holdout=False",
    "Classifier.audit": "X, y=None, sample_weight=None, *, label=None",
    "Classifier.info": "",
    "Classifier.save": "path",
    "Classifier.get_params": "deep=True",
    "Classifier.set_params": "**params",
    "LinearModel": "weights, bias, squares=False",
    "LinearModel.scores": "X",
    "LinearModel.predict": "X",
    "LinearModel.boundary": "",
    "Explanation": "predicted, label, against, probability, bias, margin, features",
    "Explanation.to_dict": "",
    "rules.bernoulli": "p, prior=None",
    "rules.gaussian": "mean, variance, prior=None",
    "rules.multinomial": "theta, prior=None",
    "rules.one_vs_all": "theta, prior=None",
    "sklearn.BernoulliNB": "*, alpha=1.0, force_alpha=True, binarize=0.0, fit_prior=True, class_prior=None",
    "sklearn.ComplementNB": "*, alpha=1.0, force_alpha=True, fit_prior=True, class_prior=None, norm=False",
    "sklearn.GaussianNB": "*, priors=None, var_smoothing=1e-09, variance='class'",
    "sklearn.MultinomialNB": "*, alpha=1.0, force_alpha=True, fit_prior=True, class_prior=None",
    "sklearn.OneVsAllNB": "*, alpha=1.0, force_alpha=True, fit_prior=True, class_prior=None",
}
ESTIMATOR_METHODS = {
    "fit": "X, y, sample_weight=None",
    "partial_fit": "X, y, classes=None, sample_weight=None",
    "predict": "X",
    "predict_proba": "X",
    "predict_log_proba": "X",
    "decision_scores": "X",
    "score": "X, y, sample_weight=None",
}
COMMANDS = {
    "train": (
        "DATA... -o= --output= --label= --text= --category= --number= --ignore= --weight= --multilabel "
        "--label-separator= --features= --buckets= --rule= --alpha= --prior= --variance= --precision= "
        "--refine --cluster= --format= --encoding= --threads="
    ),
    "predict": (
        "MODEL [DATA]... -o= --output= --output-format= --top= --keep= --prefix= --format= --encoding= "
        "--threads="
    ),
    "test": (
        "MODEL DATA... --label= --weight= --label-separator= --json --report= --format= --encoding= "
        "--threads="
    ),
    "explain": "MODEL [TEXT] --data= --label= --against= --json --format= --encoding= --threads=",
    "info": "MODEL --json --top=",
    "compare": (
        "DATA... --label= --text= --category= --number= --ignore= --weight= --multilabel "
        "--label-separator= --features= --buckets= --json --format= --encoding= --threads="
    ),
    "audit": (
        "DATA... -o= --output= --output-format= --prefix= --label= --text= --category= --number= "
        "--ignore= --weight= --multilabel --label-separator= --features= --buckets= --rule= --alpha= "
        "--prior= --variance= --format= --encoding= --threads="
    ),
    "learn": (
        "MODEL DATA... -o= --output= --label= --weight= --label-separator= --format= --encoding= --threads="
    ),
    "forget": (
        "MODEL DATA... -o= --output= --label= --weight= --label-separator= --format= --encoding= --threads="
    ),
    "merge": "MODEL... -o= --output=",
    "relabel": "MODEL OLD=NEW... -o= --output=",
    "tune": (
        "MODEL DATA... -o= --output= --label= --weight= --label-separator= --format= --encoding= "
        "--threads= --precision= --holdout"
    ),
    "shrink": "MODEL -o= --output= --size= --data= --label= --format= --encoding= --threads=",
    "export": "MODEL --to= -o= --output= --table= --verify= --format= --encoding= --threads=",
}
"""Each command's arguments, then its flags. One that ends in = takes a value."""
CHOICES = {
    "--rule": "auto multinomial ova complement bernoulli",
    "--variance": "class shared",
    "--format": "csv tsv jsonl parquet xlsx fasttext lines mbox maildir eml folder",
    "--output-format": "csv tsv jsonl parquet lines mbox",
    "--to": "weights sql js",
}

INFO_KEYS = (
    "rows classes features rule estimated_accuracy tally_digest columns multilabel precision tuned_at_rows "
    "tuning_is_due refined shrunk"
)
TEST_KEYS = "rows accuracy macro_f1 log_loss ece coverage precision per_class"
EXPLANATION_FIELDS = "predicted label against probability bias margin features"


def assert_has(found, names):
    assert not set(names.split()) - set(found)


def assert_accepts(function, released):
    """Every call that fitted the released parameters still fits, and means the same."""
    old = inspect.signature(eval(f"lambda {released}: None")).parameters
    new = {name: found for name, found in inspect.signature(function).parameters.items() if name != "self"}
    for name, parameter in old.items():
        assert name in new
        assert new[name].kind == parameter.kind, name
        if parameter.default is not parameter.empty:  # One that had to be given may become optional.
            assert repr(new[name].default) == repr(parameter.default), name
    positional = [name for name, parameter in old.items() if parameter.kind != parameter.KEYWORD_ONLY]
    assert list(new)[: len(positional)] == positional
    for added in (new[name] for name in new.keys() - old.keys()):
        assert added.default is not added.empty or added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)


def options_in(text):
    """From each flag in a help text to what follows it: its choices, the name of its value, or nothing."""
    found = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)(?: (\S+))?", text.partition("\nOptions:")[2], re.M)
    return {flag: value for flags, value in found for flag in flags.split(", ")}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_module_exports_its_names(name):
    module = pkgutil.resolve_name(name)
    assert_has(module.__all__, EXPORTS[name])
    assert all(hasattr(module, exported) for exported in module.__all__)


def test_a_name_with_two_homes_is_one_thing():
    assert pkgutil.resolve_name("tallybayes.errors.TallyError") is TallyError
    assert (
        pkgutil.resolve_name("tallybayes.linear.LinearModel") is tallybayes.rules.LinearModel is LinearModel
    )


def test_a_tally_error_is_a_value_error():
    assert issubclass(TallyError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_keeps_its_parameters(name):
    assert_accepts(pkgutil.resolve_name(f"tallybayes.{name}"), SIGNATURES[name])


@pytest.mark.parametrize("name", EXPORTS["tallybayes.sklearn"].split())
def test_an_estimators_methods_keep_their_parameters(name):
    for method, released in ESTIMATOR_METHODS.items():
        assert_accepts(getattr(getattr(tallybayes.sklearn, name), method), released)


def test_dataclasses_keep_their_fields():
    [contribution, *_] = Classifier().fit(["xx", "yy"], ["A", "B"]).explain("xx").features
    for kind, names in (
        (Explanation, EXPLANATION_FIELDS),
        (type(contribution), "feature contribution"),
        (LinearModel, "weights bias squares"),
    ):
        assert [field.name for field in dataclasses.fields(kind)][: len(names.split())] == names.split()


def test_the_help_lists_every_command(command):
    text = command("--help").out
    assert_has(re.findall(r"^  (\w+)", text, re.M), " ".join(COMMANDS))
    assert_has(options_in(text), "--version -h --help")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_arguments_flags_and_choices(command, name):
    text, words = command(name, "--help").out, COMMANDS[name].split()
    arguments = text.splitlines()[0].partition("[OPTIONS]")[2].split()
    released = [word for word in words if not word.startswith("-")]
    assert arguments[: len(released)] == released
    assert all(added.startswith("[") for added in arguments[len(released) :])
    options = options_in(text)
    flags = [flag + "=" * bool(value) for flag, value in options.items()]
    assert_has(flags, " ".join([*words[len(released) :], "-h", "--help"]))
    for flag, choices in CHOICES.items():
        if f"{flag}=" in words:
            assert_has(options[flag].strip("[]").split("|"), choices)


@pytest.fixture(params=[[], ["--multilabel"]], ids=["one label", "several labels"])
def desk(request, command, examples):
    command("train", examples / "later.csv", "--label", "queue", *request.param, "-o", "m.tally")
    return tallybayes.load("m.tally")


def test_info_keeps_its_keys(command, desk):
    assert_has(desk.info(), INFO_KEYS)
    assert_has(json.loads(command("info", "m.tally", "--json").out), INFO_KEYS)
    assert_has(json.loads(command("info", "m.tally", "--json", "--top", 1).out), f"{INFO_KEYS} top")


def test_test_keeps_its_keys(command, desk, examples):
    found = json.loads(command("test", "m.tally", examples / "tickets.csv", "--json").out)
    assert_has(found, TEST_KEYS + " micro_f1" * desk.multilabel)
    assert_has(found["per_class"]["bug"], "precision recall f1 rows")


def test_explain_keeps_its_keys(command, desk, examples):
    lines = command("explain", "m.tally", "--data", examples / "later.csv", "--json").out.splitlines()
    one = command("explain", "m.tally", "refund my invoice", "--json").out
    for found in (json.loads(one), json.loads(lines[0]), desk.explain("refund my invoice").to_dict()):
        assert_has(found, EXPLANATION_FIELDS)
        assert_has(found["features"][0], "feature contribution")


def test_compare_keeps_its_keys(command, examples):
    found = json.loads(command("compare", examples / "tickets.csv", "--label", "queue", "--json").out)
    assert_has(found, "rows rules disagreement examples")
    assert_has(found["rules"][0], "rule alpha accuracy")
    assert_has(found["examples"][0], "text label multinomial ova")
