"""Plain lines and fastText's lines."""

import pytest

from ..reading import read


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_plain_line_is_a_row(file, end):
    texts = ["one, two", "", ' "three\u2028\x0c', "four"]
    assert [row["text"] for row in read(file("a.txt", "\ufeff" + end.join(texts)))] == texts


def test_fasttext_labels_are_lists(file):
    path = file("a.txt", "__label__a __label__b hi there\nlast __label__c\nx__label__d\n")
    assert read(path) == [
        {"text": "hi there", "label": ["a", "b"]},
        {"text": "last", "label": ["c"]},
        {"text": "x__label__d", "label": []},
    ]
