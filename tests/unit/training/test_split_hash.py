import unicodedata
from zlib import crc32

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightscore.models.text.tokenizer import _normalize_texts
from nightscore.tasks.model_input import clean_rows
from nightscore.tasks.split_hash import compute_split_hashes


def hash_review(text=None, title=None):
    schema = pa.schema(dict.fromkeys(("text", "title", "product"), pa.string()))
    rows = pa.Table.from_pylist([{"text": text, "title": title}], schema)
    return clean_rows(rows)["split_hash"][0].as_py()


@pytest.mark.parametrize(
    "text",
    [
        "Don't buy it",
        "DON'T  buy<br>it!!",
        "dont buy. It &amp;",
        "Don\u2019t buy it",
        "Don\xb4t\xa0buy it\u2026",
        "\xab\uff24on't buy it\uff01\xbb",
    ],
)
def test_hash_ignores_case_punctuation_width_and_markup(text):
    assert hash_review(text) == hash_review(title=text) == crc32(b"dontbuyit")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Très bon café", unicodedata.normalize("NFD", "TRÈS BON CAFÉ")),
        ("很好吃\uff0c推荐。", "很好吃,推荐"),
        ("👍🏽", "👍"),
        ("καλός", "ΚΑΛΌΣ"),
    ],
)
def test_spellings_of_one_text_have_one_hash(first, second):
    assert hash_review(first) == hash_review(second)


def test_different_texts_have_different_hashes():
    texts = ["👍", "👎", "很好吃", "不好吃", "ดี", "ดู", "Хорошо", "Плохо"]
    assert len(set(map(hash_review, texts))) == len(texts)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=8))
def test_hash_merges_whatever_the_tokenizer_merges(text):
    texts = pa.array([text])
    assert compute_split_hashes(texts) == compute_split_hashes(_normalize_texts(texts))
