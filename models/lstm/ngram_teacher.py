"""A linear n-gram model that contributes to the pseudo-labels of self-training. It is never stored.

Its errors differ from the LSTM's, so their blend is more accurate than either. The features
are weighted by naive Bayes ratios (Wang and Manning, "Baselines and Bigrams", 2012).
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from nightscore.models.architecture import Floats
from nightscore.models.text.tokenizer import Tokens

_HASH_BITS = 23
_HASH_MULTIPLIER = np.uint32(2_654_435_761)
_MAX_NGRAM_ORDER = 3
_BATCH_SIZE = 10_000


class NgramTeacher:
    """A logistic regression on hashed n-grams, which is fitted on construction."""

    def __init__(self, tokens: Tokens, is_positive: NDArray[np.bool_]) -> None:
        occurrences = _hash_ngrams(tokens)
        counts = [occurrences.T @ mask.astype(np.float32) for mask in (is_positive, ~is_positive)]
        self._columns = np.flatnonzero(counts[0] + counts[1] >= min(2, np.max(sum(counts))))
        positive_counts, negative_counts = (count[self._columns] + 1 for count in counts)
        self._log_ratios = np.log(
            positive_counts / positive_counts.sum() / (negative_counts / negative_counts.sum())
        )
        self._regression = LogisticRegression(alpha=0.1, class_weight="balanced", max_iter=200)
        self._regression.fit(self._build_features(occurrences), is_positive)

    def compute_log_odds(self, tokens: Tokens) -> Floats:
        """Return the log-odds of the positive class for each text."""
        log_odds = np.empty(len(tokens))
        for start in range(0, len(tokens), _BATCH_SIZE):
            indices = np.arange(start, min(start + _BATCH_SIZE, len(tokens)))
            features = self._build_features(_hash_ngrams(tokens.select(indices)))
            log_odds[indices] = self._regression.decision_function(features)
        return log_odds

    def _build_features(self, occurrences: sparse.csr_array) -> sparse.csr_array:
        features = occurrences[:, self._columns]
        features.data = self._log_ratios[features.indices]
        return normalize(features, copy=False)


def _hash_ngrams(tokens: Tokens) -> sparse.csr_array:
    """Return a binary matrix of the hashed 1- to 3-grams that occur in each text."""
    columns = np.empty((len(tokens.ids), _MAX_NGRAM_ORDER), np.int32)
    hashes = np.zeros(len(tokens.ids), np.uint32)
    starts = tokens.offsets[:-1][tokens.lengths > 0]
    for order in range(_MAX_NGRAM_ORDER):
        hashes = np.roll(hashes, 1)
        hashes[starts] = 0  # An n-gram does not span two texts.
        hashes = ((hashes ^ (hashes >> 15)) + tokens.ids.view(np.uint32)) * _HASH_MULTIPLIER
        columns[:, order] = hashes >> (32 - _HASH_BITS)
    csr_arrays = (
        np.ones(columns.size, np.float32),
        columns.ravel(),
        tokens.offsets * _MAX_NGRAM_ORDER,
    )
    occurrences = sparse.csr_array(csr_arrays, (len(tokens), 2**_HASH_BITS))
    occurrences.sum_duplicates()
    occurrences.data[:] = 1
    return occurrences
