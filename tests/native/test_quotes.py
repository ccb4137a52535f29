from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import Classifier, _native
from tallybayes.kinds.interfaces import PAIRS

HIT, MISS, CUT = 95, -190, -250  # In hundredths, so that sums are exact.
texts = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=9).map(" ".join)


def find_quotes(rows, labels, min_evidence):
    tally = Classifier(rule="multinomial", features="pairs,words").fit(rows, labels)._model.state
    [(column, counts)] = tally.columns
    removed = 1.0 * (np.array(labels)[:, None] == np.array(tally.classes))
    cells = _native.StringColumn.from_strings(rows)
    return _native.find_quotes(counts.table(PAIRS), column.config, False, cells, removed, min_evidence)


def naive_evidence(text, others):
    """Try every passage, with each of the three counts that most of the text's pairs have."""
    pairs = list(naive.pairs(naive.tokens(text)))
    counts = [sum(pair in list(naive.pairs(naive.tokens(other))) for other in others) for pair in pairs]
    frequencies, best = Counter(filter(None, counts)), -np.inf
    for count in sorted(frequencies, key=lambda each: (-frequencies[each], each))[:3]:
        steps = [
            0 if pairs[at] in pairs[:at] or own > count else HIT if own == count else MISS
            for at, own in enumerate(counts)
        ]
        for stop in range(1, len(pairs) + 1):
            for start in range(stop):
                best = max(best, sum(steps[start:stop]) + CUT * ((start > 0) + (stop < len(pairs))))
    return best / 100


@given(st.lists(st.tuples(texts, st.integers(0, 1)), min_size=2, max_size=6))
def test_the_evidence_is_that_of_the_naive_search(labelled):
    rows, labels = map(list, zip(*labelled, strict=True))
    expected = [
        naive_evidence(
            text, [other for at, (other, own) in enumerate(labelled) if at != row and own == label]
        )
        for row, (text, label) in enumerate(labelled)
    ]
    assert find_quotes(rows, labels, 4.0)[:, 0].tolist() == pytest.approx(expected)


def test_a_passage_is_quoted_only_by_rows_of_its_class():
    text = "a b c d e f g h i"
    found = find_quotes([text, f"re {text}", f"fwd {text}", f"so {text}"], [0, 0, 0, 1], 4.0)
    assert found[0, 2:].tolist() == pytest.approx([0.9, 2])
    assert found[3, 2:].tolist() == [0, 0]
