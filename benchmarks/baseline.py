"""The baseline that nightscore's speed is measured against: the tutorial BiLSTM."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nightscore.models.backend.device import import_keras


class TutorialLstm:
    """The Keras "Bidirectional LSTM on IMDB" example, run by `model.predict` at batch 256.

    It is used only for timing: the weights are untrained, which does not change its speed.
    """

    VOCABULARY_SIZE, SEQUENCE_LENGTH = 20_000, 200

    def __init__(self, texts: Sequence[str]) -> None:
        keras = import_keras()
        layers = keras.layers
        self._vectorizer = layers.TextVectorization(
            self.VOCABULARY_SIZE, output_sequence_length=self.SEQUENCE_LENGTH
        )
        self._vectorizer.adapt(list(texts))
        self._network = keras.Sequential(
            [
                keras.Input((None,), dtype="int32"),
                layers.Embedding(self.VOCABULARY_SIZE, 128),
                layers.Bidirectional(layers.LSTM(64, return_sequences=True)),
                layers.Bidirectional(layers.LSTM(64)),
                layers.Dense(1, activation="sigmoid"),
            ]
        )

    def encode(self, texts: Sequence[str]) -> NDArray[np.int32]:
        return np.asarray(self._vectorizer(list(texts)), np.int32)

    def forward(self, ids: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.ravel(self._network.predict(ids, batch_size=256, verbose=0))

    def predict(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.forward(self.encode(texts))
