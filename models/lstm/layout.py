"""The default network's dimensions, weight names and output columns, without TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.text.tokenizer import PADDING, Tokens

type Indices = NDArray[np.int64]

WIDTH = 3
DIRECTIONS = ("forward", "backward")
# Columns of the review logits. A step's logits are its sentiment, then `TOPIC_LABELS`.
SENTIMENT_COLUMN, TONE_COLUMNS, STAR_COLUMNS = 0, slice(1, 5), slice(5, 10)
# The states and logits of a padded step, so that it is never a maximum.
PADDING_PENALTY = -1e4


@dataclass(frozen=True)
class NetworkSize:
    """A network's dimensions. The default outputs are one sentiment and one rating logit."""

    embedding: int
    filters: int
    units: int
    stride: int
    layers: int = 1
    review_outputs: int = 2
    step_outputs: int = 0

    @property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each weight's name and shape, in the order of Keras's variables."""
        shapes: dict[str, tuple[int, ...]] = {
            "convolution.kernel": (WIDTH, self.embedding, self.filters),
            "convolution.bias": (self.filters,),
        }
        state_size, gate_size = 2 * self.units, 4 * self.units
        for layer in range(self.layers):
            for direction in DIRECTIONS:
                prefix = f"lstm{layer}.{direction}"
                shapes[f"{prefix}.kernel"] = (state_size if layer else self.filters, gate_size)
                shapes[f"{prefix}.recurrent_kernel"] = (self.units, gate_size)
                shapes[f"{prefix}.bias"] = (gate_size,)
        for head, count in (("review_head", self.review_outputs), ("step_head", self.step_outputs)):
            if count:
                shapes |= {f"{head}.kernel": (state_size, count), f"{head}.bias": (count,)}
        return shapes


@dataclass(frozen=True)
class NetworkWeights:
    """A network's float32 weights, in the order of `size.weight_shapes`."""

    size: NetworkSize
    arrays: list[Floats]

    @classmethod
    def from_named_arrays(
        cls, size: NetworkSize, arrays: Mapping[str, NDArray[Any]], prefix: str = ""
    ) -> Self:
        """Read the weights whose names start with `prefix`. Raise ValueError on a wrong shape."""
        return cls(
            size,
            [
                get_checked_array(arrays, prefix + name, shape).astype(np.float32)
                for name, shape in size.weight_shapes.items()
            ],
        )

    def to_named_arrays(self) -> dict[str, Floats]:
        """Return the weights by name."""
        return dict(zip(self.size.weight_shapes, self.arrays, strict=True))


def get_checked_array(
    arrays: Mapping[str, NDArray[Any]], name: str, expected: tuple[int, ...]
) -> NDArray[Any]:
    """Return the array `name`. Raise ValueError unless its shape is `expected`."""
    if (actual := arrays[name].shape) != expected:
        raise ValueError(f"array {name!r} has shape {actual}, expected {expected}")
    return arrays[name]


def count_steps(lengths: NDArray[np.int64], stride: int) -> NDArray[np.int32]:
    """Return the number of LSTM steps, at least 1, for each token count in `lengths`."""
    return np.maximum(-(-lengths // stride), 1).astype(np.int32)


def pad_tokens(tokens: Tokens, length: int) -> NDArray[np.int32]:
    """Return one row for each text: `length` token ids, plus the convolution's padding."""
    padded = np.full((len(tokens), length + WIDTH - 1), PADDING, np.int32)
    starts = np.arange(len(tokens)) * padded.shape[1] + WIDTH // 2 - tokens.offsets[:-1]
    padded.ravel()[np.arange(len(tokens.ids)) + starts.repeat(tokens.lengths)] = tokens.ids
    return padded
