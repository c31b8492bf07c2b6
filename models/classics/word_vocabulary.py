"""The vocabulary of the baseline networks."""

import string
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.text.tokenizer import PADDING, Tokens, Vocabulary

_PUNCTUATION = {*string.punctuation, "..."}


class WordVocabulary:
    """Maps whole words to ids. It drops punctuation, and gives all rare words one id."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._vocabulary = Vocabulary(words)
        self._is_word = np.array([word not in _PUNCTUATION for word in words])

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def learn(cls, texts: pa.Array, size: int) -> Self:
        """Return the vocabulary of the `size` most frequent words in `texts`."""
        # The default model's vocabulary, without its subword pieces.
        pieces = Vocabulary.learn(texts, 2 * size + 1000).pieces
        return cls([piece for piece in pieces if not piece.startswith("##")][:size])

    def tokenize(self, texts: pa.Array) -> Tokens:
        """Return the word ids of each text."""
        return self._remove_punctuation(self._vocabulary.encode(texts))

    def encode_padded(self, texts: pa.Array, length: int) -> tuple[NDArray[np.int32], Floats]:
        """Return each text's last `length` ids, left-padded, and its out-of-vocabulary fraction."""
        all_tokens = self._vocabulary.encode(texts)
        tokens = self._remove_punctuation(all_tokens)
        lengths = np.minimum(tokens.lengths, length)
        ids = np.full((len(tokens), length), PADDING, np.int32)
        is_token = np.arange(length) >= length - lengths[:, None]
        ids[is_token] = tokens.take(tokens.offsets[1:] - lengths, lengths).ids
        return ids, self._vocabulary.compute_unknown_fraction(all_tokens)

    def _remove_punctuation(self, tokens: Tokens) -> Tokens:
        is_word = self._is_word[tokens.ids]
        return Tokens(tokens.ids[is_word], np.append(0, tokens.count_marked(is_word).cumsum()))
