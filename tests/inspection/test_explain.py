import numpy as np
import pytest
from api import test_explain as api_tests
from api.test_explain import KINDS

from tallybayes import Classifier, load
from tallybayes.inspection.explain import highlight_texts, list_contributions

later, small = api_tests.later, api_tests.small  # The same fixtures serve both files.


def check_margins(model, rows):
    place = {label: at for at, label in enumerate(model.classes_)}
    for row, scores in zip(rows, model.decision_function(rows), strict=True):
        for asked in ({}, {"against": "bug"}, {"label": "shipping"}, {"label": "bug", "against": "account"}):
            found = model.explain(row, **asked)
            margin = scores[place[found.label]] - (
                0 if found.against is None else scores[place[found.against]]
            )
            assert sum(value for _, value in list_contributions(found, 3)) == pytest.approx(margin, abs=1e-6)
            of_text = sum(
                f.contribution for f in found.features if f.feature.startswith(("body:", "subject:"))
            )
            assert sum(text.shares.sum() for text in found._passages) == pytest.approx(of_text, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_terms_shown_and_the_shares_of_tokens_add_up(kind, examples, later):
    check_margins(Classifier(label="queue", **KINDS[kind]).fit(examples / "tickets.csv"), later)


def test_a_shrunk_model_adds_up_too(command, examples, later):
    command("train", examples / "tickets.csv", "--label", "queue", "-o", "desk.tally")
    command("shrink", "desk.tally", "-o", "small.tally", "--size", "20kB")
    check_margins(load("small.tally"), later)


def test_words_are_shaded_where_the_user_wrote_them(small):
    [(_, spans)] = highlight_texts(small.explain("XX,  Zz xx"), 100)
    assert "".join(span.text for span in spans) == "XX,  Zz xx"
    assert [(p.text, np.sign(p.shade)) for p in spans if p.shade] == [("XX", 1), ("Zz", -1), ("xx", 1)]
