import gzip

import numpy as np
import pytest

from nightscore.errors import InputError
from nightscore.models.classics import vector_files
from nightscore.models.classics.vector_files import read_vectors
from nightscore.models.classics.word_vocabulary import WordVocabulary

VOCABULARY = WordVocabulary(["[PAD]", "[UNK]", "good", "bad", "pump", ","])
GLOVE = "bad -1 0 2\nother 5 5 5\ngood 1 0 -2\n"
BINARY_RECORDS = [
    word.encode() + b" " + np.array(values, "<f4").tobytes()
    for word, *values in map(str.split, GLOVE.splitlines())
]
VECTOR_FILES = {
    "glove.txt": GLOVE.encode(),
    "windows [1].txt": GLOVE.replace("\n", " \r\n").encode("utf-8-sig") + b"\r\n",
    "spaces-and-duplicates.txt": (GLOVE + ". . . 1 1 1\ngood 9 9 9\n").encode(),
    "word2vec.txt": b"3 3\n" + GLOVE.encode(),
    "word2vec.bin": b"3 3\n" + b"".join(BINARY_RECORDS),
    "newlines.bin": b"3 3\n" + b"\n".join(BINARY_RECORDS) + b"\n",
}


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("name", VECTOR_FILES)
def test_vectors_are_read_from_each_format(tmp_path, name, suffix):
    path = tmp_path / (name + suffix)
    path.write_bytes(gzip.compress(VECTOR_FILES[name]) if suffix else VECTOR_FILES[name])
    table = read_vectors(path, VOCABULARY)
    np.testing.assert_allclose(table[2:5] / table[2, 0], [[1, 0, -2], [-1, 0, 2], [0, 0, 0]])


@pytest.mark.parametrize("content", [None, "", "not vectors\n", "3 2\ngood 1 1\n", "other 1 2\n"])
def test_invalid_vector_file_error_names_setting(tmp_path, content):
    if content is not None:
        (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(InputError, match=r"vectors=.*vectors\.txt"):
        read_vectors(tmp_path / "vectors.txt", VOCABULARY)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("truncated.bin", VECTOR_FILES["word2vec.bin"][:-4]),
        ("truncated-word.bin", VECTOR_FILES["word2vec.bin"][:-15]),
        ("no-header.bin", GLOVE.encode()),
        ("truncated.txt.gz", gzip.compress(GLOVE.encode())[:-12]),
        ("ragged.txt", b"good 1 2\nbad 1\n"),
        ("nan.txt", b"good 1 nan\n"),
    ],
)
def test_malformed_vector_file_is_rejected(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not in word2vec's or GloVe's format"):
        read_vectors(tmp_path / name, VOCABULARY)


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "word2vec.bin"])
def test_words_past_limit_are_not_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(vector_files, "_MAX_WORDS", 2)
    (tmp_path / name).write_bytes(VECTOR_FILES[name])
    assert np.flatnonzero(read_vectors(tmp_path / name, VOCABULARY).any(axis=1)).tolist() == [3]
