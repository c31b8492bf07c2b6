"""Learns word embeddings from labelled and unlabelled reviews, by SVD of co-occurrence counts."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nightscore.models.architecture import Floats
from nightscore.models.text.tokenizer import Tokens

_WINDOW_SIZE = 3
_CONTEXT_EXPONENT = 0.75


def learn_embeddings(
    tokens: Tokens,
    vocabulary_size: int,
    dimensions: int,
    topic_fraction: float,
    rng: np.random.Generator,
) -> Floats:
    """Return a unit vector for each token id.

    Window co-occurrences capture a word's syntactic role, but make "good" and "bad" similar.
    Word-review occurrences separate those, so they supply `topic_fraction` of the dimensions.
    """
    cooccurrences = sparse.csr_array((vocabulary_size, vocabulary_size), dtype=np.float32)
    for distance in range(1, _WINDOW_SIZE + 1):
        cooccurrences += (
            _count_pairs(
                tokens.ids[:-distance], tokens.ids[distance:], (vocabulary_size, vocabulary_size)
            )
            / distance
        )
    text_indices = np.repeat(np.arange(len(tokens), dtype=np.int32), tokens.lengths)
    occurrences = _count_pairs(tokens.ids, text_indices, (vocabulary_size, len(tokens))).sign()
    topic_dimensions = int(dimensions * topic_fraction)
    vectors = np.hstack(
        [
            _factorize_ppmi(cooccurrences + cooccurrences.T, dimensions - topic_dimensions, rng)
            * (1 - topic_fraction) ** 0.5,
            _factorize_ppmi(occurrences, topic_dimensions, rng) * topic_fraction**0.5,
        ]
    )
    # Noise gives unseen tokens a nonzero vector, and fills the dimensions beyond the SVD's rank.
    return normalize_rows(vectors + rng.normal(0, 0.01, vectors.shape)).astype(np.float32)


def normalize_rows(vectors: Floats) -> Floats:
    """Scale each row to unit norm."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]  # type: ignore[no-any-return]


def _count_pairs(
    rows: NDArray[np.int32], columns: NDArray[np.int32], shape: tuple[int, int]
) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _factorize_ppmi(counts: sparse.csr_array, dimensions: int, rng: np.random.Generator) -> Floats:
    """Convert `counts` to positive pointwise mutual information, and reduce it to `dimensions`."""
    vectors = np.zeros((counts.shape[0], dimensions), np.float32)
    context_weights = counts.sum(axis=0) ** _CONTEXT_EXPONENT
    ppmi = counts.tocoo()
    expected = counts.sum(axis=1)[ppmi.row] * context_weights[ppmi.col] / context_weights.sum()
    ppmi.data = np.maximum(np.log(ppmi.data / expected), 0)
    ppmi.eliminate_zeros()
    if dimensions and ppmi.nnz:
        rank, seed = min(dimensions, *counts.shape), int(rng.integers(2**31))
        left_vectors, singular_values, _ = randomized_svd(
            ppmi.tocsr(), rank, n_iter=3, random_state=seed
        )
        vectors[:, :rank] = normalize(left_vectors * np.sqrt(singular_values))
    return vectors
