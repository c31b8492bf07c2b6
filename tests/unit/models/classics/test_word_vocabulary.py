import pyarrow as pa

from nightscore.models.classics.word_vocabulary import WordVocabulary

VOCABULARY = WordVocabulary(["[PAD]", "[UNK]", "good", "bad", "pump", ","])


def test_encoding_keeps_last_words_and_pads_left():
    ids, unknown_fractions = VOCABULARY.encode_padded(
        pa.array(["Good, pump", "good bad odd pump", ","]), 3
    )
    assert ids.tolist() == [[0, 2, 4], [3, 1, 4], [0, 0, 0]]
    assert unknown_fractions.tolist() == [0, 0.25, 0]
