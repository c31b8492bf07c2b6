"""Reads labelled files and evaluates a model on them, without storing anything."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.errors import InputError
from nightscore.models.architecture import ClassIndices, Floats
from nightscore.models.class_counts import count_classes
from nightscore.models.metrics import (
    build_confusion_matrix,
    compute_accuracy,
    compute_macro_f1,
    compute_metrics,
)
from nightscore.models.model import Model
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.progress import track_progress
from nightscore.results.training import Evaluation, LanguageAccuracy, TopicCounts
from nightscore.sentiment import TOPIC_LABELS, TOPICS, Sentiment, Tone
from nightscore.sources.files.inputs import Input
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import open_reviews
from nightscore.tasks.model_input import clean_rows, get_effective_labels, get_model_text
from nightscore.tasks.training.datasets import get_label_indices, get_tone_indices

_HAS_ANY_LABEL = (
    pc.field("label").is_valid()
    | pc.field("tone_label").is_valid()
    | pc.field("rating_share").is_valid()
)


def read_labelled_rows(inputs: Sequence[Input], options: ReadOptions) -> Iterator[pa.Table]:
    """Yield batches of the rows that have text and a label, a tone label or a rating.

    A rating fills a missing `label`, unless it is in the middle of its scale.

    Raises:
        InputError: No row has both a text and one of those.
    """
    notes, row_count = [], 0
    for input_file in inputs:
        reader = open_reviews(input_file, options)
        for chunk in reader.iter_chunks():
            labels = get_effective_labels(chunk.rows)
            rows = chunk.rows.drop_columns("label").append_column("label", labels)
            rows = clean_rows(rows.filter(_HAS_ANY_LABEL))
            if len(rows := rows.filter(rows["has_text"])):
                row_count += len(rows)
                yield rows
        notes += reader.notes
    if not row_count:
        hint = " ".join(["Name the column with --label or --rating.", *notes])
        raise InputError(f"No row has both a text and a label. {hint}")


def evaluate_model(model: Model, batches: Iterable[pa.Table]) -> Evaluation:
    """Return the metrics of `model` on the batches from `read_labelled_rows`."""
    label_tables, parts = [], []
    with track_progress("Evaluating") as advance:
        for batch in batches:
            label_tables.append(batch.select(["label", "tone_label", "rating_share"]))
            parts.append(model.predict(get_model_text(batch)))
            advance(len(batch))
    rows, predictions = pa.concat_tables(label_tables), Predictions.concatenate(parts)
    labels = get_label_indices(rows)
    return Evaluation(
        **dict(compute_metrics(labels, predictions)),
        **_measure_tones(get_tone_indices(rows["tone_label"]), predictions),
        **_measure_stars(rows["rating_share"].to_numpy(), predictions),
        by_language=_measure_languages(labels, predictions),
        tones=count_classes(predictions.tone_index[predictions.tone_index >= 0], list(Tone)),
        topics=_count_topics(predictions),
    )


def _measure_tones(labels: ClassIndices, predictions: Predictions) -> dict[str, Any]:
    """Measure the tones. One that the labels never use counts as the predicted sentiment."""
    tone_names = list(Tone)
    polar_tones = np.array([tone_names.index(Tone(name)) for name in Sentiment])
    has_label = labels != NOT_SCORED
    if np.isin(labels[has_label], polar_tones).all():
        return {"tone_rows": 0, "tone_accuracy": None, "tone_macro_f1": None}
    is_unused = predictions.is_scored & ~np.isin(predictions.tone_index, labels[has_label])
    predicted = np.where(is_unused, polar_tones[predictions.class_index], predictions.tone_index)
    matrix = build_confusion_matrix(labels[has_label], predicted[has_label], len(Tone))
    return {
        "tone_rows": int(has_label.sum()),
        "tone_accuracy": float(compute_accuracy(matrix)),
        "tone_macro_f1": float(compute_macro_f1(matrix)),
    }


def _measure_stars(rating_shares: Floats, predictions: Predictions) -> dict[str, Any]:
    """Measure the predicted stars against the ratings, converted to whole stars from 1 to 5."""
    has_both = ~np.isnan(rating_shares) & (predictions.stars > 0)
    errors = abs(np.round(1 + 4 * rating_shares) - predictions.stars)[has_both]
    return {
        "star_rows": len(errors),
        "star_accuracy": float(np.mean(errors == 0)) if len(errors) else None,
        "star_mean_absolute_error": float(errors.mean()) if len(errors) else None,
    }


def _measure_languages(labels: ClassIndices, predictions: Predictions) -> list[LanguageAccuracy]:
    rows = pa.table(
        {
            "language": predictions.to_table()["language"],
            "is_correct": (predictions.class_index == labels).astype(np.float64),
        }
    )
    groups = rows.filter(labels != NOT_SCORED).group_by("language", use_threads=False)
    totals = groups.aggregate([("is_correct", "count"), ("is_correct", "mean")])
    totals = totals.rename_columns(["language", "rows", "accuracy"])
    return [LanguageAccuracy(**row) for row in totals.sort_by([("rows", "descending")]).to_pylist()]


def _count_topics(predictions: Predictions) -> list[TopicCounts]:
    counts = dict(zip(TOPIC_LABELS, predictions.topic_mask.sum(axis=0), strict=True))
    topics = [
        TopicCounts(topic=topic, **{name.value: counts[topic, name] for name in Sentiment})
        for topic in TOPICS
    ]
    mentioned = (topic for topic in topics if topic.positive + topic.negative)
    return sorted(mentioned, key=lambda topic: -topic.positive - topic.negative)
