"""One training step of the default network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nightscore.models.architecture import Floats
from nightscore.models.lstm.classifier import LstmClassifier
from nightscore.models.lstm.embeddings import normalize_rows
from nightscore.models.lstm.layout import NetworkSize, count_steps, pad_tokens
from nightscore.models.lstm.network import Tensor, compile_function, get_network, ops
from nightscore.models.lstm.optimizers import (
    AdamState,
    EmbeddingOptimizer,
    Moments,
    apply_adamw,
    compute_adversarial_gradients,
)
from nightscore.models.text.tokenizer import UNKNOWN, Tokens

_WEIGHT_DECAY = 0.05
# Embeddings have unit norm, so the convolution's weights are large and need a larger rate.
_CONVOLUTION_RATE_SCALE = 10.0
# In a shorter text, the dropped word too often determines the label.
_MIN_WORD_DROPOUT_LENGTH = 11


@dataclass(frozen=True)
class StepOptions:
    """The learning rates and regularization of one step."""

    learning_rate: float
    embedding_learning_rate: float
    perturbation_norm: float
    dropout: float
    word_dropout: float


class TrainStep:
    """The weights and optimizer state of a classifier in training.

    The embeddings stay in NumPy, and a step transfers only the rows that its batch uses. Updating
    the whole table in the graph would cost as much as the rest of the step.
    """

    def __init__(self, initial: LstmClassifier, rng: np.random.Generator) -> None:
        self._initial, self._rng = initial, rng
        self._compiled_step = _compile_step(initial.size)
        self._state = AdamState.create(initial.weights)
        self._embeddings = initial.embeddings.copy()
        self._optimizer = EmbeddingOptimizer(len(initial.embeddings))

    def build_classifier(self) -> LstmClassifier:
        """Return a classifier with a copy of the current weights."""
        weights = self._state.copy_weights()
        return replace(self._initial, embeddings=self._embeddings.copy(), weights=weights)

    def train_on_batch(
        self, tokens: Tokens, targets: Floats, sample_weights: Floats, options: StepOptions
    ) -> float:
        """Update the weights once, and return the loss.

        `targets` and `sample_weights` have a sentiment column and a rating column.
        """
        size = self._initial.size
        is_dropped = self._rng.random(len(tokens.ids), np.float32) < options.word_dropout
        is_dropped &= np.repeat(tokens.lengths >= _MIN_WORD_DROPOUT_LENGTH, tokens.lengths)
        timesteps = count_steps(tokens.lengths, size.stride)
        masked_tokens = Tokens(np.where(is_dropped, UNKNOWN, tokens.ids), tokens.offsets)
        ids = pad_tokens(masked_tokens, int(timesteps.max()) * size.stride)
        is_used = np.zeros(len(self._embeddings), np.bool_)
        is_used[ids] = True
        used_ids = np.flatnonzero(is_used)
        batch = {
            "embeddings": self._embeddings[used_ids],
            "indices": (is_used.cumsum(dtype=np.int32) - 1)[ids],
            "timesteps": timesteps,
            "dropout_mask": self._draw_dropout_mask((len(tokens), 2 * size.units), options.dropout),
            "targets": targets.astype(np.float32),
            "sample_weights": sample_weights.astype(np.float32),
            "learning_rate": self._state.correct_bias(options.learning_rate),
            "perturbation_norm": np.array(options.perturbation_norm, np.float32),
        }
        state = (self._state.weights, self._state.moments)
        weights, moments, gradients, loss = self._compiled_step(state, batch)
        self._state = self._state.advance(weights, moments)
        updates = self._optimizer.compute_updates(
            used_ids, ops.convert_to_numpy(gradients), options.embedding_learning_rate
        )
        # Larger norms would weaken the adversarial perturbation.
        self._embeddings[used_ids] = normalize_rows(self._embeddings[used_ids] - updates)
        return float(ops.convert_to_numpy(loss))

    def _draw_dropout_mask(self, shape: tuple[int, ...], dropout: float) -> Floats:
        """Draw the mask outside the graph, so that it is seeded and both passes share it."""
        keep_probability = np.float32(1 - dropout)
        return (self._rng.random(shape, np.float32) < keep_probability) / keep_probability


@cache
def _compile_step(size: NetworkSize) -> Callable[..., Any]:
    network = get_network(size)

    def run_step(state: tuple[list[Tensor], list[Moments]], batch: dict[str, Tensor]) -> Any:
        weights, moments = state
        dropout_mask = ops.reshape(batch["dropout_mask"], (-1, 2 * size.units))

        def compute_loss(inputs: Tensor, weights: list[Tensor]) -> Tensor:
            logits = network.forward(weights, inputs, batch["timesteps"], dropout_mask)
            losses = ops.softplus(logits) - batch["targets"] * logits
            return ops.sum(losses * batch["sample_weights"])

        loss, weight_gradients, embedding_gradients = compute_adversarial_gradients(
            compute_loss, weights, batch, size.embedding
        )
        new_state = apply_adamw(
            weights,
            weight_gradients,
            moments,
            batch["learning_rate"],
            weight_decay=_WEIGHT_DECAY,
            first_rate_scale=_CONVOLUTION_RATE_SCALE,
        )
        return *new_state, embedding_gradients, loss

    return compile_function(run_step)
