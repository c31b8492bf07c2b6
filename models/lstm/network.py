"""The default network's operations in Keras, which trains every model and scores on a GPU.

The functions here take the weights as arguments, so one traced graph serves every model of a size.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from nightscore.models.architecture import Floats
from nightscore.models.backend.device import import_keras
from nightscore.models.lstm import forward
from nightscore.models.lstm.layout import DIRECTIONS, PADDING_PENALTY, WIDTH, NetworkSize

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()
ops = keras.ops

type Tensor = Any


def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Trace a function once for all batch sizes and lengths."""
    import tensorflow as tf

    graphs: list[Any] = []

    def run(fixed: Any, varying: Any) -> Any:
        """`fixed` keeps its shapes from call to call; `varying` keeps only its ranks."""
        fixed, varying = tf.nest.map_structure(tf.convert_to_tensor, (fixed, varying))
        if not graphs:
            specs = (
                tf.nest.map_structure(tf.TensorSpec.from_tensor, fixed),
                tf.nest.map_structure(lambda t: tf.TensorSpec([None] * t.ndim, t.dtype), varying),
            )
            graphs.append(tf.function(function, autograph=False).get_concrete_function(*specs))
        return graphs[0](fixed, varying)

    return run


@dataclass(frozen=True)
class KerasOperations:
    """Implements `forward.Operations` on (row, step, feature) tensors, given step counts."""

    layers: dict[str, Any]
    steps: Tensor

    def convolve_and_pool(self, name: str, inputs: Tensor, stride: int) -> Tensor:
        """`inputs` are the embeddings of the ids that `pad_tokens` returns."""
        return ops.max_pool(self.layers[name](inputs), stride, stride)

    def apply_relu(self, values: Tensor) -> Tensor:
        return ops.relu(values)

    def apply_bidirectional_lstm(self, name: str, values: Tensor) -> Tensor:
        """Reverse each row within its own length, so that padding comes last in both directions.

        That avoids a Keras mask, and a GPU runs each LSTM in cuDNN.
        """
        forward_layer, backward_layer = (self.layers[f"{name}.{side}"] for side in DIRECTIONS)
        row_count, length = ops.shape(values)[0], ops.shape(values)[1]
        row_starts = ops.arange(row_count, dtype="int32")[:, None] * length
        indices = row_starts + ops.maximum(self._count_remaining_steps(values), 0)

        def reverse_steps(tensor: Tensor, width: int) -> Tensor:
            return ops.take(ops.reshape(tensor, (-1, width)), indices, axis=0)

        reversed_states = backward_layer(reverse_steps(values, backward_layer.cell.kernel.shape[0]))
        return ops.concatenate(
            [forward_layer(values), reverse_steps(reversed_states, backward_layer.units)], axis=2
        )

    def apply_dense(self, name: str, values: Tensor) -> Tensor:
        return self.layers[name](values)

    def mask_padding(self, values: Tensor) -> Tensor:
        is_padding = self._count_remaining_steps(values)[:, :, None] < 0
        return ops.where(is_padding, PADDING_PENALTY, values)

    def max_over_steps(self, values: Tensor) -> Tensor:
        return ops.max(values, axis=1)

    def _count_remaining_steps(self, values: Tensor) -> Tensor:
        """Return the number of real steps after each step. It is negative at a padded one."""
        return self.steps[:, None] - 1 - ops.arange(ops.shape(values)[1], dtype="int32")[None, :]


class Network:
    """The layers for one size.

    Each method takes `weights` in the order of `size.weight_shapes`, the embeddings `vectors` of
    the ids that `pad_tokens` returns, and each text's step count `steps`.
    """

    def __init__(self, size: NetworkSize) -> None:
        self.size = size
        self.layers = _build_layers(size, seed=0)
        self.variables = [v for layer in self.layers.values() for v in layer.trainable_variables]

    def create_initial_weights(self, seed: int) -> list[Floats]:
        """Return randomly initialized weights."""
        layers = _build_layers(self.size, seed).values()
        return [weight for layer in layers for weight in layer.get_weights()]

    @contextmanager
    def bind_operations(self, weights: list[Tensor], steps: Tensor) -> Iterator[KerasOperations]:
        """Yield the operations, which use `weights` during the block."""
        with keras.StatelessScope(list(zip(self.variables, weights, strict=True))):
            yield KerasOperations(self.layers, steps)

    def encode(self, weights: list[Tensor], vectors: Tensor, steps: Tensor) -> Tensor:
        """Return the last layer's state at each step, with `PADDING_PENALTY` at padded steps."""
        with self.bind_operations(weights, steps) as operations:
            return forward.encode(operations, self.size, vectors).states

    def compute_logits(
        self, weights: list[Tensor], vectors: Tensor, steps: Tensor, dropout_mask: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """Return each text's review logits and step logits."""
        with self.bind_operations(weights, steps) as operations:
            states, pooled = forward.encode(operations, self.size, vectors)
            review_logits = forward.compute_review_logits(
                operations, pooled if dropout_mask is None else pooled * dropout_mask
            )
            return review_logits, forward.compute_step_logits(operations, self.size, states)

    def forward(
        self, weights: list[Tensor], vectors: Tensor, steps: Tensor, dropout_mask: Tensor
    ) -> Tensor:
        """Return each text's review logits."""
        return self.compute_logits(weights, vectors, steps, dropout_mask)[0]


@cache
def get_network(size: NetworkSize) -> Network:
    """Return the shared network of `size`."""
    return Network(size)


def _build_layers(size: NetworkSize, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    seeds = (int(rng.integers(1, 2**30)) for _ in count())
    # Embeddings have norm 1, far less than Glorot's scale assumes.
    initializer = keras.initializers.RandomNormal(stddev=0.3, seed=next(seeds))
    layers = {}
    for name, shape in size.weight_shapes.items():
        layer_name, _, part = name.rpartition(".")
        if part != "kernel":
            continue
        if layer_name == "convolution":
            layer = keras.layers.Conv1D(size.filters, WIDTH, kernel_initializer=initializer)
        elif layer_name.startswith("lstm"):
            layer = keras.layers.LSTM(
                size.units,
                return_sequences=True,
                kernel_initializer=keras.initializers.GlorotUniform(next(seeds)),
                recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
            )
        else:
            layer = keras.layers.Dense(
                shape[1], kernel_initializer=keras.initializers.GlorotUniform(next(seeds))
            )
        leading_axes = (None,) if layer_name == "review_head" else (None, None)
        layer.build((*leading_axes, shape[-2]))
        layers[layer_name] = layer
    return layers
