"""Tunes, trains and measures one architecture of a comparison."""

import sys
import time
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import JsonValue

from nightscore.models.backend.device import select_device
from nightscore.models.catalogue import find_architecture
from nightscore.models.loading import load_starter
from nightscore.models.metrics import compute_metrics, compute_wilson_interval
from nightscore.models.model import Model
from nightscore.models.training import parse_hyperparameters, train_model
from nightscore.results.training import ArchitectureScore
from nightscore.tasks.model_input import get_model_text
from nightscore.tasks.training.comparison.splits import ComparisonSplit
from nightscore.tasks.training.datasets import get_label_indices

_INFORMATIVE_WORD_COUNT = 15
_THROUGHPUT_SAMPLE_ROWS = 2000
_MIN_THROUGHPUT_SECONDS = 0.2


@dataclass(frozen=True)
class Trial:
    """An architecture to train, with the hyperparameters that override its defaults."""

    architecture: str
    hyperparameters: dict[str, JsonValue] = field(default_factory=dict)
    from_starter: bool = False


def run_trial(
    trial: Trial,
    split: ComparisonSplit,
    device: Literal["auto", "cpu", "gpu"],
    tuning_seconds: float | None,
) -> ArchitectureScore:
    """Train `trial` on `split` and measure it, after tuning unless `tuning_seconds` is None."""
    architecture = find_architecture(trial.architecture)
    # A bag-of-words model needs no device, so it avoids the import of TensorFlow.
    if "keras" in sys.modules:
        select_device(device)
    # Never the live model, which was trained on the test rows.
    parent = load_starter() if trial.from_starter else None

    def fit_model(fold: ComparisonSplit, overrides: dict[str, JsonValue]) -> Model:
        return train_model(
            fold.sample.to_training_data(),
            architecture=trial.architecture,
            parent=parent,
            settings=trial.hyperparameters | overrides,
        ).model

    def measure_accuracy(fold: ComparisonSplit, overrides: dict[str, JsonValue]) -> float:
        predictions = fit_model(fold, overrides).predict(get_model_text(fold.test))
        return float(np.mean(predictions.class_index == get_label_indices(fold.test)))

    tuned_values: dict[str, JsonValue] = {}
    tuning = None
    if tuning_seconds is not None:
        from nightscore.tasks.training.comparison.tuning import tune_hyperparameters

        initial_values = parse_hyperparameters(architecture, trial.hyperparameters).model_dump()
        tuned_values, tuning = tune_hyperparameters(
            measure_accuracy, split.create_folds(), initial_values, tuning_seconds
        )

    start_time = time.perf_counter()
    model = fit_model(split, tuned_values)
    train_seconds = time.perf_counter() - start_time
    texts = get_model_text(split.test)
    labels, predictions = get_label_indices(split.test), model.predict(texts)
    metrics = compute_metrics(labels, predictions)
    correct_count = int(np.sum(predictions.class_index == labels))
    low, high = compute_wilson_interval(correct_count, metrics.rows)
    get_words = getattr(model.classifier, "get_informative_words", None)
    return ArchitectureScore(
        architecture=trial.architecture,
        accuracy=correct_count / metrics.rows,
        accuracy_interval=(float(low), float(high)),
        recall=metrics.sensitivity,
        precision=metrics.precision,
        balanced_accuracy=metrics.balanced_accuracy,
        auc=metrics.auc,
        rows=metrics.rows,
        train_seconds=train_seconds,
        reviews_per_second=_measure_throughput(model, texts[:_THROUGHPUT_SAMPLE_ROWS]),
        size_bytes=len(model.to_bytes()),
        # Taken from the model, where numbers are parsed and paths are absolute.
        settings={name: model.settings[name] for name in trial.hyperparameters | tuned_values},
        tuning=tuning,
        informative_words=get_words(_INFORMATIVE_WORD_COUNT) if get_words else None,
    )


def _measure_throughput(model: Model, texts: pa.Array) -> float:
    """Return the texts scored per second. `model` must have run once, so that it is compiled."""
    scored_count, start_time = 0, time.perf_counter()
    while (elapsed_seconds := time.perf_counter() - start_time) < _MIN_THROUGHPUT_SECONDS:
        scored_count += len(model.predict(texts))
    return scored_count / elapsed_seconds
