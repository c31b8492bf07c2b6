"""Adversarial gradients, AdamW for a network's weights, and RMSprop for its embeddings.

Keras's optimizers have no stateless form on TensorFlow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.lstm.network import Tensor, ops

# Adam's first and second moment estimates.
type Moments = tuple[Tensor, Tensor]
_ADAM_BETA_1, _ADAM_BETA_2 = 0.9, 0.99
_RMSPROP_RHO = 0.999
# Damps the updates of rare words, whose embeddings would otherwise memorize their reviews' labels.
_RMSPROP_DAMPING = 30.0


@dataclass(frozen=True)
class AdamState:
    """Weights with their moments, after `step_count` updates."""

    weights: list[Tensor]
    moments: list[Moments]
    step_count: int = 0

    @classmethod
    def create(cls, weights: list[Floats]) -> Self:
        """Return the state before the first update."""
        return cls(weights, [(np.zeros_like(array), np.zeros_like(array)) for array in weights])

    def advance(self, weights: list[Tensor], moments: list[Moments]) -> Self:
        """Return the state after the update that `apply_adamw` computed."""
        return type(self)(weights, moments, self.step_count + 1)

    def correct_bias(self, learning_rate: float) -> Floats:
        """Return the `learning_rate` for the next update, with Adam's bias correction."""
        step = self.step_count + 1
        correction = (1 - _ADAM_BETA_2**step) ** 0.5 / (1 - _ADAM_BETA_1**step)
        return np.array(learning_rate * correction, np.float32)

    def copy_weights(self) -> list[Floats]:
        """Return the weights as NumPy arrays."""
        return [ops.convert_to_numpy(weight) for weight in self.weights]


class EmbeddingOptimizer:
    """RMSprop with one scale for each word."""

    def __init__(self, word_count: int) -> None:
        self._mean_squares = np.zeros(word_count, np.float32)
        self._step_count = 0

    def compute_updates(
        self, ids: NDArray[np.integer], gradients: Floats, learning_rate: float
    ) -> Floats:
        """Return what to subtract from the embeddings of `ids`, which are distinct."""
        self._step_count += 1
        mean_squares = self._mean_squares
        mean_squares *= _RMSPROP_RHO
        mean_squares[ids] += (1 - _RMSPROP_RHO) * np.square(gradients).mean(axis=1)
        damped_squares = mean_squares[ids] + _RMSPROP_DAMPING * mean_squares.mean() + 1e-20
        scales = learning_rate * np.sqrt((1 - _RMSPROP_RHO**self._step_count) / damped_squares)
        return np.asarray(scales[:, None] * gradients)


def compute_adversarial_gradients(
    compute_loss: Callable[[Tensor, list[Tensor]], Tensor],
    weights: list[Tensor],
    batch: dict[str, Tensor],
    embedding_size: int,
) -> tuple[Tensor, list[Tensor], Tensor]:
    """Return the loss and the gradients of the weights and embeddings, on perturbed inputs.

    Each text is moved along the loss's gradient (Miyato et al., "Adversarial Training Methods for
    Semi-Supervised Text Classification", 2017).

    Args:
        compute_loss: A function of the embedded texts and the weights.
        weights: The network's weights.
        batch: Has "embeddings", their "indices" for each text, and "perturbation_norm".
        embedding_size: The width of an embedding.
    """
    embeddings = ops.reshape(batch["embeddings"], (-1, embedding_size))
    inputs = ops.take(embeddings, batch["indices"], axis=0)
    direction = ops.grad(compute_loss)(inputs, weights)
    norm = ops.sqrt(ops.sum(ops.square(direction), axis=(1, 2), keepdims=True) + 1e-30)
    inputs = inputs + direction * (batch["perturbation_norm"] / norm)

    # ops.grad does not return the loss, but the derivative with respect to `scale` equals it.
    def compute_scaled_loss(inputs: Tensor, weights: list[Tensor], scale: Tensor) -> Tensor:
        return scale * compute_loss(inputs, weights)

    compute_gradients = ops.grad(compute_scaled_loss, (0, 1, 2))
    input_gradients, weight_gradients, loss = compute_gradients(inputs, weights, ops.ones(()))
    embedding_gradients = ops.segment_sum(
        ops.reshape(input_gradients, (-1, embedding_size)),
        ops.reshape(batch["indices"], (-1,)),
        ops.shape(embeddings)[0],
    )
    return loss, weight_gradients, embedding_gradients


def apply_adamw(
    weights: list[Tensor],
    gradients: list[Tensor],
    moments: list[Moments],
    learning_rate: Tensor,
    *,
    weight_decay: float = 0.0,
    first_rate_scale: float = 1.0,
) -> tuple[list[Tensor], list[Moments]]:
    """Return the weights and moments after one update with global norm clipping.

    `first_rate_scale` multiplies the step of the first weight.
    """
    global_norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
    new_weights, new_moments = [], []
    for weight, gradient, (momentum, velocity) in zip(weights, gradients, moments, strict=True):
        clipped = gradient / ops.maximum(global_norm, 1.0)
        momentum = _ADAM_BETA_1 * momentum + (1 - _ADAM_BETA_1) * clipped
        velocity = _ADAM_BETA_2 * velocity + (1 - _ADAM_BETA_2) * ops.square(clipped)
        scale = first_rate_scale if weight is weights[0] else 1.0
        update = scale * momentum / (ops.sqrt(velocity) + 1e-8) + weight_decay * weight
        new_weights.append(weight - learning_rate * update)
        new_moments.append((momentum, velocity))
    return new_weights, new_moments
