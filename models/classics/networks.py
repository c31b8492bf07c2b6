"""The standard baseline networks, which docs/comparing.md describes.

Stored models are rebuilt from these definitions. A default may change, but different layers need a
new architecture name.
"""

from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeFloat, PositiveInt

from nightscore.models.backend.device import import_keras
from nightscore.models.classics.keras_classifier import Dropout, Length
from nightscore.models.classics.word_network import (
    Depth,
    VocabularySize,
    Width,
    Word2VecNetwork,
    WordNetwork,
)

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()
layers = keras.layers


class LstmSmall(WordNetwork):
    """A small unidirectional LSTM."""

    vocabulary_size: VocabularySize = 10_000
    tokens: Length = 500
    embedding: Width = 32
    units: Width = 32
    dropout: Dropout = 0.4
    epochs: PositiveInt = 5
    batch_size: PositiveInt = 500

    def layers(self) -> list[Any]:
        return self._build_recurrent_stack(layers.LSTM)

    def _build_recurrent_stack(self, layer_class: Any) -> list[Any]:
        dropout_options = {"dropout": self.dropout, "recurrent_dropout": self.dropout}
        return [
            layer_class(self.units, return_sequences=return_sequences, **dropout_options)
            for return_sequences in _get_return_sequences(self.depth)
        ]


class Gru(LstmSmall):
    """`LstmSmall` with GRU cells."""

    def layers(self) -> list[Any]:
        return self._build_recurrent_stack(layers.GRU)


class BilstmStacked(WordNetwork):
    """A stack of bidirectional LSTMs."""

    depth: Depth = 2
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 32

    def layers(self) -> list[Any]:
        return [
            _build_bilstm(self, return_sequences)
            for return_sequences in _get_return_sequences(self.depth)
        ]


class Word2VecBilstm(Word2VecNetwork):
    """A bidirectional LSTM with max pooling, on pretrained word vectors."""

    units: Width = 32
    dropout: Dropout = 0.2

    def layers(self) -> list[Any]:
        return [
            *(_build_bilstm(self, return_sequences=True) for _ in range(self.depth)),
            layers.GlobalMaxPooling1D(),
            layers.Dense(self.units, "relu"),
        ]


class Cnn(WordNetwork):
    """A one-dimensional convolution with max pooling."""

    embedding: Width = 100
    dropout: Dropout = 0.3
    l2: NonNegativeFloat = 1e-4

    def layers(self) -> list[Any]:
        options = {"activation": "relu", "kernel_regularizer": keras.regularizers.L2(self.l2)}
        return [
            *(layers.Conv1D(self.units, 3, padding="same", **options) for _ in range(self.depth)),
            layers.GlobalMaxPooling1D(),
            layers.Dropout(self.dropout),
            layers.Dense(self.units, **options),
        ]


class Word2VecCnn(Cnn, Word2VecNetwork):
    """`Cnn` on pretrained word vectors."""


class AveragePool(WordNetwork):
    """Dense layers on the mean of the word embeddings."""

    vocabulary_size: VocabularySize = 8000
    tokens: Length = 100
    epochs: PositiveInt = 10
    patience: PositiveInt | None = 2

    def layers(self) -> list[Any]:
        return [
            layers.GlobalAveragePooling1D(),
            *(layers.Dense(self.units, "relu") for _ in range(self.depth)),
            layers.Dropout(self.dropout),
        ]


def _build_bilstm(settings: WordNetwork, return_sequences: bool) -> Any:
    lstm = layers.LSTM(settings.units, dropout=settings.dropout, return_sequences=return_sequences)
    return layers.Bidirectional(lstm)


def _get_return_sequences(depth: int) -> list[bool]:
    """Return `return_sequences` for each layer of a recurrent stack: true for all but the last."""
    return [True] * (depth - 1) + [False]


LSTM_SMALL = LstmSmall.architecture()
GRU = Gru.architecture()
BILSTM_STACKED = BilstmStacked.architecture()
WORD2VEC_BILSTM = Word2VecBilstm.architecture()
WORD2VEC_CNN = Word2VecCnn.architecture()
CNN = Cnn.architecture()
AVERAGE_POOL = AveragePool.architecture()
