"""Converts cleaned text to WordPiece token ids."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from threading import Lock
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from nightscore.models.text.cleaning import transform_where
from nightscore.models.text.words import WordIndex, Words, split_words

PADDING, UNKNOWN = 0, 1
_SPECIAL_TOKENS = ["[PAD]", "[UNK]"]
_CONTINUATION_PREFIX = "##"
# Scripts written without spaces are split into characters, as are punctuation and emoji. Stored
# models depend on this pattern and on _normalize_texts: changing either needs a new format.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"(?:[^\P{{L}}{_UNSPACED}]|[^\P{{M}}{_UNSPACED}]|\p{{N}})+|\.{{3}}|[^\s\p{{Z}}]"
_MAX_WORD_LENGTH = 40
_MAX_SUFFIX_COUNT = 400
# Joins the distinct words of a batch, so that the tokenizer is called on few, long strings.
_SEPARATOR = "\0"
_WORDS_PER_STRING = 512
# Small enough for the arrays of a batch's words to stay in the CPU's cache.
_BATCH_BYTES = 1_000_000
# The cache of tokenized words starts empty again above this many words and tokens.
_MAX_CACHE_SIZE = 1_000_000


def split_by_size(sizes: NDArray[np.integer[Any]], limit: int) -> Iterator[slice]:
    """Yield consecutive, non-empty slices of `sizes`, each with a total of about `limit`."""
    boundaries = np.flatnonzero(np.diff(sizes.cumsum() // limit, prepend=-1))
    return (slice(*bounds) for bounds in pairwise([*boundaries.tolist(), len(sizes)]))


@dataclass(frozen=True)
class Tokens:
    """The concatenated token ids of a batch: text `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def join(cls, parts: Sequence[Tokens]) -> Self:
        """Concatenate batches, in order."""
        starts = accumulate((len(part.ids) for part in parts), initial=0)
        offsets = [part.offsets[1:] + start for part, start in zip(parts, starts, strict=False)]
        return cls(np.concatenate([part.ids for part in parts]), np.concatenate([[0], *offsets]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """The token count of each text."""
        return np.diff(self.offsets)

    def count_marked(self, mask: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return the number of each text's tokens for which `mask` is true."""
        return np.diff(np.searchsorted(np.flatnonzero(mask), self.offsets))

    def take(self, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> Tokens:
        """Return a batch whose texts are the given spans of `ids`."""
        offsets = np.concatenate([[0], lengths.cumsum()])
        indices = np.repeat(starts - offsets[:-1], lengths)
        indices += np.arange(len(indices))
        return Tokens(self.ids.take(indices), offsets)

    def select(self, indices: NDArray[np.int64]) -> Tokens:
        """Return a batch of the texts at `indices`."""
        starts = self.offsets.take(indices)
        return self.take(starts, self.offsets[1:].take(indices) - starts)


class Vocabulary:
    """A list of words and word pieces, and the WordPiece tokenizer over it."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self.pieces = list(pieces)
        piece_ids = {piece: index for index, piece in enumerate([*self.pieces, _SEPARATOR])}
        tokenizer = Tokenizer(
            models.WordPiece(piece_ids, max_input_chars_per_word=_MAX_WORD_LENGTH)
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_TOKEN), "removed", invert=True)
        self._tokenizer = tokenizer.compile()
        self._is_continuation = np.array(
            [piece.startswith(_CONTINUATION_PREFIX) for piece in self.pieces]
        )
        self._is_word_start = np.array([piece[0].isalpha() for piece in self.pieces])
        self._cache_lock = Lock()
        self._clear_cache()

    def __len__(self) -> int:
        return len(self.pieces)

    @classmethod
    def learn(cls, texts: pa.Array, size: int) -> Self:
        """Build at most `size` pieces from the most frequent characters, suffixes and words."""
        counts = _count_words(texts)
        letters, suffixes = Counter[str](), Counter[str]()
        for word, count in counts.items():
            letters[word[0]] += count
            if len(word) > 1:
                letters.update(
                    dict.fromkeys((_CONTINUATION_PREFIX + letter for letter in word[1:]), count)
                )
                suffixes.update(
                    _CONTINUATION_PREFIX + word[-n:] for n in range(2, min(6, len(word) - 2))
                )
        # A word that occurs once would only memorize its review's label.
        pieces = [
            *(letter for letter, count in letters.most_common(size // 4) if count > 1),
            *(suffix for suffix, count in suffixes.most_common(_MAX_SUFFIX_COUNT) if count > 10),
            *(word for word, count in counts.most_common(size) if count > 1),
        ]
        return cls(list(dict.fromkeys(_SPECIAL_TOKENS + pieces))[:size])

    def encode(self, texts: pa.Array) -> Tokens:
        """Return the token ids of cleaned texts."""
        parts = [Tokens(np.zeros(0, np.int32), np.zeros(1, np.int64))]
        for rows in split_by_size(pc.binary_length(texts).to_numpy(), _BATCH_BYTES):
            words = split_words(texts[rows])
            tokens = self._look_up_words(words)
            parts.append(Tokens(tokens.ids, tokens.offsets[words.offsets]))
        return Tokens.join(parts)

    def _clear_cache(self) -> None:
        self._word_index = WordIndex()
        self._word_tokens = Tokens(np.zeros(0, np.int32), np.zeros(2, np.int64))

    def _look_up_words(self, words: Words) -> Tokens:
        """Return each word's tokens. No token spans whitespace, so a word is tokenized once."""
        with self._cache_lock:
            try:
                numbers, new_words = self._word_index.add_words(words)
                if len(new_words):
                    self._word_tokens = Tokens.join(
                        [self._word_tokens, self._encode_words(new_words)]
                    )
            except BaseException:
                # The index may have numbered words that have no tokens.
                self._clear_cache()
                raise
            word_tokens = self._word_tokens
            if len(word_tokens) + len(word_tokens.ids) > _MAX_CACHE_SIZE:
                self._clear_cache()
        return word_tokens.select(numbers)

    def _encode_words(self, words: pa.Array) -> Tokens:
        # Any other control character is also an unknown token.
        words = pc.replace_substring(_normalize_texts(words), _SEPARATOR, "\1")
        offsets = np.append(np.arange(0, len(words), _WORDS_PER_STRING), len(words))
        groups = pa.ListArray.from_arrays(offsets.astype(np.int32), words)
        strings = [group + _SEPARATOR for group in pc.binary_join(groups, _SEPARATOR).to_pylist()]
        encodings = self._tokenizer.encode_batch(strings)
        ids = np.concatenate([np.from_dlpack(e.ids_dlpack) for e in encodings], dtype=np.int32)
        is_separator = ids == len(self)
        ends = np.flatnonzero(is_separator) - np.arange(len(words))
        return Tokens(ids[~is_separator], np.append(0, ends))

    def compute_unknown_fraction(self, tokens: Tokens) -> NDArray[np.float64]:
        """Return the fraction of each text's words that are unknown or split into pieces."""
        is_word_start, unknown = self._is_word_start.take(tokens.ids), tokens.ids == UNKNOWN
        is_split = is_word_start & np.roll(self._is_continuation.take(tokens.ids), -1)
        return tokens.count_marked(is_split | unknown) / np.maximum(
            tokens.count_marked(is_word_start | unknown), 1
        )


def _normalize_texts(texts: pa.Array) -> pa.Array:
    """Merge spellings of one word: case, width, "don't" and "dont", an emoji's skin tones."""
    texts = transform_where(texts, pc.invert(pc.string_is_ascii(texts)), _normalize_unicode)
    return pc.replace_substring(pc.utf8_lower(texts), "'", "")


def _normalize_unicode(texts: pa.Array) -> pa.Array:
    ignored_pattern = r"[’´\x{200d}\x{fe0e}\x{fe0f}\x{1f3fb}-\x{1f3ff}]"
    return pc.utf8_normalize(pc.replace_substring_regex(texts, ignored_pattern, ""), "NFKC")


def _count_words(texts: pa.Array) -> Counter[str]:
    # Splitting at spaces first leaves far fewer, distinct, strings for the slow pattern.
    chunks, frequencies = pc.value_counts(
        pc.ascii_split_whitespace(_normalize_texts(texts)).flatten()
    ).flatten()
    spaced = pc.replace_substring_regex(chunks, _TOKEN, r" \0 ")
    words = pc.utf8_split_whitespace(spaced)
    table = pa.table(
        {"word": words.flatten(), "n": frequencies.take(pc.list_parent_indices(words))}
    )
    totals = table.group_by("word", use_threads=False).aggregate([("n", "sum")])
    pairs = zip(totals["word"].to_pylist(), totals["n_sum"].to_pylist(), strict=True)
    return Counter({word: count for word, count in pairs if 0 < len(word) <= _MAX_WORD_LENGTH})
