"""Runs one padded batch through a network: in Keras on a GPU, or in ONNX Runtime on a CPU."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.lstm import forward
from nightscore.models.lstm.cpu.operations import CpuOperations
from nightscore.models.lstm.cpu.sessions import create_layer_sessions
from nightscore.models.lstm.cpu.tables import ConvolutionTables
from nightscore.models.lstm.forward import Tensor
from nightscore.models.lstm.layout import Indices, NetworkSize, NetworkWeights

_NO_STEPS = np.zeros(0, np.int32)


class BatchOutput(NamedTuple):
    """A batch's outputs, with one row for each text.

    Attributes:
        pooled: The maximum of each state over the steps.
        max_logits: The maximum of each step logit.
        max_steps: The index of the step that has that maximum.
        step_logits: Shape (row, step, column). It stays on the device until `np.asarray`.
    """

    pooled: Floats
    max_logits: Floats
    max_steps: Indices
    step_logits: Tensor


# Takes the result of `pad_tokens`, and each row's step count.
type BatchFunction = Callable[[NDArray[np.int32], NDArray[np.int32]], BatchOutput]


class Runtime(Protocol):
    """Executes one network."""

    def bind_tokens(self, ids: Indices) -> tuple[BatchFunction, Indices]:
        """Prepare for batches that hold only the distinct, sorted token `ids`.

        Returns:
            A thread-safe function, and the number that stands for each of `ids` in its batches.
        """

    def compute_review_logits(self, pooled: Floats) -> Floats:
        """Apply the review head to rows of `BatchOutput.pooled`."""


class KerasRuntime:
    """Runs the Keras layers as a TensorFlow graph. XLA is off, since it cannot call cuDNN."""

    def __init__(
        self, weights: NetworkWeights, take_embeddings: Callable[[Indices], Floats]
    ) -> None:
        from nightscore.models.lstm.network import ops

        self._ops, self._take_embeddings = ops, take_embeddings
        self._batch_function, self._head_function = _compile_keras_functions(weights.size)
        self._weights = [ops.convert_to_tensor(array) for array in weights.arrays]

    def bind_tokens(self, ids: Indices) -> tuple[BatchFunction, Indices]:
        """Copy the embeddings of `ids` to the device."""
        embeddings = self._ops.convert_to_tensor(self._take_embeddings(ids))
        return partial(self._run_batch, embeddings), np.arange(len(ids))

    def compute_review_logits(self, pooled: Floats) -> Floats:
        return np.array(self._head_function(self._weights, pooled))

    def _run_batch(
        self, embeddings: Tensor, ids: NDArray[np.int32], steps: NDArray[np.int32]
    ) -> BatchOutput:
        pooled, max_logits, max_steps, step_logits = self._batch_function(
            self._weights, (embeddings, ids, steps)
        )
        return BatchOutput(pooled.numpy(), max_logits.numpy(), max_steps.numpy(), step_logits)


class OnnxRuntime:
    """Runs each batch in float32 on the calling thread. `bind_tokens` uses `thread_count`."""

    def __init__(
        self,
        weights: NetworkWeights,
        take_embeddings: Callable[[Indices], Floats],
        thread_count: int,
    ) -> None:
        arrays, self._size = weights.to_named_arrays(), weights.size
        self._tables = ConvolutionTables(
            arrays["convolution.kernel"], take_embeddings, thread_count
        )
        self._bind_steps = partial(CpuOperations, arrays, create_layer_sessions(weights))

    def bind_tokens(self, ids: Indices) -> tuple[BatchFunction, Indices]:
        """Add `ids` to the convolution's tables."""
        tables, rows = self._tables.look_up(ids)
        return partial(self._run_batch, tables), rows

    def compute_review_logits(self, pooled: Floats) -> Floats:
        return np.array(forward.compute_review_logits(self._bind_steps(_NO_STEPS), pooled))

    def _run_batch(
        self, tables: Floats, rows: NDArray[np.int32], steps: NDArray[np.int32]
    ) -> BatchOutput:
        operations = self._bind_steps(steps)
        states, pooled = forward.encode(operations, self._size, (tables, rows))
        logits = forward.compute_step_logits(operations, self._size, states)
        max_logits = operations.max_over_steps(logits)
        # The first step that has the maximum. Unlike `argmax`, this is vectorized over the columns.
        countdown = np.arange(len(logits), 0, -1, dtype=np.uint16)[:, None, None]
        max_steps = len(logits) - ((logits == max_logits) * countdown).max(axis=0)
        return BatchOutput(pooled, max_logits, max_steps, logits.swapaxes(0, 1))


@cache
def _compile_keras_functions(size: NetworkSize) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return the functions of a batch and of the review head. Each takes the weights first."""
    from nightscore.models.lstm.network import compile_function, get_network, ops

    network = get_network(size)

    def run_batch(weights: list[Tensor], batch: tuple[Tensor, Tensor, Tensor]) -> Any:
        embeddings, ids, steps = batch
        vectors = ops.take(ops.reshape(embeddings, (-1, size.embedding)), ids, axis=0)
        with network.bind_operations(weights, steps) as operations:
            states, pooled = forward.encode(operations, size, vectors)
            logits = forward.compute_step_logits(operations, size, states)
            return pooled, operations.max_over_steps(logits), ops.argmax(logits, axis=1), logits

    def run_head(weights: list[Tensor], pooled: Tensor) -> Tensor:
        with network.bind_operations(weights, _NO_STEPS) as operations:
            pooled = ops.reshape(pooled, (-1, 2 * size.units))
            return forward.compute_review_logits(operations, pooled)

    return compile_function(run_batch), compile_function(run_head)
