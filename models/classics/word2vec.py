"""Learns word vectors from reviews: word2vec's CBOW with negative sampling (Mikolov et al., 2013).

The token stream is cut into segments. A segment's context means are one matrix product and its
tokens share their negative samples, so a step updates about two embedding rows per token.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nightscore.errors import InputError
from nightscore.models.architecture import Floats
from nightscore.models.backend.device import import_keras
from nightscore.models.classics.word_vocabulary import WordVocabulary
from nightscore.models.text.tokenizer import PADDING

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()

_MAX_TEXTS = 100_000  # bounds memory
_EPOCHS = 5
_WINDOW_SIZE = 10
_LEARNING_RATE = 0.025
_SUBSAMPLING_THRESHOLD = 1e-3
_NEGATIVE_EXPONENT = 0.75
_NEGATIVES_PER_TOKEN = 5
_NEGATIVES_PER_SEGMENT = 8
_SEGMENT_LENGTH = 32
# A batch sums its updates to a row, so SGD diverges if one word occurs in it too often.
_MAX_OCCURRENCES_PER_BATCH = 24
_STANDARD_DEVIATION = 0.2


def learn_vectors(
    texts: pa.Array, vocabulary: WordVocabulary, dimensions: int, seed: int
) -> Floats:
    """Return a vector for each word of `vocabulary`, or zeros for one that is not in `texts`."""
    rng = np.random.default_rng(seed)
    tokens = vocabulary.tokenize(texts.take(rng.permutation(len(texts))[:_MAX_TEXTS]))
    if not len(tokens.ids):
        raise InputError("The reviews contain no words to learn vectors from.")
    text_indices = np.repeat(np.arange(len(tokens), dtype=np.int32), tokens.lengths)
    counts = np.bincount(tokens.ids, minlength=len(vocabulary))
    ratios = _SUBSAMPLING_THRESHOLD * counts.sum() / np.maximum(counts, 1)
    keep_probabilities = np.minimum(np.sqrt(ratios) + ratios, 1).astype(np.float32)
    noise = counts**_NEGATIVE_EXPONENT / np.sum(counts**_NEGATIVE_EXPONENT)
    kept_counts = counts * keep_probabilities
    step_count = int(np.ceil(kept_counts.max() / _MAX_OCCURRENCES_PER_BATCH))
    batch_size = int(np.ceil(kept_counts.sum() / _SEGMENT_LENGTH / step_count))
    segment_count = step_count * batch_size
    shape = (segment_count, _SEGMENT_LENGTH)

    # A GPU sums sparse updates in no fixed order, so the same seed would give different vectors.
    with keras.device("cpu:0"):
        model = _Cbow(len(vocabulary), dimensions, seed)
        schedule = keras.optimizers.schedules.PolynomialDecay(_LEARNING_RATE, _EPOCHS * step_count)
        model.compile(keras.optimizers.SGD(schedule), jit_compile=False, steps_per_execution=64)
        for _ in range(_EPOCHS):
            is_kept = rng.random(len(tokens.ids), np.float32) < keep_probabilities[tokens.ids]
            # A fixed shape is traced once. Resizing repeats or drops a few tokens to fill it.
            segments = [np.resize(values[is_kept], shape) for values in (tokens.ids, text_indices)]
            negatives = rng.choice(
                len(vocabulary), (segment_count, _NEGATIVES_PER_SEGMENT), p=noise
            )
            order = rng.permutation(segment_count)
            inputs = (*(values[order] for values in segments), negatives[order])
            model.fit(inputs, batch_size=batch_size, shuffle=False, verbose=0)
        return scale_vectors(model.context_embedding.get_weights()[0], counts > 0)


def scale_vectors(vectors: Floats, is_known: np.typing.NDArray[np.bool_]) -> Floats:
    """Scale known rows to one standard deviation for every source, and zero the other rows.

    One learning rate then suits both learned vectors and those from a file.
    """
    rows = is_known & (np.arange(len(vectors)) != PADDING)
    table = np.zeros(vectors.shape, np.float32)
    table[rows] = vectors[rows] * _STANDARD_DEVIATION / max(vectors[rows].std(), 1e-9)
    return table


class _Cbow(keras.Model):  # type: ignore[misc]
    """Maps token ids, their text indices and negative samples to the batch's summed loss."""

    def __init__(self, word_count: int, dimensions: int, seed: int) -> None:
        super().__init__(name="cbow")
        initializer = keras.initializers.RandomUniform(-1 / dimensions, 1 / dimensions, seed)
        self.context_embedding = keras.layers.Embedding(word_count, dimensions, initializer)
        self.target_embedding = keras.layers.Embedding(word_count, dimensions, "zeros")
        distances = abs(np.arange(_SEGMENT_LENGTH) - np.arange(_SEGMENT_LENGTH)[:, None])
        # The probability that a window of random width 1 to _WINDOW_SIZE includes each distance.
        window = np.maximum(1 - (distances - 1) / _WINDOW_SIZE, 0) * (distances > 0)
        self._window = window.astype(np.float32)

    def call(self, inputs: tuple[Any, Any, Any]) -> Any:
        ops = keras.ops
        ids, text_indices, negatives = inputs
        is_same_text = ops.equal(text_indices[:, :, None], text_indices[:, None, :])
        weights = ops.cast(is_same_text, "float32") * self._window
        sums = ops.matmul(weights, self.context_embedding(ids))
        means = sums / ops.maximum(ops.sum(weights, -1, keepdims=True), 1)
        # The mean's value with the sum's gradient: word2vec gives each context word the full error.
        contexts = sums + ops.stop_gradient(means - sums)
        positive = ops.sum(contexts * self.target_embedding(ids), -1)
        negative = ops.einsum("btd,bnd->btn", contexts, self.target_embedding(negatives))
        negative_weight = _NEGATIVES_PER_TOKEN / _NEGATIVES_PER_SEGMENT
        return ops.sum(ops.softplus(-positive)) + negative_weight * ops.sum(ops.softplus(negative))

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> Any:
        return y_pred
