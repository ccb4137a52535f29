import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallybayes import _native
from tallybayes.inspection.highlight import TokenAttribution, highlight, locate_tokens, to_plain_text

AWKWARD = "aİßΣǅ é\u0301\u0345\u0307\u200d\u200b\u00ad\ufe0f≠½猫ก้한👍_.'\n\0"


def tokens(text):
    return _native.tokenise(text.encode(errors="surrogatepass"))


def spans(text, shares, most=1000):
    [(_, found)] = highlight([TokenAttribution("text", text, np.array(shares, float))], most)
    return [(span.text, span.shade) for span in found]


@given(st.text(st.sampled_from(AWKWARD) | st.characters()))
def test_each_span_holds_exactly_its_token(text):
    assert [tokens(text[start:end]) for start, end in locate_tokens(text)] == [
        [token] for token in tokens(text)
    ]


def test_every_character_splits_as_the_tokeniser_splits_it():
    ranges, spellings = _native.unicode_table()
    points = {point for first, *_ in ranges + spellings for point in (first, max(first - 1, 0))}
    text = "".join(f"a{chr(point)}a .{chr(point)} {chr(point)} " for point in points if point < 0x110000)
    assert [tokens(text[start:end]) for start, end in locate_tokens(text)] == [
        [token] for token in tokens(text)
    ]


def test_case_and_spacing_are_kept():
    assert spans("  Straße,\tİS ".encode(), [2, 0, -1]) == [
        ("  ", 0), ("Straße", 1), (",", 0), ("\t", 0), ("İS", -0.5), (" ", 0)
    ]  # fmt: skip


@given(st.binary() | st.text(AWKWARD).map(str.encode))
def test_any_bytes_come_back_whole_with_a_shade_for_each_token(text):
    text += b" a"
    found = spans(text, [1] * len(_native.tokenise(text)))
    assert "".join(span for span, _ in found).encode(errors="surrogateescape") == text
    assert sum(shade for _, shade in found) == len(_native.tokenise(text))


def test_a_long_text_is_cut_to_where_it_weighs_most():
    found = spans(b"aa " * 500 + b"KEY " + b"aa " * 500, [0.01] * 500 + [5] + [0.01] * 500, most=30)
    text = "".join(span for span, _ in found)
    assert ("KEY", 1) in found and text.startswith("… aa") and text.endswith(" …") and len(text) <= 34
    assert spans(b"a" * 100, [1], most=5) == [("aaaaa", 1), (" …", 0)]


def test_only_line_breaks_and_tabs_still_act():
    assert to_plain_text("a\r\nb\tc\rd\x1b[2J\u202e\udc80") == "a\nb\tc\\rd\\u001b[2J\\u202e\ufffd"
