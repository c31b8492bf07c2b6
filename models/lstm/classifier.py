"""The default architecture's classifier of sentiment only: one network, trained from scratch."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from nightscore.models.architecture import ClassifierOutput, Floats, Parameters
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.inference import NetworkRunner
from nightscore.models.lstm.layout import (
    SENTIMENT_COLUMN,
    NetworkSize,
    NetworkWeights,
    get_checked_array,
)
from nightscore.models.text.tokenizer import Tokens, Vocabulary


@dataclass(frozen=True)
class LstmClassifier:
    """A vocabulary, embeddings, and the weights of one network with no step head."""

    vocabulary: Vocabulary
    size: NetworkSize
    embeddings: Floats
    weights: list[Floats]
    # Training balances the classes, so their log-odds are added to the network's output.
    prior: float

    def predict_logits(self, texts: pa.Array) -> ClassifierOutput:
        """Classify cleaned, non-empty texts."""
        tokens = self.vocabulary.encode(texts)
        return ClassifierOutput.from_log_odds(
            self.compute_log_odds([tokens]), self.vocabulary.compute_unknown_fraction(tokens)
        )

    def compute_log_odds(self, chunks: Iterable[Tokens]) -> Floats:
        """Return the log-odds of each text in `chunks`."""
        output = self._runner.compute_outputs(Tokens.join(list(chunks)))
        return output.review[:, SENTIMENT_COLUMN] + self.prior

    def get_parameters(self) -> Parameters:
        """Return the state that `restore` reads."""
        values = {"pieces": self.vocabulary.pieces, "size": asdict(self.size), "prior": self.prior}
        arrays = dict(zip(_get_stored_shapes(self.size), self.weights, strict=True))
        # Half precision halves the archive, and changes a probability by about 0.0001.
        return Parameters(values, {"embeddings": self.embeddings.astype(np.float16), **arrays})

    @classmethod
    def restore(cls, parameters: Parameters) -> Self:
        """Rebuild a classifier. Raise ValueError if an array has the wrong shape."""
        values = parameters.values
        vocabulary, size = Vocabulary(values["pieces"]), NetworkSize(**values["size"])
        shapes = {"embeddings": (len(vocabulary), size.embedding), **_get_stored_shapes(size)}
        embeddings, *weights = (
            get_checked_array(parameters.arrays, name, shape).astype(np.float32)
            for name, shape in shapes.items()
        )
        return cls(vocabulary, size, embeddings, weights, float(values["prior"]))

    @cached_property
    def _runner(self) -> NetworkRunner:
        weights = NetworkWeights(self.size, self.weights)
        return NetworkRunner(weights, lambda ids: self.embeddings[ids])


def restore_lstm(parameters: Parameters) -> LstmClassifier | CascadeClassifier:
    """Rebuild either classifier of the default architecture, without importing TensorFlow."""
    is_cascade = "networks" in parameters.values
    return (CascadeClassifier if is_cascade else LstmClassifier).restore(parameters)


def _get_stored_shapes(size: NetworkSize) -> dict[str, tuple[int, ...]]:
    """Return the weights' shapes under the names that format 1 gave them."""
    return {
        name.removeprefix("lstm0.").removeprefix("review_"): shape
        for name, shape in size.weight_shapes.items()
    }
