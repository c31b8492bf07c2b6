"""Trains a single network: supervised on the labelled reviews, then self-trained on all."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import (
    Architecture,
    FitResult,
    Floats,
    TrainingData,
)
from nightscore.models.calibration import expit, fit_blend
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.classifier import LstmClassifier, restore_lstm
from nightscore.models.lstm.embeddings import learn_embeddings
from nightscore.models.lstm.epochs import (
    BestLossTracker,
    compute_rate_scale,
    encode_truncated,
    iter_epoch_losses,
    measure_epoch,
)
from nightscore.models.lstm.fine_tuning.trainer import fine_tune_cascade
from nightscore.models.lstm.layout import NetworkSize
from nightscore.models.lstm.network import get_network
from nightscore.models.lstm.ngram_teacher import NgramTeacher
from nightscore.models.lstm.settings import LstmSettings
from nightscore.models.lstm.train_step import StepOptions, TrainStep
from nightscore.models.text.tokenizer import Tokens, Vocabulary
from nightscore.progress import track_progress
from nightscore.results.registry import EpochMetrics

# These bound the memory of the vocabulary, co-occurrence and n-gram counts.
_MAX_COUNTED_TEXTS = 100_000
_MAX_COUNTED_TOKENS = 20_000_000
# A small dataset gets smaller batches and several passes per epoch, to reach these step counts.
_MIN_STEPS_PER_STAGE = 60
_TARGET_STEPS_PER_PASS = 200
_MIN_BATCH_SIZE = 16
# A fraction of the first stage's steps.
_ADVERSARIAL_RAMP_FRACTION = 0.3
_SELF_TRAINING_RATE_SCALE = 0.7
# Sharpened pseudo-labels move the reviews near the decision boundary away from it.
_SHARPENING_FACTOR = 1.5
_MIN_SELF_TRAINING_ROWS = 200


@dataclass(frozen=True)
class _TrainingSet:
    """Tokenized texts. `targets` and `sample_weights` have a sentiment and a rating column."""

    tokens: Tokens
    targets: Floats
    sample_weights: Floats


def fit_lstm(
    data: TrainingData,
    settings: LstmSettings,
    parent: LstmClassifier | CascadeClassifier | None,
    seed: int,
) -> FitResult:
    """Fine-tune `parent`, or train from scratch if it is None or `settings` has another size."""
    if parent and _is_resized(parent, settings):
        parent = None
    if isinstance(parent, CascadeClassifier):
        return fine_tune_cascade(data, settings, parent, seed)
    rng = np.random.default_rng(seed)
    texts = pa.concat_arrays([data.train.texts, data.unlabelled])
    sample = texts.take(rng.permutation(len(texts))[:_MAX_COUNTED_TEXTS])
    initial = parent or _initialize_classifier(sample, settings, rng)
    initial = replace(initial, prior=data.train.prior_log_odds)
    trainer = _Trainer(data, settings, initial, settings.fine_tuning_factor if parent else 1.0, rng)
    trainer.run_stages()
    return FitResult(trainer.best_classifier, trainer.learning_curve, parent is not None)


def compute_soft_labels(
    validation_log_odds: Floats, is_positive: NDArray[np.bool_], unlabelled_log_odds: Floats
) -> Floats:
    """Return each unlabelled review's probability of positive, from a blend of teacher models.

    Args:
        validation_log_odds: A column per teacher. The blend's weights are fitted to these.
        is_positive: The validation labels.
        unlabelled_log_odds: The same teachers' outputs on the unlabelled reviews.
    """
    weights, intercept = fit_blend(validation_log_odds, is_positive)
    return expit(_SHARPENING_FACTOR * (unlabelled_log_odds @ weights + intercept))


def _is_resized(parent: LstmClassifier | CascadeClassifier, settings: LstmSettings) -> bool:
    size = (
        next(iter(parent.networks.values())).size
        if isinstance(parent, CascadeClassifier)
        else parent.size
    )
    return any(
        getattr(settings, name) != getattr(size, name)
        for name in settings.model_fields_set & vars(size).keys()
    )


def _initialize_classifier(
    texts: pa.Array, settings: LstmSettings, rng: np.random.Generator
) -> LstmClassifier:
    """Return a classifier with a vocabulary and embeddings from `texts`, and random weights."""
    size = NetworkSize(settings.embedding, settings.filters, settings.units, settings.stride)
    with track_progress("Learning embeddings"):
        vocabulary = Vocabulary.learn(texts, settings.vocabulary_size)
        tokens = encode_truncated(vocabulary, texts)
        tokens = tokens.select(_sample_within_token_limit(tokens, rng))
        embeddings = learn_embeddings(
            tokens, len(vocabulary), size.embedding, settings.topic_share, rng
        )
    weights = get_network(size).create_initial_weights(int(rng.integers(2**31)))
    return LstmClassifier(vocabulary, size, embeddings, weights, prior=0.0)


def _sample_within_token_limit(tokens: Tokens, rng: np.random.Generator) -> NDArray[np.int64]:
    """Return the indices of random texts that total at most `_MAX_COUNTED_TOKENS` tokens."""
    indices = rng.permutation(len(tokens))
    return indices[tokens.lengths[indices].cumsum() <= _MAX_COUNTED_TOKENS]


class _Trainer:
    """One training run. `best_classifier` is the latest whose validation loss did not regress."""

    def __init__(
        self,
        data: TrainingData,
        settings: LstmSettings,
        initial: LstmClassifier,
        learning_rate_scale: float,
        rng: np.random.Generator,
    ) -> None:
        self.best_classifier = initial
        self.learning_curve: list[EpochMetrics] = []
        self._data, self._settings, self._rng = data, settings, rng
        self._learning_rate_scale = learning_rate_scale
        self._train_step = TrainStep(initial, rng)
        self._validation_tokens = initial.vocabulary.encode(data.validation.texts)
        self._unlabelled_tokens = encode_truncated(initial.vocabulary, data.unlabelled)
        self._loss_tracker = BestLossTracker()

        train, positive_fraction = data.train, data.train.is_positive.mean()
        self._class_weights = np.array([0.5 / (1 - positive_fraction), 0.5 / positive_fraction])
        weights = self._class_weights[train.labels]
        targets = train.is_positive if train.soft_labels is None else train.soft_labels
        self._labelled_set = _TrainingSet(
            encode_truncated(initial.vocabulary, train.texts),
            np.column_stack([targets, np.nan_to_num(train.rating)]),
            np.column_stack([weights, weights * settings.rating_weight * ~np.isnan(train.rating)]),
        )

    def run_stages(self) -> None:
        """Run the supervised stage and, given enough unlabelled reviews, self-training."""
        supervised_epochs, self_training_epochs = self._plan_epochs()
        scale = self._learning_rate_scale
        self._run_stage("Training", self._labelled_set, supervised_epochs, scale)
        if self_training_epochs:
            with track_progress("Computing pseudo-labels"):
                training_set = self._add_pseudo_labelled_rows()
            scale *= _SELF_TRAINING_RATE_SCALE
            self._run_stage("Self-training", training_set, self_training_epochs, scale)

    def _plan_epochs(self) -> tuple[int, int]:
        """Return the epoch counts of the supervised and the self-training stage."""
        settings = self._settings
        labelled, unlabelled = self._labelled_set.tokens, self._unlabelled_tokens
        can_self_train = min(len(labelled), len(unlabelled)) >= _MIN_SELF_TRAINING_ROWS
        self_training_epochs = settings.self_training_epochs if can_self_train else 0
        token_count = settings.epochs * len(labelled.ids)
        token_count += self_training_epochs * (len(labelled.ids) + len(unlabelled.ids))
        scale = min(settings.token_budget / max(token_count, 1), 1)
        return max(round(settings.epochs * scale), 1), round(self_training_epochs * scale)

    def _add_pseudo_labelled_rows(self) -> _TrainingSet:
        """Return the labelled set plus the rows that the network and an n-gram model label."""
        labelled = self._labelled_set
        indices = _sample_within_token_limit(labelled.tokens, self._rng)
        ngrams = NgramTeacher(
            labelled.tokens.select(indices), self._data.train.is_positive[indices]
        )
        validation_log_odds, unlabelled_log_odds = (
            np.column_stack(
                [ngrams.compute_log_odds(tokens), self.best_classifier.compute_log_odds([tokens])]
            )
            for tokens in (self._validation_tokens, self._unlabelled_tokens)
        )
        soft_labels = compute_soft_labels(
            validation_log_odds, self._data.validation.is_positive, unlabelled_log_odds
        )
        class_masses = np.column_stack([1 - soft_labels, soft_labels]) * self._class_weights
        weights, zeros = class_masses.sum(axis=1), np.zeros(len(soft_labels))
        return _TrainingSet(
            Tokens.join([labelled.tokens, self._unlabelled_tokens]),
            np.vstack([labelled.targets, np.column_stack([class_masses[:, 1] / weights, zeros])]),
            np.vstack([labelled.sample_weights, np.column_stack([weights, zeros])]),
        )

    def _run_stage(
        self, description: str, training_set: _TrainingSet, epochs: int, learning_rate_scale: float
    ) -> None:
        """Train for `epochs`, or until `patience` consecutive epochs are worse than the best."""
        settings, lengths = self._settings, training_set.tokens.lengths
        # With the full perturbation from the first step, a network converges to predicting 0.5.
        ramp_fraction = 0.0 if self.learning_curve else _ADVERSARIAL_RAMP_FRACTION

        def train_on_batch(step: int, step_count: int, indices: NDArray[np.int64]) -> float:
            scale = learning_rate_scale * compute_rate_scale(step, step_count)
            ramp = min((step + 1) / (ramp_fraction * step_count + 1), 1)
            options = StepOptions(
                learning_rate=scale * settings.learning_rate,
                embedding_learning_rate=scale * settings.word_learning_rate,
                perturbation_norm=settings.adversarial * ramp,
                dropout=settings.dropout,
                word_dropout=settings.word_dropout,
            )
            return self._train_step.train_on_batch(
                training_set.tokens.select(indices),
                training_set.targets[indices],
                training_set.sample_weights[indices] / len(indices),
                options,
            )

        max_batch_size = max(len(lengths) // _TARGET_STEPS_PER_PASS, _MIN_BATCH_SIZE)
        epoch_losses = iter_epoch_losses(
            train_on_batch,
            lengths,
            description=description,
            epochs=epochs,
            batch_size=min(settings.batch_size, max_batch_size),
            min_step_count=_MIN_STEPS_PER_STAGE,
            rng=self._rng,
        )
        stage_tracker, best_epoch = BestLossTracker(), 0
        for epoch, loss in enumerate(epoch_losses, 1):
            if stage_tracker.update_best_loss(self._validate_epoch(loss)):
                best_epoch = epoch
            elif epoch - best_epoch >= settings.patience:
                return

    def _validate_epoch(self, training_loss: float) -> Floats:
        """Record the epoch, keep its weights unless they are worse, and return each row's loss."""
        classifier = self._train_step.build_classifier()
        metrics, losses = measure_epoch(
            len(self.learning_curve) + 1,
            training_loss,
            classifier.compute_log_odds([self._validation_tokens]),
            self._data.validation.is_positive,
        )
        self.learning_curve.append(metrics)
        if self._loss_tracker.update_best_loss(losses):
            self.best_classifier = classifier
        return losses


LSTM = Architecture(LstmSettings, fit_lstm, restore_lstm)
