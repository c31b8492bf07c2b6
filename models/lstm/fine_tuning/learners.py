"""The two ways to fine-tune one network: all of it, or only its heads on cached states."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.backend.device import run_with_oom_backoff
from nightscore.models.lstm.cascade import CascadeClassifier, QuantizedEmbeddings
from nightscore.models.lstm.fine_tuning.targets import (
    TOPIC_COLUMNS,
    FineTuningRows,
    Targets,
    build_targets,
    get_calibration_terms,
)
from nightscore.models.lstm.layout import (
    PADDING_PENALTY,
    SENTIMENT_COLUMN,
    STAR_COLUMNS,
    TONE_COLUMNS,
    NetworkSize,
    NetworkWeights,
    count_steps,
    pad_tokens,
)
from nightscore.models.lstm.network import Tensor, compile_function, get_network, ops
from nightscore.models.lstm.optimizers import (
    AdamState,
    EmbeddingOptimizer,
    apply_adamw,
    compute_adversarial_gradients,
)
from nightscore.models.text.tokenizer import PADDING, Tokens

type Indices = NDArray[np.int64]

# The kernel and bias of the review head, then those of the step head, are a network's last weights.
_HEAD_WEIGHT_COUNT = 4
_ENCODING_BATCH_TOKENS = 8192
# The topic head is anchored on this many tokens beyond the corrected reviews, to bound memory.
_MAX_ANCHOR_TOKENS = 100_000


@dataclass(frozen=True)
class NetworkOptions:
    """The peak learning rates, and the norm of each text's adversarial perturbation."""

    learning_rate: float
    embedding_learning_rate: float
    perturbation_norm: float


class NetworkLearner:
    """Trains a whole network, and the embeddings of the tokens in the user's reviews.

    The other embeddings are frozen, which is most of what keeps the other languages.
    """

    def __init__(
        self,
        parent: CascadeClassifier,
        name: str,
        rows: FineTuningRows,
        validation: Tokens,
        options: NetworkOptions,
    ) -> None:
        self.lengths = rows.tokens.lengths
        self._parent, self._name, self._tokens = parent, name, rows.tokens
        self._validation, self._size = validation, parent.networks[name].size
        self._options = options
        self._state = AdamState.create(parent.networks[name].arrays)
        self._calibration = get_calibration_terms(parent.calibrations[name])
        output = parent.run_network(name, rows.tokens)
        slopes, intercepts = self._calibration
        logits = np.hstack([output.review, output.topics]) * slopes + intercepts
        self._targets = build_targets(rows, logits)
        self._embeddings = parent.embeddings.take(np.arange(len(parent.vocabulary)))
        self._optimizer = EmbeddingOptimizer(len(self._embeddings))
        self._is_trainable = np.zeros(len(self._embeddings), np.bool_)
        self._is_trainable[rows.tokens.ids[~rows.is_replayed.repeat(self.lengths)]] = True
        self._is_trainable[PADDING] = False

    def train_on_batch(self, rate_scale: float, indices: Indices) -> float:
        """Update the weights once, and return the loss."""
        tokens, size = self._tokens.select(indices), self._size
        steps = count_steps(tokens.lengths, size.stride)
        ids = pad_tokens(tokens, int(steps.max()) * size.stride)
        used_ids, positions = np.unique(ids, return_inverse=True)
        batch = _select_targets(self._targets, indices) | {
            "embeddings": self._embeddings[used_ids],
            "indices": positions.astype(np.int32),
            "steps": steps,
            "perturbation_norm": np.array(self._options.perturbation_norm, np.float32),
            "learning_rate": self._state.correct_bias(rate_scale * self._options.learning_rate),
        }
        fixed = (self._state.weights, self._state.moments, self._calibration)
        weights, moments, gradients, loss = _compile_network_step(size)(fixed, batch)
        self._state = self._state.advance(weights, moments)
        is_trainable = self._is_trainable[used_ids]
        trainable_ids = used_ids[is_trainable]
        self._embeddings[trainable_ids] -= self._optimizer.compute_updates(
            trainable_ids,
            ops.convert_to_numpy(gradients)[is_trainable],
            rate_scale * self._options.embedding_learning_rate,
        )
        return float(ops.convert_to_numpy(loss))

    def take_snapshot(self) -> tuple[CascadeClassifier, Floats]:
        """Return the classifier with the current weights, and its log-odds on validation."""
        stored = self._parent.embeddings
        trained = QuantizedEmbeddings.from_floats(self._embeddings[self._is_trainable])
        values, scales = stored.values.copy(), stored.scales.copy()
        values[self._is_trainable], scales[self._is_trainable] = trained.values, trained.scales
        network = NetworkWeights(self._size, self._state.copy_weights())
        classifier = replace(
            self._parent,
            embeddings=QuantizedEmbeddings(values, scales),
            networks=self._parent.networks | {self._name: network},
        )
        logits = classifier.run_network(self._name, self._validation)
        output = classifier.calibrate_output(self._name, logits, self._validation.lengths)
        return classifier, output.log_odds


class HeadLearner:
    """Trains a network's heads. Its other layers run once, since they are costly.

    A row is cached as its pooled state, unless the topic head needs the state of each step.
    """

    def __init__(
        self,
        parent: CascadeClassifier,
        name: str,
        rows: FineTuningRows,
        validation: Tokens,
        learning_rate: float,
    ) -> None:
        """`rows` are in random order."""
        self._parent, self._name, self._learning_rate = parent, name, learning_rate
        self._network = parent.networks[name]
        self._state = AdamState.create(self._network.arrays[-_HEAD_WEIGHT_COUNT:])
        self._calibration = slopes, intercepts = get_calibration_terms(parent.calibrations[name])
        keeps_steps = rows.has_topic_correction
        if keeps_steps.any():
            keeps_steps |= rows.tokens.lengths.cumsum() <= _MAX_ANCHOR_TOKENS
        self._states = self._encode_texts(rows.tokens, keeps_steps)
        self._validation_states = self._encode_texts(validation, np.zeros(len(validation), bool))
        self.lengths = np.array([len(states) for states in self._states])
        self._targets = build_targets(rows, self._apply_heads(self._states) * slopes + intercepts)
        self._targets.weights[~keeps_steps, TOPIC_COLUMNS] = 0
        # Adam would turn the rounding errors of an uncorrected topic into full-sized updates.
        self._targets.weights[:, TOPIC_COLUMNS] *= (rows.topics >= 0).any(axis=0)

    def train_on_batch(self, rate_scale: float, indices: Indices) -> float:
        """Update the heads once, and return the loss."""
        shape = (len(indices), self.lengths[indices].max(), 2 * self._network.size.units)
        states = np.full(shape, PADDING_PENALTY, np.float32)
        for row, index in zip(states, indices, strict=True):
            row[: self.lengths[index]] = self._states[index]
        batch = _select_targets(self._targets, indices) | {
            "states": states,
            "learning_rate": self._state.correct_bias(rate_scale * self._learning_rate),
        }
        fixed = (self._state.weights, self._state.moments, self._calibration)
        weights, moments, loss = _compile_head_step(self._network.size)(fixed, batch)
        self._state = self._state.advance(weights, moments)
        return float(ops.convert_to_numpy(loss))

    def take_snapshot(self) -> tuple[CascadeClassifier, Floats]:
        """Return the classifier with the current heads, and its log-odds on validation."""
        arrays = self._network.arrays[:-_HEAD_WEIGHT_COUNT] + self._state.copy_weights()
        networks = self._parent.networks | {self._name: replace(self._network, arrays=arrays)}
        slopes, intercepts = self._calibration
        logits = self._apply_heads(self._validation_states) * slopes + intercepts
        return replace(self._parent, networks=networks), logits[:, SENTIMENT_COLUMN]

    def _apply_heads(self, texts: list[Floats]) -> Floats:
        """Return the uncalibrated logits of each text's states."""
        review_kernel, review_bias, step_kernel, step_bias = self._state.copy_weights()
        logits = np.empty((len(texts), TOPIC_COLUMNS.stop), np.float32)
        for row, states in zip(logits, texts, strict=True):
            row[: TOPIC_COLUMNS.start] = states.max(axis=0) @ review_kernel + review_bias
            row[TOPIC_COLUMNS] = (states @ step_kernel + step_bias).max(axis=0)[1:]
        return logits

    def _encode_texts(self, tokens: Tokens, keeps_steps: NDArray[np.bool_]) -> list[Floats]:
        """Return each text's states as (step, unit), pooled to one step unless `keeps_steps`."""
        size, encoded = self._network.size, {}
        weights = [ops.convert_to_tensor(array) for array in self._network.arrays]
        steps = count_steps(tokens.lengths, size.stride)

        def encode_rows(indices: Indices) -> None:
            ids = pad_tokens(tokens.select(indices), int(steps[indices].max()) * size.stride)
            batch = (self._parent.embeddings.take(ids), steps[indices])
            outputs = ops.convert_to_numpy(_compile_encoder(size)(weights, batch))
            for index, states in zip(indices, outputs, strict=True):
                encoded[index] = (
                    states[: steps[index]].copy() if keeps_steps[index] else states.max(0)[None]
                )

        order = np.argsort(steps)
        while len(order):
            padded_tokens = steps[order] * size.stride * np.arange(1, len(order) + 1)
            row_count = max(int(np.searchsorted(padded_tokens, _ENCODING_BATCH_TOKENS)), 1)
            run_with_oom_backoff(encode_rows, order[:row_count])
            order = order[row_count:]
        return [encoded[index] for index in range(len(tokens))]


def _select_targets(targets: Targets, indices: Indices) -> dict[str, Any]:
    return {
        "targets": targets.probabilities[indices].astype(np.float32),
        "weights": targets.weights[indices].astype(np.float32) / len(indices),
    }


def _compute_loss(
    heads: list[Tensor],
    states: Tensor,
    calibration: tuple[Tensor, Tensor],
    batch: dict[str, Tensor],
) -> Tensor:
    """Return the weighted cross-entropy of every output."""
    review_kernel, review_bias, step_kernel, step_bias = heads
    review_logits = ops.matmul(ops.max(states, axis=1), review_kernel) + review_bias
    is_padding = states[:, :, :1] < PADDING_PENALTY / 2
    step_logits = ops.where(
        is_padding, PADDING_PENALTY, ops.matmul(states, step_kernel) + step_bias
    )
    logits = ops.concatenate([review_logits, ops.max(step_logits, axis=1)[:, 1:]], axis=1)
    logits = logits * calibration[0] + calibration[1]
    binary_losses = ops.softplus(logits) - batch["targets"] * logits
    tone_losses, star_losses = (
        -batch["targets"][:, columns] * ops.log_softmax(logits[:, columns])
        for columns in (TONE_COLUMNS, STAR_COLUMNS)
    )
    losses = [binary_losses[:, :1], tone_losses, star_losses, binary_losses[:, TOPIC_COLUMNS]]
    return ops.sum(ops.concatenate(losses, axis=1) * batch["weights"])


@cache
def _compile_encoder(size: NetworkSize) -> Callable[..., Any]:
    network = get_network(size)

    def encode(weights: list[Tensor], batch: tuple[Tensor, Tensor]) -> Tensor:
        return network.encode(weights, _set_width(batch[0], size.embedding), batch[1])

    return compile_function(encode)


@cache
def _compile_network_step(size: NetworkSize) -> Callable[..., Any]:
    network = get_network(size)

    def run_step(fixed: Any, batch: dict[str, Tensor]) -> Any:
        weights, moments, calibration = fixed

        def compute_loss(inputs: Tensor, weights: list[Tensor]) -> Tensor:
            states = network.encode(weights, inputs, batch["steps"])
            return _compute_loss(weights[-_HEAD_WEIGHT_COUNT:], states, calibration, batch)

        loss, gradients, embedding_gradients = compute_adversarial_gradients(
            compute_loss, weights, batch, size.embedding
        )
        new_state = apply_adamw(weights, gradients, moments, batch["learning_rate"])
        return *new_state, embedding_gradients, loss

    return compile_function(run_step)


@cache
def _compile_head_step(size: NetworkSize) -> Callable[..., Any]:
    def run_step(fixed: Any, batch: dict[str, Tensor]) -> Any:
        heads, moments, calibration = fixed
        states = _set_width(batch["states"], 2 * size.units)

        # As in `compute_adversarial_gradients`, the derivative for `scale` is the loss.
        def compute_loss(heads: list[Tensor], scale: Tensor) -> Tensor:
            return scale * _compute_loss(heads, states, calibration, batch)

        gradients, loss = ops.grad(compute_loss, (0, 1))(heads, ops.ones(()))
        return *apply_adamw(heads, gradients, moments, batch["learning_rate"]), loss

    return compile_function(run_step)


def _set_width(values: Tensor, width: int) -> Tensor:
    """Restore the static size of the last axis, which `compile_function` leaves unknown."""
    return ops.reshape(values, (ops.shape(values)[0], -1, width))
