import csv
import json
from html.parser import HTMLParser
from math import log

import pytest

from tallybayes import Classifier, TallyError, load

KINDS = {
    "auto": {},
    "multinomial": {"rule": "multinomial", "features": "words,pairs,subwords"},
    "ova": {"rule": "ova", "variance": "shared"},
    "complement": {"rule": "complement", "features": "pairs"},
    "bernoulli": {"rule": "bernoulli", "features": "words,pairs"},
    "bucketed": {"buckets": 16},
    "table": {"category": ["plan"], "number": ["seats"]},
    "refined": {"refine": True},
    "several labels": {"multilabel": True},
    "several labels, named": {"multilabel": True, "rule": "bernoulli"},
}


@pytest.fixture(scope="module")
def later(examples):
    with open(examples / "later.csv", encoding="utf-8") as file:
        odd = {"subject": "", "body": "Refund refund REFUND refund qqzz", "plan": "unseen", "seats": ""}
        return [*list(csv.DictReader(file))[:6], odd, dict.fromkeys(odd, "")]


@pytest.fixture
def small():
    return Classifier(rule="multinomial").fit(["xx xx yy", "xx", "yy zz"], ["A", "A", "B"])


def check_margins(model, rows):
    place = {label: at for at, label in enumerate(model.classes_)}
    for row, scores, predicted in zip(rows, model.decision_function(rows), model.predict(rows), strict=True):
        for asked in ({}, {"against": "bug"}, {"label": "shipping"}, {"label": "bug", "against": "account"}):
            found = model.explain(row, **asked)
            margin = scores[place[found.label]] - (
                0 if found.against is None else scores[place[found.against]]
            )
            assert found.predicted == predicted
            assert found.margin == pytest.approx(margin)
            assert found.bias + sum(f.contribution for f in found.features) == pytest.approx(margin, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_and_bias_add_up_to_the_margin(kind, examples, later):
    check_margins(Classifier(label="queue", **KINDS[kind]).fit(examples / "tickets.csv"), later)


def test_a_shrunk_model_adds_up_too(command, examples, later):
    command("train", examples / "tickets.csv", "--label", "queue", "-o", "desk.tally")
    command("shrink", "desk.tally", "-o", "small.tally", "--size", "20kB")
    check_margins(load("small.tally"), later)


def test_the_worked_case(small):
    assert json.loads(json.dumps(small.explain("xx", "B").to_dict())) == {
        "predicted": "A",
        "label": "A",
        "against": "B",
        "probability": pytest.approx(40 / 47),
        "bias": pytest.approx(log(2)),
        "margin": pytest.approx(log(40 / 7)),
        "features": [{"feature": "xx", "contribution": pytest.approx(log(20 / 7))}],
    }


def test_the_default_rival_is_the_runner_up():
    model = Classifier(rule="multinomial").fit(["aa aa", "aa bb", "cc cc"], [10, -1, 3])
    assert (model.explain("aa").label, model.explain("aa").against) == (10, -1)
    assert model.explain("aa", label="3").against == 10
    with pytest.raises(TallyError, match="no class 7"):
        model.explain("aa", 7)


def test_one_class_has_nothing_to_explain():
    found = Classifier().fit(["xx"], ["A"]).explain("xx")
    assert (found.predicted, found.against, found.margin, found.features) == ("A", None, 0, [])
    assert "Predicted: A" in found._repr_html_()


def test_a_notebook_shows_hostile_text_as_text():
    text, label, column = "</p><script>alert(1)</script> $x$ &amp; \ud800", '"><img src=x>', "<style>"
    model = Classifier(rule="ova", text=[column], category=["<b>"])
    model.fit({column: [text, "plain"], "<b>": ["<iframe>", "v"]}, [label, "<svg>"])
    html = model.explain({column: text, "<b>": "<iframe>"})._repr_html_()
    tags, shown, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), shown.append
    parser.feed(html.encode().decode())
    assert tags == {"div", "p", "b", "br", "small", "mark", "span", "table", "tr", "td", "th"}
    assert all(part in "".join(shown) for part in (text[:-1], label, column, "<b> = <iframe>"))
    assert not any(part.count("$") > 1 for part in shown)
