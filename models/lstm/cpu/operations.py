"""The operations of the forward pass, on one batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.lstm.cpu.tables import allocate_aligned
from nightscore.models.lstm.layout import DIRECTIONS, PADDING_PENALTY, WIDTH

# The convolution sums this many bytes of table rows at a time, so that they stay in the cache.
_BLOCK_BYTES = 400_000


@dataclass(frozen=True)
class CpuOperations:
    """Implements `forward.Operations` on (step, row, feature) arrays, which it may overwrite.

    Attributes:
        arrays: The network's weights by name.
        sessions: The result of `create_layer_sessions`.
        steps: Each row's step count.
    """

    arrays: Mapping[str, Floats]
    sessions: Mapping[str, Any]
    steps: NDArray[np.int32]

    def convolve_and_pool(
        self, name: str, inputs: tuple[Floats, NDArray[np.int32]], stride: int
    ) -> Floats:
        """`inputs` are `ConvolutionTables`' tables, and their rows in the form of `pad_tokens`."""
        tables, rows = inputs
        step_count, filter_count = int(self.steps.max()), tables.shape[-1]
        taps = tables.reshape(-1, filter_count)
        # Shape (position, step * row). A step reads `WIDTH - 1` positions past its stride.
        positions = np.arange(stride + WIDTH - 1)[:, None] + stride * np.arange(step_count)
        indices = rows.T[positions].reshape(len(positions), -1) * np.intp(WIDTH)
        tap_indices = [indices[tap : tap + stride] + tap for tap in range(WIDTH)]
        pooled = allocate_aligned(indices.shape[1], filter_count)
        block_size = min(max(_BLOCK_BYTES // (stride * pooled[0].nbytes), 1), len(pooled))
        buffers = allocate_aligned(2, stride * block_size, filter_count)
        for start in range(0, len(pooled), block_size):
            first, *others = (each[:, start : start + block_size].ravel() for each in tap_indices)
            total, term = buffers[:, : len(first)]
            # In the default mode, `take` writes to a temporary array first.
            taps.take(first, 0, total, "clip")
            for other in others:
                total += taps.take(other, 0, term, "clip")
            block = pooled[start : start + block_size]
            np.maximum.reduce(total.reshape(stride, *block.shape), out=block)
        pooled += self.arrays[f"{name}.bias"]
        return pooled.reshape(step_count, len(rows), filter_count)

    def apply_relu(self, values: Floats) -> Floats:
        return np.maximum(values, 0, out=values)

    def apply_bidirectional_lstm(self, name: str, values: Floats) -> Floats:
        forward, backward = (self.sessions[f"{name}.{side}"] for side in DIRECTIONS)
        last_steps = self.steps - 1
        last = last_steps, np.arange(len(last_steps))
        units = len(self.arrays[f"{name}.{DIRECTIONS[0]}.recurrent_kernel"])
        states = np.empty((*values.shape[:2], 2 * units), np.float32)
        # The backward direction does not write the last step of a padded row.
        states[-1] = 0
        for session, output, first, others in (
            (forward, states[:, :, :units], 0, np.s_[1:]),
            (backward, states[:, :, units:], last, np.s_[:-1]),
        ):
            inputs = {"first": values[first], "others": values[others], "counts": last_steps}
            first_state, other_states = session.run(None, inputs)
            output[others] = other_states[:, 0]
            output[first] = first_state
        return states

    def apply_dense(self, name: str, values: Floats) -> Floats:
        [logits] = self.sessions[name].run(None, {"x": values.reshape(-1, values.shape[-1])})
        return np.asarray(logits.reshape(*values.shape[:-1], logits.shape[-1]))

    def mask_padding(self, values: Floats) -> Floats:
        start = self.steps.min()
        values[start:][np.arange(start, len(values))[:, None] >= self.steps] = PADDING_PENALTY
        return values

    def max_over_steps(self, values: Floats) -> Floats:
        return np.asarray(values.max(axis=0))
