"""Trains, runs and serialises a Keras model that maps a sequence of token ids to one logit.

Every sequence is padded to one length, so a score cannot depend on the rest of its batch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from nightscore.errors import NightscoreError
from nightscore.models.architecture import (
    ClassifierOutput,
    FitResult,
    Floats,
    Hyperparameters,
    Parameters,
    TrainingData,
)
from nightscore.models.backend.device import import_keras, run_with_oom_backoff
from nightscore.models.classics.schedules import Schedule, build_learning_rate
from nightscore.progress import track_progress
from nightscore.results.registry import EpochMetrics

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()

type Dropout = Annotated[float, Field(ge=0, lt=1)]
type Length = Annotated[int, Field(ge=8, le=8192)]
# Each text's padded token ids, and its out-of-vocabulary fraction if there is a word vocabulary.
type EncodedTexts = tuple[NDArray[np.int32], Floats | None]

_MIN_STEPS_PER_EPOCH = 40
_MIN_BATCH_SIZE = 8


class KerasSettings(Hyperparameters):
    """The hyperparameters that all Keras architectures share. `tokens` is the sequence length."""

    tokens: Length = 200
    dropout: Dropout = 0.0
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 1e-3
    schedule: Schedule = "constant"
    # If None, every epoch runs. The weights with the lowest validation loss are always restored.
    patience: PositiveInt | None = None


@dataclass(frozen=True)
class KerasClassifier:
    """A text encoder and a Keras model. `values` holds what is needed to rebuild both."""

    encode: Callable[[pa.Array], EncodedTexts]
    network: Any
    values: dict[str, Any]
    scoring_batch_size: int = 256

    def __post_init__(self) -> None:
        # XLA would recompile for each size of final batch, and disables cuDNN.
        self.network.jit_compile = False

    def predict_logits(self, texts: pa.Array) -> ClassifierOutput:
        """Classify cleaned, non-empty texts."""
        ids, unknown_fraction = self.encode(texts)
        batches = np.split(
            np.arange(len(ids)), range(self.scoring_batch_size, len(ids), self.scoring_batch_size)
        )
        logits = [
            output
            for batch in batches
            for output in run_with_oom_backoff(
                lambda indices: self.network.predict_on_batch(ids[indices]), batch
            )
        ]
        return ClassifierOutput.from_log_odds(np.concatenate(logits).ravel(), unknown_fraction)

    def get_parameters(self) -> Parameters:
        """Return `values`, and the weights in float16 keyed by their index."""
        weights = enumerate(self.network.get_weights())
        return Parameters(self.values, {str(n): weight.astype(np.float16) for n, weight in weights})

    def load_weights(self, arrays: dict[str, NDArray[Any]]) -> Self:
        """Set the weights from the arrays of `get_parameters`, and return this classifier."""
        self.network.set_weights([arrays[str(n)].astype(np.float32) for n in range(len(arrays))])
        return self

    def fit(self, data: TrainingData, settings: KerasSettings) -> FitResult:
        """Train the network in place."""
        # A batch size chosen for 25,000 reviews would give 1,000 reviews too few steps.
        max_batch_size = max(len(data.train) // _MIN_STEPS_PER_EPOCH, _MIN_BATCH_SIZE)
        batch_size = min(settings.batch_size, max_batch_size)
        steps_per_epoch = math.ceil(len(data.train) / batch_size)
        learning_rate = build_learning_rate(
            settings.schedule, settings.learning_rate, settings.epochs, steps_per_epoch
        )
        self.network.compile(
            keras.optimizers.Adam(learning_rate),
            keras.losses.BinaryCrossentropy(from_logits=True),
            metrics=[keras.metrics.BinaryAccuracy("accuracy", threshold=0.0)],
            jit_compile=False,
        )
        callbacks, validation = [], None
        if len(data.validation):
            validation = (self.encode(data.validation.texts)[0], data.validation.is_positive * 1.0)
            patience = settings.patience or settings.epochs
            callbacks = [
                keras.callbacks.EarlyStopping(patience=patience, restore_best_weights=True)
            ]
        with track_progress("Training", settings.epochs * steps_per_epoch) as advance:
            progress = keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda batch, logs: advance(1)
            )
            history = self.network.fit(
                self.encode(data.train.texts)[0],
                data.train.is_positive * 1.0,
                batch_size=batch_size,
                epochs=settings.epochs,
                validation_data=validation,
                validation_batch_size=self.scoring_batch_size,
                callbacks=[*callbacks, progress],
                verbose=0,
            ).history
        if not all(np.isfinite(array).all() for array in self.get_parameters().arrays.values()):
            raise NightscoreError(
                f"Training diverged with learning_rate={settings.learning_rate:g}. Lower it."
            )
        return FitResult(self, _build_learning_curve(history))


def _build_learning_curve(history: dict[str, list[float]]) -> list[EpochMetrics]:
    missing = [None] * len(history["loss"])
    return [
        EpochMetrics(
            epoch=epoch + 1,
            loss=loss,
            validation_loss=history.get("val_loss", missing)[epoch],
            validation_accuracy=history.get("val_accuracy", missing)[epoch],
        )
        for epoch, loss in enumerate(history["loss"])
    ]
