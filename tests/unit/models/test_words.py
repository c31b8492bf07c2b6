from itertools import pairwise
from unittest.mock import Mock

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nightscore.models.text import tokenizer, words
from nightscore.models.text.tokenizer import Vocabulary

# Long fragments make words that are around the key's 16 bytes, and that share their prefixes.
FRAGMENTS = [*" \t\n\r\x0b\x0c\x08\x0e\0ab!é好\xa0", "a" * 7, "a" * 15]
TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=8)
PIECES = ["[PAD]", "[UNK]", "a", "b", "##a", "##b", "好"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(TEXTS, max_size=4), st.sampled_from([1, 20]))
@example([["a" * 16], ["a" * 17, "a" * 16, "a" * 15], ["a" * 16 + "b", "a\0", "a"]], 20)
def test_words_and_their_numbers_match_python_split(batches, slot_bits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "_SLOT_BITS", slot_bits)
        index, numbered_words = words.WordIndex(), [""]
        for texts in batches:
            expected = [[word.decode() for word in text.encode().split()] for text in texts]
            array = pa.array(["sliced", *texts, "off"])[1:-1]

            split = words.split_words(array)
            numbers, new_words = index.add_words(split)

            numbered_words += new_words.to_pylist()
            actual = [numbered_words[number] for number in numbers]
            assert [actual[start:end] for start, end in pairwise(split.offsets)] == expected
            assert words.count_words(array).tolist() == [len(each) for each in expected]


def test_repeated_word_keeps_its_number():
    index = words.WordIndex()
    index.add_words(words.split_words(pa.array(["good food"])))

    numbers, new_words = index.add_words(words.split_words(pa.array(["bad food", "bad good"])))

    assert (numbers.tolist(), new_words.to_pylist()) == ([3, 2, 3, 1], ["bad"])


def test_tokens_do_not_depend_on_the_cache(monkeypatch):
    monkeypatch.setattr(tokenizer, "_MAX_CACHE_SIZE", 12)
    vocabulary = Vocabulary(PIECES)

    for text in ["ab ba", "ba 好 a", "abab b ab", "", "b ab 好好"] * 2:
        expected = Vocabulary(PIECES).encode(pa.array([text]))
        assert vocabulary.encode(pa.array([text])).ids.tolist() == expected.ids.tolist()


def test_interrupted_call_leaves_the_cache_consistent(monkeypatch):
    vocabulary = Vocabulary(PIECES)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vocabulary, "_encode_words", Mock(side_effect=KeyboardInterrupt))
        vocabulary.encode(pa.array(["a"]))

    assert vocabulary.encode(pa.array(["b a"])).ids.tolist() == [3, 2]
