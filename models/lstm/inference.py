"""Runs a network over tokenized texts of any length and number, in bounded memory."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.backend.device import is_on_gpu, run_with_oom_backoff
from nightscore.models.lstm.layout import Indices, NetworkWeights, count_steps, pad_tokens
from nightscore.models.lstm.runtimes import BatchFunction, KerasRuntime, OnnxRuntime, Runtime
from nightscore.models.text.tokenizer import PADDING, Tokens, split_by_size

# Padded steps in one batch. The CPU's value keeps a batch in its cache.
_CPU_BATCH_STEPS, _GPU_BATCH_STEPS = 1536, 65_536
# With fewer rows, the CPU reads the recurrent weights too often. `_WINDOW_STEPS` bounds a batch.
_CPU_MIN_BATCH_ROWS = 6
# The fixed cost of a batch on a CPU, in multiplications.
_CPU_BATCH_OVERHEAD = 6_000_000
# A longer text is read in windows of this many steps, whose outputs are max-pooled together.
_WINDOW_STEPS = 8192
# The steps whose tokens are bound to the runtime at once, which bounds its tables.
_CHUNK_STEPS = 262_144
_MAX_CPU_THREAD_COUNT, _GPU_THREAD_COUNT = 16, 2


@dataclass(frozen=True)
class NetworkOutput:
    """A network's uncalibrated logits, with one row for each text.

    Attributes:
        review: The review head's logits.
        topics: Each topic label's highest logit over the steps.
        topic_steps: The index of the step that has that logit.
    """

    review: Floats
    topics: Floats
    topic_steps: Indices


class NetworkRunner:
    """Runs one network on this process's device.

    Args:
        weights: The network.
        take_embeddings: Returns the float32 embeddings of token ids.
    """

    def __init__(
        self, weights: NetworkWeights, take_embeddings: Callable[[Indices], Floats]
    ) -> None:
        self._weights, self._take_embeddings = weights, take_embeddings
        self._size, self._is_on_gpu = weights.size, is_on_gpu()
        cpu_thread_count = min(os.process_cpu_count() or 1, _MAX_CPU_THREAD_COUNT)
        self._thread_count = _GPU_THREAD_COUNT if self._is_on_gpu else cpu_thread_count

    def compute_outputs(self, tokens: Tokens) -> NetworkOutput:
        """Return the logits of each text."""
        windows, first_windows = self._split_windows(tokens)
        steps = count_steps(windows.lengths, self._size.stride)
        pooled = np.empty((len(windows), 2 * self._size.units), np.float32)
        topics = np.empty((len(windows), max(self._size.step_outputs - 1, 0)), np.float32)
        topic_steps = np.empty(topics.shape, np.int64)

        def score_rows(run_batch: BatchFunction, numbers: NDArray[np.int32], rows: Indices) -> None:
            ids = pad_tokens(windows.select(rows), int(steps[rows].max()) * self._size.stride)
            pooled[rows], max_logits, max_steps, _ = run_batch(numbers.take(ids), steps[rows])
            topics[rows], topic_steps[rows] = max_logits[:, 1:], max_steps[:, 1:]

        order = np.argsort(-steps, kind="stable")
        with ThreadPoolExecutor(self._thread_count) as pool:
            for chunk in split_by_size(steps[order], _CHUNK_STEPS):
                rows = order[chunk]
                ids = windows.ids if len(rows) == len(windows) else windows.select(rows).ids
                score = partial(score_rows, *self._bind_tokens(ids))
                task = partial(run_with_oom_backoff, score) if self._is_on_gpu else score
                list(pool.map(task, (rows[batch] for batch in self._plan_batches(steps[rows]))))
        if len(windows) > len(tokens):
            pooled = np.maximum.reduceat(pooled, first_windows)
            topics, topic_steps = _merge_topic_windows(topics, topic_steps, first_windows)
        return NetworkOutput(self._runtime.compute_review_logits(pooled), topics, topic_steps)

    def compute_step_logits(self, tokens: Tokens) -> Floats:
        """Return the logits of each step of the one text in `tokens`."""
        run_batch, numbers = self._bind_tokens(tokens.ids)
        windows, parts = self._split_windows(tokens)[0], []
        for index in range(len(windows)):
            window = windows.select(np.array([index]))
            steps = count_steps(window.lengths, self._size.stride)
            ids = pad_tokens(window, steps[0] * self._size.stride)
            parts.append(np.asarray(run_batch(numbers.take(ids), steps).step_logits)[0])
        return np.concatenate(parts)

    @cached_property
    def _runtime(self) -> Runtime:
        if self._is_on_gpu:
            return KerasRuntime(self._weights, self._take_embeddings)
        return OnnxRuntime(self._weights, self._take_embeddings, self._thread_count)

    def _split_windows(self, tokens: Tokens) -> tuple[Tokens, Indices]:
        """Return the windows of all texts, and the index of each text's first window."""
        window_length = _WINDOW_STEPS * self._size.stride
        counts = count_steps(tokens.lengths, window_length)
        first_windows = counts.cumsum() - counts
        window_numbers = np.arange(counts.sum()) - first_windows.repeat(counts)
        starts = tokens.offsets[:-1].repeat(counts) + window_numbers * window_length
        return Tokens(tokens.ids, np.append(starts, len(tokens.ids))), first_windows

    def _bind_tokens(self, ids: NDArray[np.int32]) -> tuple[BatchFunction, NDArray[np.int32]]:
        """Return the runtime's function for batches of `ids`, and its number for each id."""
        is_used = np.zeros(ids.max(initial=PADDING) + 1, np.bool_)
        is_used[ids] = is_used[PADDING] = True
        numbers = np.zeros(len(is_used), np.int32)
        run_batch, numbers[is_used] = self._runtime.bind_tokens(np.flatnonzero(is_used))
        return run_batch, numbers

    def _plan_batches(self, steps: NDArray[np.int32]) -> Iterator[slice]:
        """Yield the slice of each batch. `steps` is in descending order."""
        overhead_steps = _CPU_BATCH_OVERHEAD // sum(array.size for array in self._weights.arrays)
        start = 0
        while start < len(steps):
            length = int(steps[start])
            if self._is_on_gpu:
                row_count = _GPU_BATCH_STEPS // length
            else:
                min_row_count = min(_CPU_MIN_BATCH_ROWS, _WINDOW_STEPS // length)
                candidates = steps[start : start + max(_CPU_BATCH_STEPS // length, min_row_count)]
                # A batch ends where its padding would cost more than another batch, which also
                # reads the recurrent weights at each step, in about the time of half a row.
                padding = (length - candidates).cumsum()
                row_count = int(np.count_nonzero(padding <= overhead_steps + length // 2))
            yield slice(start, start + row_count)
            start += row_count


def _merge_topic_windows(
    topics: Floats, topic_steps: Indices, first_windows: Indices
) -> tuple[Floats, Indices]:
    """Return each text's highest logits over its windows, and their steps in the whole text."""
    counts = np.diff(first_windows, append=len(topics))
    window_numbers = np.arange(len(topics)) - first_windows.repeat(counts)
    highest = np.maximum.reduceat(topics, first_windows)
    steps = topic_steps + _WINDOW_STEPS * window_numbers[:, None]
    is_highest = topics == highest.repeat(counts, axis=0)
    return highest, np.maximum.reduceat(np.where(is_highest, steps, 0), first_windows)
