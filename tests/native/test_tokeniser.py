import naive
import pytest
import unicodedata2
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes import _native

AWKWARD = (
    "aZ_9 .'\t\n\0\x7féÉİıiIßẞΣςᾳᾈ\u0301\u0307\u0323\u0345\u0334\u00ad\u00a0\u200b\u200d\ufe0f\u2028"
    "猫のーกั้한국ᄀकिाّبﬁ½≠👍🏽\ud800\U0010ffff"
)
ascii_runs = st.text(st.characters(max_codepoint=127), max_size=150)
pieces = ascii_runs | st.text(st.sampled_from(AWKWARD), max_size=12) | st.text(max_size=6)
texts = st.lists(pieces | st.integers(55, 70).map("a".__mul__), max_size=6).map("".join)


def native(text, vectors):
    return [token.decode() for token in _native.tokenise(text.encode(errors="surrogatepass"), vectors)]


@settings(max_examples=400)
@given(texts)
def test_both_paths_give_the_naive_tokens(text):
    assert native(text, True) == native(text, False) == naive.tokens(text)


def test_the_characters_of_every_script_are_read_as_the_naive_tokeniser_reads_them():
    points = [*range(0x3400), *range(0xA000, 0xAD00), *range(0xF900, 0x10000), *range(0x3400, 0xF0000, 7)]
    text = " ".join(f"A{c}b" for c in map(chr, points) if unicodedata2.category(c) != "Cn")
    assert native(text, True) == naive.tokens(text)


@pytest.mark.parametrize("tail", ["é", "\u0301", "猫", ".", " ", "\u00adb", ".\u0301", "I\u0307"])
def test_a_token_may_cross_the_edge_of_a_vector_block(tail):
    for length in range(135):
        text = f"{'a' * length}{tail}{'b' * 70} c"
        assert native(text, True) == naive.tokens(text)


@settings(max_examples=200)
@given(st.lists(st.binary(max_size=8) | ascii_runs.map(str.encode), max_size=6).map(b"".join))
def test_bytes_that_are_not_utf8_separate_tokens(data):
    found = _native.tokenise(data, True)
    assert found == _native.tokenise(data, False)
    assert [token.decode() for token in found] == naive.tokens(data.decode(errors="surrogateescape"))


@given(texts)
def test_composed_and_decomposed_spellings_match(text):
    composed, decomposed = (unicodedata2.normalize(form, text) for form in ("NFC", "NFD"))
    assert native(composed, True) == native(decomposed, True)
