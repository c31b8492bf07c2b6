"""Trains and calibrates a model of any architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue, ValidationError
from scipy.special import expit

from nightscore.errors import InputError
from nightscore.models.architecture import (
    Annotations,
    Architecture,
    Examples,
    Hyperparameters,
    TrainingData,
)
from nightscore.models.calibration import Calibration
from nightscore.models.catalogue import find_architecture
from nightscore.models.class_counts import MIN_ROWS_TO_FIT, count_classes, describe_label_shortage
from nightscore.models.loading import load_starter
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.classifier import LstmClassifier
from nightscore.models.model import Model
from nightscore.models.text.cleaning import clean_texts
from nightscore.models.text.languages import find_frequent_languages, get_unsupported_mask
from nightscore.results.registry import EpochMetrics

# Callers sample at most this many rows. Together with `token_budget`, this bounds memory and time.
MAX_LABELLED_ROWS = 300_000
MAX_UNLABELLED_ROWS = 60_000
# A warm start needs a mean out-of-vocabulary fraction of at most this, on a sample of the texts.
_MAX_UNKNOWN_FRACTION = 0.15
_COVERAGE_SAMPLE_TEXTS = 5000


@dataclass(frozen=True)
class TrainedModel:
    """A calibrated model, its metrics for each epoch, and the model that it started from."""

    model: Model
    learning_curve: list[EpochMetrics]
    parent: Model | None


def train_model(
    data: TrainingData,
    *,
    architecture: str = "default",
    parent: Model | None = None,
    settings: Mapping[str, JsonValue] | None = None,
    seed: int = 0,
) -> TrainedModel:
    """Train a model, and calibrate it on the validation set.

    Args:
        data: The reviews, uncleaned. `data.train` must have every class.
        architecture: A key of `catalogue.ARCHITECTURES`.
        parent: A model to fine-tune. If the default architecture cannot continue from it, because
            it has another architecture or lacks the words of `data`, the starter replaces it.
        settings: Hyperparameters that override the architecture's defaults.
        seed: The seed of every random number generator.
    """
    train, validation = _clean_examples(data.train), _clean_examples(data.validation)
    if message := describe_label_shortage(
        count_classes(train.labels), MIN_ROWS_TO_FIT, "the training set, without empty texts,"
    ):
        raise InputError(message)
    definition = find_architecture(architecture)
    hyperparameters = parse_hyperparameters(definition, settings or {})
    languages = find_frequent_languages(train.texts, np.random.default_rng(seed))
    unlabelled = clean_texts(data.unlabelled)
    unlabelled = unlabelled.filter(pc.not_equal(unlabelled, ""))
    # Pseudo-labels would be arbitrary in a language that has no labelled review.
    unlabelled = unlabelled.filter(~get_unsupported_mask(unlabelled, languages))

    annotations = _clean_annotations(data.annotations)

    if parent and architecture == "default" and not _can_continue(parent, train.texts):
        parent = load_starter()
    initial = parent.classifier if parent and parent.architecture == architecture else None
    fitted = definition.fit(
        TrainingData(train, validation, unlabelled, annotations), hyperparameters, initial, seed
    )
    if not fitted.warm_started:
        parent = None
    if parent:
        languages.update(parent.languages)
    # Storage may round the weights, so calibrate and return the classifier that a load will give.
    classifier = definition.restore(fitted.classifier.get_parameters())
    calibration = Calibration()
    if len(validation):
        log_odds = classifier.predict_logits(validation.texts).log_odds
        calibration = Calibration.fit(log_odds, validation.is_positive, train.prior_log_odds)
    if isinstance(classifier, CascadeClassifier):
        # Fine-tuning has placed the decision boundary. Moving it would affect every other language.
        calibration = replace(calibration, threshold=float(expit(calibration.intercept)))
    stored_settings = hyperparameters.model_dump(mode="json")
    model = Model(architecture, sorted(languages), stored_settings, classifier, calibration)
    return TrainedModel(model, fitted.learning_curve, parent)


def parse_hyperparameters(
    architecture: Architecture, values: Mapping[str, JsonValue]
) -> Hyperparameters:
    """Validate `values` as the hyperparameters of `architecture`, or raise InputError."""
    try:
        return architecture.settings.model_validate(dict(values))
    except ValidationError as error:
        details = "; ".join(
            f"{'.'.join(map(str, detail['loc']))}={detail['input']!r}: {detail['msg']}"
            for detail in error.errors()
        )
        names = ", ".join(architecture.settings.model_fields)
        raise InputError(
            f"Invalid training setting {details}. The settings are: {names}."
        ) from error


def _can_continue(parent: Model, texts: pa.Array) -> bool:
    """Return whether `parent` is a cascade, or a single LSTM whose vocabulary covers `texts`."""
    if not isinstance(parent.classifier, LstmClassifier):
        return parent.has_topics
    vocabulary = parent.classifier.vocabulary
    tokens = vocabulary.encode(texts[:_COVERAGE_SAMPLE_TEXTS])
    return bool(vocabulary.compute_unknown_fraction(tokens).mean() <= _MAX_UNKNOWN_FRACTION)


def _clean_annotations(annotations: Annotations) -> Annotations:
    """Clean the texts, and drop the rows that then have no text, or have no annotation."""
    has_annotation = (annotations.tones >= 0) | (annotations.topics >= 0).any(axis=1)
    annotations = annotations.filter_rows(has_annotation)
    texts = clean_texts(annotations.texts)
    return replace(annotations, texts=texts).filter_rows(pc.binary_length(texts).to_numpy() > 0)


def _clean_examples(examples: Examples) -> Examples:
    """Clean the texts, and drop the rows whose text is then empty."""
    texts = clean_texts(examples.texts)
    has_text = pc.binary_length(texts).to_numpy() > 0
    return Examples(
        texts.filter(has_text),
        examples.labels[has_text],
        np.asarray(examples.rating, float)[has_text].clip(0, 1),
        None if examples.soft_labels is None else examples.soft_labels[has_text],
    )
