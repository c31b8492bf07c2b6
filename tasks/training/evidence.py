"""Collects the gate's evidence: predictions on held-out reviews, and on cross-validation folds."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pyarrow as pa

from nightscore.models.architecture import Annotations
from nightscore.models.model import Model
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.sentiment import Sentiment, Tone
from nightscore.tasks.model_input import get_model_text
from nightscore.tasks.training.datasets import (
    TrainingSample,
    get_annotations,
    get_label_indices,
    get_split_hashes,
    split_folds,
)
from nightscore.tasks.training.gate import Evidence
from nightscore.tasks.training.significance import (
    PairedPredictions,
)

TOPIC_CLASS_NAMES = ("absent", "present")


def collect_evidence(rows: pa.Table, live: Predictions, candidate: Predictions) -> Evidence:
    """Pair both models' predictions with the labels of rows from `fetch_evaluation_sample`."""
    labels, annotations = get_label_indices(rows), get_annotations(rows)
    has_label = labels != NOT_SCORED
    sentiment = PairedPredictions(list(Sentiment), labels, live.class_index, candidate.class_index)
    tone = PairedPredictions(list(Tone), annotations.tones, live.tone_index, candidate.tone_index)
    groups = {"source": rows["source"].to_pylist(), "language": live.language}
    return Evidence(
        {
            "sentiment": sentiment.filter_rows(has_label),
            "tone": tone.filter_rows(annotations.tones != NOT_SCORED),
            "topic": _pair_topics(annotations, live, candidate),
        },
        {name: np.array(values, np.str_)[has_label] for name, values in groups.items()},
    )


def cross_validate(
    sample: TrainingSample,
    rows: pa.Table,
    live_model: Model,
    train: Callable[[TrainingSample], Model],
) -> Evidence:
    """Predict each of `rows` with a model that was trained on `sample` without the row's fold."""
    parts = []
    for fold_rows in split_folds(rows):
        model = train(sample.drop_texts(get_split_hashes(fold_rows)))
        texts = get_model_text(fold_rows)
        parts.append(collect_evidence(fold_rows, live_model.predict(texts), model.predict(texts)))
    return reduce(Evidence.concatenate, parts)


def _pair_topics(
    annotations: Annotations, live: Predictions, candidate: Predictions
) -> PairedPredictions:
    is_corrected = annotations.topics >= 0
    matrices = (annotations.topics, live.topic_mask, candidate.topic_mask)
    return PairedPredictions(
        TOPIC_CLASS_NAMES, *(matrix[is_corrected].astype(np.int64) for matrix in matrices)
    )
