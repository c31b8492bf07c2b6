"""The convolution as tables, so that a token that occurs many times is multiplied once."""

import math
from collections.abc import Callable
from threading import Lock

import numpy as np

from nightscore.models.architecture import Floats
from nightscore.models.lstm.cpu.sessions import create_session
from nightscore.models.lstm.layout import WIDTH, Indices

# The size of one network's cache of tables. It holds 47,000 tokens for 128 filters.
_TABLE_BYTES = 72_000_000
_FOLD_TOKEN_COUNT = 4096
_CACHE_LINE_BYTES = 64


class ConvolutionTables:
    """A thread-safe cache of each token's embedding times each tap of the convolution's kernel.

    With it, a convolution is `WIDTH` lookups and their sum. When it is full, it starts empty again.
    """

    def __init__(
        self, kernel: Floats, take_embeddings: Callable[[Indices], Floats], thread_count: int
    ) -> None:
        self._take_embeddings, self._filter_count = take_embeddings, kernel.shape[-1]
        # No batch can run until its tokens are cached, so this session uses every core.
        self._session = create_session(
            "(float[U, E] x) => (float[U, F] y) { y = MatMul(x, kernel) }",
            {"kernel": np.hstack(list(kernel))},
            thread_count,
        )
        self._lock = Lock()
        self._tables = np.empty((0, WIDTH, self._filter_count), np.float32)
        # Each token id's row in the tables, or -1.
        self._rows, self._row_count = np.zeros(0, np.int64), 0

    def look_up(self, ids: Indices) -> tuple[Floats, Indices]:
        """Return tables of shape (row, tap, filter), and the row of each distinct, sorted id."""
        with self._lock:
            self._rows = np.append(self._rows, np.full(max(ids[-1] + 1 - len(self._rows), 0), -1))
            missing = ids[self._rows[ids] < 0]
            if self._row_count + len(missing) > len(self._tables):
                self._allocate_tables(len(ids))
                missing = ids
            for start in range(0, len(missing), _FOLD_TOKEN_COUNT):
                self._append_tokens(missing[start : start + _FOLD_TOKEN_COUNT])
            return self._tables, self._rows[ids]

    def _allocate_tables(self, min_row_count: int) -> None:
        # A new array, since other threads may still read the old one. Unused rows take no memory.
        row_count = max(_TABLE_BYTES // (WIDTH * self._filter_count * 4), min_row_count)
        self._tables = allocate_aligned(row_count, WIDTH, self._filter_count)
        self._rows[:], self._row_count = -1, 0

    def _append_tokens(self, ids: Indices) -> None:
        start, end = self._row_count, self._row_count + len(ids)
        [products] = self._session.run(None, {"x": self._take_embeddings(ids)})
        self._tables[start:end] = products.reshape(len(ids), WIDTH, -1)
        self._row_count = end
        self._rows[ids] = np.arange(start, end)


def allocate_aligned(*shape: int) -> Floats:
    """Return an uninitialized float32 array that starts on a cache line, as NumPy's do not."""
    byte_count = 4 * math.prod(shape)
    buffer = np.empty(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(np.float32).reshape(shape)
