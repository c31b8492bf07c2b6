"""Fine-tunes every network of a cascade, so that each scoring mode follows the user's labels."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from nightscore.models.architecture import FitResult, TrainingData
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.epochs import (
    BestLossTracker,
    compute_rate_scale,
    encode_truncated,
    iter_epoch_losses,
    measure_epoch,
)
from nightscore.models.lstm.fine_tuning.learners import HeadLearner, NetworkLearner, NetworkOptions
from nightscore.models.lstm.fine_tuning.targets import FineTuningRows
from nightscore.models.lstm.settings import LstmSettings
from nightscore.progress import track_progress
from nightscore.results.registry import EpochMetrics

# Factors on the settings, whose defaults suit a network from scratch with embeddings of norm 1.
# The starter's have a norm of about 12. Most learning goes into them, and not into the network,
# which every language shares.
_NETWORK_RATE_SCALE, _EMBEDDING_RATE_SCALE, _PERTURBATION_SCALE = 0.4, 200.0, 12.0
_HEAD_RATE_SCALE = 2.0
_MAX_EPOCHS = 4
_MAX_BATCH_SIZE = 32
# A small dataset is read several times in each epoch, to reach these step counts.
_MIN_STEP_COUNTS = {NetworkLearner: 250, HeadLearner: 1000}
# These keep 10,000 long reviews within minutes on two cores. More reviews get more tokens.
_MIN_TOKEN_BUDGET, _TOKEN_BUDGET_PER_ROW = 4_000_000, 600
_MAX_HEAD_TOKENS, _MAX_VALIDATION_TOKENS = 700_000, 200_000


def fine_tune_cascade(
    data: TrainingData, settings: LstmSettings, parent: CascadeClassifier, seed: int
) -> FitResult:
    """Train the smallest network with the embeddings, and then the heads of each larger one.

    The networks share the embeddings, so a larger one also learns the user's words through them.
    Every output that has no label is distilled from the parent.
    """
    rng = np.random.default_rng(seed)
    rows = FineTuningRows.build(data, parent.vocabulary, rng)
    rows = rows.select(rng.permutation(len(rows)))
    validation = encode_truncated(parent.vocabulary, data.validation.texts)
    kept = np.flatnonzero(validation.lengths.cumsum() <= _MAX_VALIDATION_TOKENS)
    validation, is_positive = validation.select(kept), data.validation.is_positive[kept]

    budget = min(max(_MIN_TOKEN_BUDGET, _TOKEN_BUDGET_PER_ROW * len(rows)), settings.token_budget)
    epochs = max(min(settings.epochs, _MAX_EPOCHS, budget // max(len(rows.tokens.ids), 1)), 1)
    learning_rate = settings.fine_tuning_factor * settings.learning_rate
    embedding_rate = settings.fine_tuning_factor * settings.word_learning_rate
    smallest, *larger = parent.networks
    learner = NetworkLearner(
        parent,
        smallest,
        _limit_tokens(rows, budget),
        validation,
        NetworkOptions(
            _NETWORK_RATE_SCALE * learning_rate,
            _EMBEDDING_RATE_SCALE * embedding_rate,
            _PERTURBATION_SCALE * settings.adversarial,
        ),
    )
    train = partial(_train_network, settings=settings, is_positive=is_positive, rng=rng)
    classifier, learning_curve = train(learner, f"Training {smallest}", epochs)
    head_rows = _limit_tokens(rows, _MAX_HEAD_TOKENS)
    for name in larger:
        with track_progress(f"Encoding with {name}"):
            head_learner = HeadLearner(
                classifier, name, head_rows, validation, _HEAD_RATE_SCALE * learning_rate
            )
        classifier, _ = train(head_learner, f"Training {name}", min(settings.epochs, _MAX_EPOCHS))
    return FitResult(classifier, learning_curve, warm_started=True)


def _limit_tokens(rows: FineTuningRows, token_count: int) -> FineTuningRows:
    """Keep the first rows within `token_count`. Those with a topic correction come first."""
    order = np.argsort(~rows.has_topic_correction, kind="stable")
    row_count = np.searchsorted(rows.tokens.lengths[order].cumsum(), token_count) + 1
    return rows.select(np.sort(order[:row_count]))


def _train_network(
    learner: NetworkLearner | HeadLearner,
    description: str,
    epochs: int,
    *,
    settings: LstmSettings,
    is_positive: NDArray[np.bool_],
    rng: np.random.Generator,
) -> tuple[CascadeClassifier, list[EpochMetrics]]:
    """Return the last snapshot whose validation loss did not regress, and each epoch's metrics."""

    def train_on_batch(step: int, step_count: int, indices: NDArray[np.int64]) -> float:
        return learner.train_on_batch(compute_rate_scale(step, step_count), indices)

    epoch_losses = iter_epoch_losses(
        train_on_batch,
        learner.lengths,
        description=description,
        epochs=epochs,
        batch_size=min(settings.batch_size, _MAX_BATCH_SIZE),
        min_step_count=_MIN_STEP_COUNTS[type(learner)],
        rng=rng,
    )
    tracker, learning_curve, best_epoch = BestLossTracker(), [], 0
    for epoch, loss in enumerate(epoch_losses, 1):
        snapshot, log_odds = learner.take_snapshot()
        metrics, row_losses = measure_epoch(epoch, loss, log_odds, is_positive)
        learning_curve.append(metrics)
        if tracker.update_best_loss(row_losses):
            best_classifier, best_epoch = snapshot, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return best_classifier, learning_curve
