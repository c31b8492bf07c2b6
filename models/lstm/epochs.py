"""The parts of a training loop that training from scratch and fine-tuning share."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.backend.device import run_with_oom_backoff
from nightscore.models.calibration import Calibration, compute_log_losses
from nightscore.models.text.tokenizer import Tokens, Vocabulary
from nightscore.progress import track_progress
from nightscore.results.registry import EpochMetrics

# Training reads the end of a longer review, which holds its conclusion. Scoring reads all of it.
_MAX_TOKENS_PER_TEXT = 1024
_BATCHES_PER_BUCKET = 50
_WARMUP_FRACTION = 0.03


class BestLossTracker:
    """Holds the per-row validation losses of the best epoch so far."""

    def __init__(self) -> None:
        self._best_losses: Floats | None = None

    def update_best_loss(self, losses: Floats) -> bool:
        """Store `losses` if they are the best. Return whether within a standard error of it."""
        if self._best_losses is None or losses.sum() <= self._best_losses.sum():
            self._best_losses = losses
            return True
        increases = losses - self._best_losses
        return bool(increases.mean() <= increases.std() / math.sqrt(len(increases)))


def iter_epoch_losses(
    train_on_batch: Callable[[int, int, NDArray[np.int64]], float],
    lengths: NDArray[np.int64],
    *,
    description: str,
    epochs: int,
    batch_size: int,
    min_step_count: int,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Train one epoch for each iteration, and yield its mean loss.

    Args:
        train_on_batch: Takes the step's index, the step count and row indices. Returns the loss.
        lengths: The length of each row.
        description: The name of the operation in progress updates.
        epochs: The number of epochs.
        batch_size: The maximum number of rows in a step.
        min_step_count: A small dataset is read several times in each epoch, to reach this count.
        rng: Shuffles the rows.
    """
    steps_per_pass = math.ceil(len(lengths) / batch_size)
    passes_per_epoch = math.ceil(min_step_count / (epochs * steps_per_pass))
    step_count, step = epochs * passes_per_epoch * steps_per_pass, 0
    with track_progress(description, step_count) as advance:
        for _ in range(epochs):
            losses = []
            for _ in range(passes_per_epoch):
                for indices in _create_shuffled_batches(lengths, batch_size, rng):
                    train_on_rows = partial(train_on_batch, step, step_count)
                    losses += run_with_oom_backoff(train_on_rows, indices)
                    step += 1
                    advance(1)
            yield float(np.mean(losses))


def _create_shuffled_batches(
    lengths: NDArray[np.int64], batch_size: int, rng: np.random.Generator
) -> list[NDArray[np.int64]]:
    """Return random batches of row indices, bucketed by text length to reduce padding."""
    order = rng.permutation(len(lengths))
    buckets = np.arange(len(order)) // (batch_size * _BATCHES_PER_BUCKET)
    order = order[np.lexsort((lengths[order], buckets))]
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def encode_truncated(vocabulary: Vocabulary, texts: pa.Array) -> Tokens:
    """Return the last `_MAX_TOKENS_PER_TEXT` tokens of each text."""
    tokens = vocabulary.encode(texts)
    lengths = np.minimum(tokens.lengths, _MAX_TOKENS_PER_TEXT)
    return tokens.take(tokens.offsets[1:] - lengths, lengths)


def compute_rate_scale(step: int, step_count: int) -> float:
    """Return the factor on the learning rates: a warm-up, then a linear decay to zero."""
    return min((step + 1) / (_WARMUP_FRACTION * step_count), 1 - step / step_count)


def measure_epoch(
    epoch: int, training_loss: float, log_odds: Floats, is_positive: NDArray[np.bool_]
) -> tuple[EpochMetrics, Floats]:
    """Return an epoch's metrics and each validation row's loss, from the validation log-odds."""
    # Training shrinks or inflates the logits, which the final calibration reverses.
    log_odds = Calibration.fit(log_odds, is_positive).apply(log_odds)
    losses = compute_log_losses(log_odds, is_positive)
    is_correct = (log_odds > 0) == is_positive
    metrics = EpochMetrics(
        epoch=epoch,
        loss=training_loss,
        validation_loss=float(losses.mean()) if len(losses) else None,
        validation_accuracy=float(is_correct.mean()) if len(losses) else None,
    )
    return metrics, losses
