import numpy as np
import pyarrow as pa

from nightscore.models.classics.word2vec import learn_vectors
from nightscore.models.classics.word_vocabulary import WordVocabulary

VOCABULARY = WordVocabulary(["[PAD]", "[UNK]", "good", "bad", "pump", ","])


def test_learned_vectors_are_reproducible_and_cluster_by_context():
    rng = np.random.default_rng(0)
    topics = np.array([f"{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"]).reshape(2, 50)
    vocabulary = WordVocabulary(["[PAD]", "[UNK]", *topics.ravel().tolist(), "unseen"])
    texts = pa.array([" ".join(rng.choice(topics[index % 2], 20)) for index in range(1000)])
    vectors = learn_vectors(texts, vocabulary, 16, seed=1)
    np.testing.assert_array_equal(vectors, learn_vectors(texts, vocabulary, 16, seed=1))
    assert not vectors[[0, -1]].any()
    unit_vectors = vectors[2:-1] / np.linalg.norm(vectors[2:-1], axis=1, keepdims=True)
    similarities = unit_vectors[:50] @ unit_vectors.T
    assert similarities[:, :50].min() > similarities[:, 50:].max()


def test_vectors_are_learned_from_single_word():
    assert np.isfinite(learn_vectors(pa.array(["good"]), VOCABULARY, 4, seed=0)).all()
