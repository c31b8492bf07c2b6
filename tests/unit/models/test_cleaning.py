import time

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightscore.models.text.cleaning import clean_texts


def clean_and_collapse_whitespace(text):
    return " ".join(clean_texts([text])[0].as_py().split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dull.<br /><br />See http://example.com/x first. A joy!", "Dull. See first. A joy!"),
        ('<p class="x">Fine</p><a href="https://example.com">link</a><BR>', "Fine link"),
        ("<script>alert(1)</script><style>p {}</style><!-- note -->ok", "ok"),
        ("[b]Great[/b] [url=https://example.com]game[/url]", "Great game"),
        ("fish &amp; chips &gt pie &#128525; it&#x27;s", "fish & chips > pie 😍 it's"),
        ("&lt;b&gt;twice&lt;/b&gt; &amp;amp; again", "twice & again"),
        ("see www.example.com/a?b=1&c=2, it is bad", "see , it is bad"),
        ("看https://example.com/a很好吃", "看 很好吃"),
        ("one\x00two\x1bthree\x85four dis\xadlike", "one two three four dislike"),
    ],
)
def test_removes_markup_links_and_control_characters(text, expected):
    assert clean_and_collapse_whitespace(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I <3 it and 2 > 1",
        "<sigh> <a total waste> of money",
        "Don't buy, NOT good!!! :-(",
        "pros&notes AT&T",
        "awww.so cute",
        "😍😍 👨‍👩‍👧",
        "Ужасный товар",
    ],
)
def test_keeps_text_that_resembles_markup(text):
    assert clean_and_collapse_whitespace(text) == text


@pytest.mark.parametrize(
    "text", [None, "", " \t\n", "<br>", "https://example.com", "&nbsp;\u200b\ufeff", "\ud800"]
)
def test_text_without_content_becomes_empty(text):
    assert clean_texts([text]).to_pylist() == [""]


def test_every_input_type_gives_one_string_array():
    chunked = pa.chunked_array([["a<br>"], [None, "b"]], pa.large_string())
    for texts in (chunked, chunked.combine_chunks(), chunked.to_pylist()):
        assert clean_texts(texts).equals(pa.array(["a", "", "b"]))
    assert clean_texts([]).equals(pa.array([], pa.string()))
    assert clean_texts(pa.chunked_array([], pa.string())).equals(pa.array([], pa.string()))


@pytest.mark.parametrize(
    "unit", ["<", "<a ", "<a x=", "<!--", "<script>", "&", "&#1", "&a", "[url=", "http://", "www."]
)
def test_repeated_unclosed_markup_takes_linear_cpu_time(unit):
    start = time.process_time()
    clean_texts([unit * (1_000_000 // len(unit))])
    assert time.process_time() - start < 3


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(["<b>x", "&amp;", "&#0;", "&#xd800;", "www.a.b c"])))
def test_result_is_independent_of_other_rows(texts):
    batched = clean_texts(texts).to_pylist()
    assert batched == [clean_texts([text])[0].as_py() for text in texts]
    assert "\x00" not in "".join(batched)


@pytest.mark.parametrize("separator", ["\n", " ", "<br />"])
def test_removes_unticked_options(separator):
    text = separator.join(["Graphics:", "☐ Ugly. Very", "☑ Beautiful", "☐ Dull"])
    assert clean_and_collapse_whitespace(text) == "Graphics: ☑ Beautiful"
