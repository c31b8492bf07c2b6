import pyarrow as pa
import pytest

from nightscore.models.text.tokenizer import Vocabulary

TEXTS = ["Don't buy it... café 10/10 👍🏽👍", "很好吃 अच्छा", "so good, good"] * 2


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.learn(pa.array(TEXTS), 1000)


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("DON’T buy it...", "dont buy it ..."),
        ("good,good👍🏿", "good , good 👍"),
        ("ｇｏｏｄ cafe\u0301", "good café"),
        ("很好吃good", "很 好 吃 good"),
        ("अच्छा", "अच्छा"),
        ("sooo", "so ##o ##o"),
        ("zzz", "[UNK]"),
    ],
)
def test_text_splits_into_pieces(vocabulary, text, pieces):
    ids = vocabulary.encode(pa.array([text])).ids
    assert [vocabulary.pieces[token_id] for token_id in ids] == pieces.split()


def test_unknown_fraction_counts_words_and_not_punctuation(vocabulary):
    tokens = vocabulary.encode(pa.array(["good, good...", "sooo good", "zzz", "👍", "'"]))
    assert vocabulary.compute_unknown_fraction(tokens).tolist() == [0, 0.5, 1, 0, 0]


def test_size_is_capped():
    words = " ".join(f"w{number}" for number in range(500))
    assert len(Vocabulary.learn(pa.array([words, words]), 100)) == 100
