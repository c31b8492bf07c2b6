"""Checks that a candidate keeps abilities of the live model that the user's labels do not test."""

from collections.abc import Iterator

import numpy as np

from nightscore.models.architecture import Floats
from nightscore.models.lstm.fine_tuning.replay import read_replay_set
from nightscore.models.metrics import (
    ConfusionMatrix,
    compute_balanced_accuracy,
    compute_f1_scores,
    compute_macro_f1,
)
from nightscore.models.model import Model
from nightscore.sentiment import Sentiment, Tone
from nightscore.sql.database import Database
from nightscore.tasks.model_input import get_model_text
from nightscore.tasks.training.datasets import fetch_sample
from nightscore.tasks.training.evidence import TOPIC_CLASS_NAMES
from nightscore.tasks.training.gate import describe_regression
from nightscore.tasks.training.significance import (
    PairedPredictions,
)

_LANGUAGE_SAMPLE_ROWS_PER_SOURCE = 2000
# A language is in use from this fraction of a source, which detection errors do not reach.
_MIN_LANGUAGE_FRACTION = 0.005


def describe_forgetting(live_model: Model, candidate: Model) -> str | None:
    """Describe the first significant loss on the shipped reviews that fine-tuning never reads."""
    regression = next(filter(None, _describe_regressions(live_model, candidate)), None)
    return regression and f"{regression}."


def describe_dropped_language(
    database: Database, live_model: Model, candidate: Model
) -> str | None:
    """Describe a language in use that only the live model scores.

    The holdout cannot reveal one if the reviews in that language have no labels.
    """
    if not (dropped := sorted(set(live_model.languages) - set(candidate.languages))):
        return None
    with database.transaction() as transaction:
        rows = fetch_sample(
            transaction, "training.sample_scorable", max_rows=_LANGUAGE_SAMPLE_ROWS_PER_SOURCE
        )
    texts, sources = get_model_text(rows), np.array(rows["source"].to_pylist(), np.str_)
    loses_score = (
        live_model.predict(texts, sentiment_only=True).is_scored
        & ~candidate.predict(texts, sentiment_only=True).is_scored
    )
    for source in np.unique(sources):
        if (fraction := loses_score[sources == source].mean()) >= _MIN_LANGUAGE_FRACTION:
            return (
                f"The candidate drops a language in use ({', '.join(dropped)}): {fraction:.1%} of "
                f"the reviews from source {source} would lose their score."
            )
    return None


def _describe_regressions(live_model: Model, candidate_model: Model) -> Iterator[str | None]:
    reviews = read_replay_set("check")
    live, candidate = live_model.predict(reviews.texts), candidate_model.predict(reviews.texts)
    tones = np.array(list(Tone))[reviews.tones]
    labels = (tones == Tone.POSITIVE).astype(np.int64)
    has_label = np.isin(tones, [Tone.POSITIVE, Tone.NEGATIVE])
    sentiment = PairedPredictions(list(Sentiment), labels, live.class_index, candidate.class_index)
    for language in np.unique(reviews.languages):
        yield describe_regression(
            f"the shipped reviews in language {language}",
            compute_balanced_accuracy,
            sentiment.filter_rows(has_label & (reviews.languages == language)),
        )
    yield describe_regression(
        "the shipped reviews' sentiment",
        compute_balanced_accuracy,
        sentiment.filter_rows(has_label),
    )
    tone = PairedPredictions(list(Tone), reviews.tones, live.tone_index, candidate.tone_index)
    yield describe_regression("the shipped reviews' tones", compute_macro_f1, tone)
    matrices = (reviews.topic_mask, live.topic_mask, candidate.topic_mask)
    topics = PairedPredictions(
        TOPIC_CLASS_NAMES, *(matrix.ravel().astype(np.int64) for matrix in matrices)
    )
    yield describe_regression("the shipped reviews' topics", _compute_topic_f1, topics)


def _compute_topic_f1(matrix: ConfusionMatrix) -> Floats:
    return compute_f1_scores(matrix)[..., TOPIC_CLASS_NAMES.index("present")]
