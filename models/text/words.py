"""Finds the whitespace-separated words of a batch, and numbers the distinct ones across batches.

This runs in NumPy on the UTF-8 bytes, because an Arrow dictionary does not outlast its batch.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Offsets = NDArray[np.int64]

# A key is a word's first 16 bytes as two integers. 0xFF, which UTF-8 never uses, pads it.
_KEY_BYTES = 16
_KEY_PADDING = (
    (np.arange(_KEY_BYTES) >= np.arange(_KEY_BYTES + 1)[:, None]).astype(np.uint8) * 0xFF
).view(np.uint64)
# No word is empty, so none has this key.
_EMPTY_KEY = _KEY_PADDING[0]
_SLOT_BITS = 20
# Odd constants, for multiplicative hashing.
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


@dataclass(frozen=True)
class Words:
    """The words of a batch of texts.

    Attributes:
        data: The texts' bytes, and `_KEY_BYTES` spaces.
        starts: The offset in `data` of each word.
        lengths: Each word's length in bytes.
        offsets: Text `i` has the words `offsets[i]:offsets[i + 1]`.
    """

    data: NDArray[np.uint8]
    starts: Offsets
    lengths: Offsets
    offsets: Offsets

    def take(self, indices: Offsets) -> pa.Array:
        """Return the words at `indices` as a string array."""
        boundaries = np.append(self.starts, len(self.data)).astype(np.int32)
        return pc.ascii_rtrim_whitespace(view_as_strings(self.data, boundaries).take(indices))


class WordIndex:
    """Numbers words in the order in which they are added. It is not thread-safe.

    Equal numbers mean equal words. A word may get a second number in a later batch: if it has
    `_KEY_BYTES` bytes or more, or if another word has taken its slot in the hash table.
    """

    def __init__(self) -> None:
        self._slot_numbers = np.zeros(1 << _SLOT_BITS, np.int32)
        # Row `n` is the key of word `n`. Number 0 is the empty word, which unused slots hold.
        self._keys = _EMPTY_KEY[None]

    def add_words(self, words: Words) -> tuple[Offsets, pa.Array]:
        """Return each word's number, and the words that have a new one, in its order."""
        windows = np.ndarray(len(words.data) - _KEY_BYTES + 1, "V16", words.data, strides=(1,))
        keys = windows[words.starts].view(np.uint64).reshape(-1, 2)
        keys |= _KEY_PADDING.take(words.lengths, axis=0, mode="clip")
        slots = keys[:, 0] * _MULTIPLIERS[0]
        slots += keys[:, 1] * _MULTIPLIERS[1]
        slots >>= 64 - _SLOT_BITS
        numbers = self._slot_numbers.take(slots.view(np.int64)).astype(np.int64)
        # Viewed as one integer, a row's two booleans are nonzero if either is true.
        differs = (self._keys.take(numbers, axis=0) != keys).view(np.uint16)
        missing = np.flatnonzero(differs != 0)
        distinct = words.take(missing).dictionary_encode()
        indices = distinct.indices.to_numpy()
        numbers[missing] = len(self._keys) + indices
        # A long word's key is only its prefix, so it is not stored.
        is_short = words.lengths[missing] < _KEY_BYTES
        stored, new_keys = missing[is_short], np.tile(_EMPTY_KEY, (len(distinct.dictionary), 1))
        new_keys[indices[is_short]] = keys[stored]
        self._keys = np.concatenate([self._keys, new_keys])
        self._slot_numbers[slots[stored]] = numbers[stored]
        return numbers, distinct.dictionary


def split_words(texts: pa.Array) -> Words:
    """Split a string array that has no nulls at ASCII whitespace."""
    data, offsets = copy_bytes(texts, b" " * _KEY_BYTES)
    is_word = _is_word_byte(data)
    starts = np.flatnonzero(_mark_word_starts(is_word, offsets))
    is_last = np.append(is_word[:-1] > is_word[1:], False)
    is_last[offsets - 1] = is_word[offsets - 1]
    lengths = np.flatnonzero(is_last)
    lengths -= starts
    lengths += 1
    return Words(data, starts, lengths, np.searchsorted(starts, offsets))


def count_words(texts: pa.Array) -> Offsets:
    """Return the number of each text's words in `split_words`."""
    data, offsets = copy_bytes(texts, b" ")
    starts = np.flatnonzero(_mark_word_starts(_is_word_byte(data), offsets))
    return np.diff(np.searchsorted(starts, offsets))


def copy_bytes(texts: pa.Array, padding: bytes) -> tuple[NDArray[np.uint8], Offsets]:
    """Return the bytes of a string array and then `padding`, and each text's offset and the end."""
    _, offset_buffer, data_buffer = texts.cast(pa.string()).buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset :][: len(texts) + 1]
    content = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    data = np.concatenate([content, np.frombuffer(padding, np.uint8)])
    return data, (offsets - offsets[0]).astype(np.int64)


def view_as_strings(data: NDArray[np.uint8], boundaries: NDArray[np.int32]) -> pa.Array:
    """Return the strings between consecutive `boundaries` of `data`, without copying."""
    buffers = pa.py_buffer(boundaries), pa.py_buffer(data)
    return pa.StringArray.from_buffers(len(boundaries) - 1, *buffers)


def _is_word_byte(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    # The subtraction wraps around, so it excludes the bytes from tab to carriage return.
    return np.asarray((data != ord(" ")) & (data - ord("\t") > ord("\r") - ord("\t")))


def _mark_word_starts(is_word: NDArray[np.bool_], offsets: Offsets) -> NDArray[np.bool_]:
    is_start = np.append(False, is_word[1:] > is_word[:-1])
    is_start[offsets] = is_word[offsets]
    return is_start
