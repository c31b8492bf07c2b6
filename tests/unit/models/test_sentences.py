from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightscore.models.text.cleaning import clean_texts
from nightscore.models.text.sentences import split_sentences

FRAGMENTS = [
    *(
        "Good enough for me",
        " ",
        ". ",
        "!",
        "\n",
        "很好吃",
        "。",
        "，",
        "😍",
        "x" * 130,
        "&amp;",
        "…",
    ),
    *("<br />", "<p>", "</p>", '<a title="One thing. Another">', "<script>let a. b;\n c</script>"),
    *("<!-- One thing. Another -->", "[url=a. b c d e]", "https://example.com/a.b?c", "☑"),
    *("&lt;a title=&quot;One thing. Another&quot;&gt;", "☐ Not this. Nor that one\n"),
]
TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), max_size=5)


def list_passages(text, text_start=0):
    sentences = split_sentences(pa.array([text]), np.array([text_start]))
    return list(filter(None, sentences.take_passages(np.arange(len(sentences.texts))).to_pylist()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. Lee was kind. It cost 3.50 each!", ["Mr. Lee was kind.", "It cost 3.50 each!"]),
        ('He said "never again." I agree', ['He said "never again."', "I agree"]),
        ("First line\r\nSecond line<br /><br />Third", ["First line", "Second line", "Third"]),
        ("<p>First part</p><p>Second part</p>", ["First part", "Second part"]),
        ("味道很好！！送餐太慢了。", ["味道很好！！", "送餐太慢了。"]),
    ],
)
def test_text_splits_into_passages(text, expected):
    assert list_passages(text) == expected


@pytest.mark.parametrize("title", ["Olé", "A longer title", "A longer title!", "味道很好。"])
def test_passage_is_from_the_title_or_the_text(title):
    text_start = len(f"{title}. ".encode())
    assert list_passages(f"{title}. Fine by me", text_start) == [title, "Fine by me"]


@pytest.mark.parametrize("unit", ["and so on ", "味道很好，"])
def test_run_on_sentence_is_divided(unit):
    assert max(len(passage.encode()) for passage in list_passages(unit * 300)) < 450


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS)
def test_sentences_keep_the_text_and_its_tokens(starter, texts):
    array, encode = (
        pa.array(["offset", *texts], pa.string())[1:],
        starter.classifier.vocabulary.encode,
    )

    sentences = split_sentences(array)

    parts = [sentences.texts[start:end].to_pylist() for start, end in pairwise(sentences.offsets)]
    assert ["".join(part) for part in parts] == texts
    assert parts == [split_sentences(pa.array([text])).texts.to_pylist() for text in texts]
    actual, expected = encode(clean_texts(sentences.texts)), encode(clean_texts(array))
    assert actual.ids.tolist() == expected.ids.tolist()
