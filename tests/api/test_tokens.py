import pytest

from tallybayes import Classifier


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's fine", ["it", "'", "s", "fine"]),
        ("किताब अच्छी है", ["किताब", "अच्छी", "है"]),
        ("我喜欢猫", ["我", "喜", "欢", "猫"]),
        ("İSTANBUL Straße ΟΔΟΣ", ["istanbul", "strasse", "οδοσ"]),
        ("snake_case x2 3.5", ["snake_case", "x2", "3", ".", "5"]),
        ("ok👍👎", ["ok", "👍", "👎"]),
        ("한국어 말", ["한국어", "말"]),
        ("soft\u00adhyphen a\u00a0b", ["softhyphen", "a", "b"]),
        ("a\0b\ud800c", ["a", "b", "c"]),
    ],
)
def test_known_tokens(text, expected):
    assert Classifier().tokens(text) == expected
