"""Learning rate schedules."""

from typing import TYPE_CHECKING, Any, Literal

from nightscore.models.backend.device import import_keras

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()

type Schedule = Literal["constant", "cyclical", "cosine"]
_MIN_RATE_SCALE, _MAX_RATE_SCALE = 0.1, 3.0
_EPOCHS_PER_CYCLE = 2
_WARMUP_FRACTION = 0.1


class CyclicalSchedule(keras.optimizers.schedules.LearningRateSchedule):  # type: ignore[misc]
    """The triangular policy of Smith, "Cyclical Learning Rates for Training Neural Networks"."""

    def __init__(self, min_rate: float, max_rate: float, cycle_steps: int) -> None:
        self._min_rate, self._max_rate, self._cycle_steps = min_rate, max_rate, cycle_steps

    def __call__(self, step: Any) -> Any:
        phase = keras.ops.cast(step % self._cycle_steps, "float32") / self._cycle_steps
        return self._max_rate - (self._max_rate - self._min_rate) * keras.ops.abs(2 * phase - 1)


def build_learning_rate(
    schedule: Schedule, base_rate: float, epochs: int, steps_per_epoch: int
) -> Any:
    """Return the constant or schedule to pass as a Keras optimiser's `learning_rate`."""
    if schedule == "cyclical":
        cycle_steps = min(epochs, _EPOCHS_PER_CYCLE) * steps_per_epoch
        return CyclicalSchedule(
            _MIN_RATE_SCALE * base_rate, _MAX_RATE_SCALE * base_rate, cycle_steps
        )
    if schedule == "cosine":
        steps = epochs * steps_per_epoch
        warmup_steps = int(_WARMUP_FRACTION * steps)
        return keras.optimizers.schedules.CosineDecay(
            0.0, steps - warmup_steps, warmup_target=base_rate, warmup_steps=warmup_steps
        )
    return base_rate
