"""Bag-of-words models: TF-IDF with logistic regression, and naive Bayes.

Both reduce to one weight per term, so the archive holds terms and arrays, not an estimator.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import simplemma
from pydantic import PositiveFloat, PositiveInt
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from nightscore.errors import InputError
from nightscore.models.architecture import (
    Architecture,
    ClassifierOutput,
    FitResult,
    Floats,
    Hyperparameters,
    Parameters,
    TrainingData,
)

_WORD_PATTERN = re.compile(r"\w\w+")


@dataclass(frozen=True)
class LinearClassifier:
    """A linear function of a vectorizer's features."""

    vectorizer: CountVectorizer
    weights: Floats
    intercept: float

    def __post_init__(self) -> None:
        if self.weights.shape != self.vectorizer.get_feature_names_out().shape:
            raise ValueError(f"{len(self.weights)} weights do not match the number of terms")

    def predict_logits(self, texts: pa.Array) -> ClassifierOutput:
        """Classify cleaned, non-empty texts."""
        return ClassifierOutput.from_log_odds(
            self.vectorizer.transform(texts.to_pylist()) @ self.weights + self.intercept
        )

    def get_informative_words(self, count: int) -> dict[str, list[str]]:
        """Return the `count` terms with the largest weights for each class, largest first."""
        terms, order = self.vectorizer.get_feature_names_out(), np.argsort(self.weights)
        return {
            "positive": terms[order[self.weights[order] > 0][::-1][:count]].tolist(),
            "negative": terms[order[self.weights[order] < 0][:count]].tolist(),
        }

    def get_parameters(self) -> Parameters:
        """Return the terms, the intercept, the weights and any IDF values."""
        arrays = {"weights": self.weights.astype(np.float32)}
        if isinstance(self.vectorizer, TfidfVectorizer):
            arrays["idf"] = self.vectorizer.idf_.astype(np.float32)
        terms = self.vectorizer.get_feature_names_out().tolist()
        return Parameters({"terms": terms, "intercept": self.intercept}, arrays)


def _fit_vectorizer(vectorizer: CountVectorizer, data: TrainingData, max_features: int) -> Any:
    """Fit the vectorizer, and return the training texts' features."""
    vectorizer.set_params(min_df=2, max_features=max_features)
    try:
        return vectorizer.fit_transform(data.train.texts.to_pylist())  # type: ignore[union-attr]
    except ValueError:
        raise InputError(
            "No word occurs in two of the reviews. This architecture needs more reviews, with "
            "spaces between their words. The architecture `default` does not."
        ) from None


def _restore_classifier(vectorizer: CountVectorizer, parameters: Parameters) -> LinearClassifier:
    vectorizer.set_params(vocabulary=parameters.values["terms"])
    if isinstance(vectorizer, TfidfVectorizer):
        vectorizer.idf_ = parameters.arrays["idf"]
    return LinearClassifier(
        vectorizer, parameters.arrays["weights"], float(parameters.values["intercept"])
    )


class TfidfSettings(Hyperparameters):
    """The hyperparameters of `tfidf`."""

    vocabulary_size: PositiveInt = 500_000
    inverse_regularisation: PositiveFloat = 20.0


def _create_tfidf_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def _fit_tfidf(data: TrainingData, settings: TfidfSettings, parent: object, seed: int) -> FitResult:
    vectorizer = _create_tfidf_vectorizer()
    regression = LogisticRegression(alpha=1 / settings.inverse_regularisation, max_iter=1000)
    regression.fit(
        _fit_vectorizer(vectorizer, data, settings.vocabulary_size), data.train.is_positive
    )
    return FitResult(
        LinearClassifier(vectorizer, regression.coef_[0], regression.intercept_.item())
    )


class NaiveBayesSettings(Hyperparameters):
    """The hyperparameters of `naive-bayes`."""

    vocabulary_size: PositiveInt = 20_000
    smoothing: PositiveFloat = 1.0


@lru_cache(200_000)
def _lemmatize_word(word: str) -> str:
    return simplemma.lemmatize(word, "en").lower()


def _extract_lemmas(text: str) -> set[str]:
    words = set(_WORD_PATTERN.findall(text.lower())) - ENGLISH_STOP_WORDS
    return set(map(_lemmatize_word, words)).difference(ENGLISH_STOP_WORDS)


def _create_lemma_vectorizer() -> CountVectorizer:
    return CountVectorizer(analyzer=_extract_lemmas)


def _fit_naive_bayes(
    data: TrainingData, settings: NaiveBayesSettings, parent: object, seed: int
) -> FitResult:
    vectorizer, bayes = _create_lemma_vectorizer(), MultinomialNB(alpha=settings.smoothing)
    bayes.fit(_fit_vectorizer(vectorizer, data, settings.vocabulary_size), data.train.is_positive)
    weights, prior = np.diff(bayes.feature_log_prob_, axis=0)[0], np.diff(bayes.class_log_prior_)
    return FitResult(LinearClassifier(vectorizer, weights, prior.item()))


TFIDF = Architecture(
    TfidfSettings,
    _fit_tfidf,
    lambda parameters: _restore_classifier(_create_tfidf_vectorizer(), parameters),
)
NAIVE_BAYES = Architecture(
    NaiveBayesSettings,
    _fit_naive_bayes,
    lambda parameters: _restore_classifier(_create_lemma_vectorizer(), parameters),
)
