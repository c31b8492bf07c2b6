"""The default network's one definition, in terms of operations that each runtime implements.

    embeddings -> convolution -> max pooling by `stride` -> BiLSTM layers -> step head
                                                            -> global max pooling -> review head

Pooling leaves the LSTM one step for several tokens, which is where the speed comes from.
"""

from typing import Any, NamedTuple, Protocol

from nightscore.models.lstm.layout import NetworkSize

type Tensor = Any


class Operations(Protocol):
    """The operations on one padded batch. `name` is a prefix in `NetworkSize.weight_shapes`.

    Each implementation chooses the order of the step and row axes. The last axis is the features.
    """

    def convolve_and_pool(self, name: str, inputs: Tensor, stride: int) -> Tensor:
        """Convolve the tokens' embeddings, and return the maximum of every `stride` positions."""

    def apply_relu(self, values: Tensor) -> Tensor:
        """Return `values` with 0 for each negative one."""

    def apply_bidirectional_lstm(self, name: str, values: Tensor) -> Tensor:
        """Return both directions' states. A padded step does not affect a real one."""

    def apply_dense(self, name: str, values: Tensor) -> Tensor:
        """Multiply the last axis by the kernel, and add the bias."""

    def mask_padding(self, values: Tensor) -> Tensor:
        """Return `values` with `PADDING_PENALTY` at each padded step."""

    def max_over_steps(self, values: Tensor) -> Tensor:
        """Return each row's maximum of each feature."""


class Encoding(NamedTuple):
    """The inputs of the heads: each step's state, and each row's maximum over its steps."""

    states: Tensor
    pooled: Tensor


def encode(operations: Operations, size: NetworkSize, inputs: Tensor) -> Encoding:
    """Run the layers below the heads. `inputs` is what `convolve_and_pool` takes."""
    states = operations.apply_relu(operations.convolve_and_pool("convolution", inputs, size.stride))
    for layer in range(size.layers):
        states = operations.apply_bidirectional_lstm(f"lstm{layer}", states)
    states = operations.mask_padding(states)
    return Encoding(states, operations.max_over_steps(states))


def compute_step_logits(operations: Operations, size: NetworkSize, states: Tensor) -> Tensor:
    """Return each step's logits, which have no column if the network has no step head."""
    if not size.step_outputs:
        return states[:, :, :0]
    return operations.mask_padding(operations.apply_dense("step_head", states))


def compute_review_logits(operations: Operations, pooled: Tensor) -> Tensor:
    """Return each row's review logits."""
    return operations.apply_dense("review_head", pooled)
