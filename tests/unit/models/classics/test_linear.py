import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from nightscore.errors import InputError
from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.training import train_model


def build_training_data(positive_texts, negative_texts):
    texts = positive_texts + negative_texts
    examples = Examples(
        texts, np.arange(len(texts)) < len(positive_texts), np.full(len(texts), np.nan)
    )
    return TrainingData(examples, examples)


def test_stored_tfidf_matches_scikit_learn(data, test_examples):
    pipeline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(alpha=1 / 20),
    ).fit(data.train.texts, data.train.labels)
    log_odds = (
        train_model(data, architecture="tfidf")
        .model.classifier.predict_logits(pa.array(test_examples.texts))
        .log_odds
    )
    np.testing.assert_allclose(log_odds, pipeline.decision_function(test_examples.texts), atol=1e-4)


def test_naive_bayes_uses_lemma_presence_without_stop_words():
    data = build_training_data(
        ["I loved the dogs", "She loves the dog"], ["It was failing", "It failed"]
    )
    classifier = train_model(data, architecture="naive-bayes").model.classifier
    words = classifier.get_informative_words(5)
    assert (sorted(words["positive"]), words["negative"]) == (["dog", "love"], ["fail"])
    single, repeated = classifier.predict_logits(
        pa.array(["love", "the loved loves, loved"])
    ).log_odds
    assert single == repeated > 0


@pytest.mark.parametrize("name", ["tfidf", "naive-bayes"])
def test_reviews_without_common_word_are_rejected(name):
    with pytest.raises(InputError, match="No word occurs in two"):
        train_model(build_training_data(["splendid"], ["awful"]), architecture=name)
