"""Claims, scores and writes one batch of reviews in one transaction."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightscore.errors import NightscoreError
from nightscore.models.predictions import SCORED, UNSUPPORTED_LANGUAGE, Predictions
from nightscore.settings import ScoringMode
from nightscore.sql.transaction import Lock, Transaction
from nightscore.tasks.registry import fetch_model_content, get_live_model
from nightscore.tasks.scoring.model_client import ModelCrashError, ModelProcess
from nightscore.tasks.scoring.review_text import ReviewTexts, join_review_texts
from nightscore.tasks.user_topics import write_user_topics

BATCH_ROWS = 8000
_BATCH_BYTES = 8_000_000
_CLAIMED_SCHEMA = pa.schema(
    {"id": pa.int64(), "rescore": pa.bool_()}
    | dict.fromkeys(("title", "text", "product"), pa.string())
)
# If the model fails on these too, the cause is not a review.
_HEALTH_CHECK_TEXTS = ReviewTexts(
    pa.array(["Good.", "It works as it should, and I am glad that I bought it. " * 100]), None
)
# Each crash costs a process restart, so a failing batch is split into more than two parts.
_SPLIT_COUNT = 16

type PredictFunction = Callable[[ReviewTexts], Predictions]


def score_batch(
    transaction: Transaction,
    model: ModelProcess,
    run_id: int,
    scoring_mode: ScoringMode,
    rescore_since: date | None = None,
) -> int:
    """Score one batch of the queue. Return its row count, which is 0 if none can be claimed."""
    # While this lock is held, neither the live model nor a stored review can change.
    transaction.acquire_lock(Lock.SCORING, shared=True)
    transaction.execute("session.use_indexes")
    claimed = transaction.fetch_table(
        "scoring.claim_batch",
        _CLAIMED_SCHEMA,
        max_rows=BATCH_ROWS,
        max_bytes=_BATCH_BYTES,
        rescore_since=rescore_since,
    )
    if not len(claimed):
        return 0
    version, checksum = get_live_model(transaction)
    fetch_archive = partial(fetch_model_content, transaction, version)

    def predict(texts: ReviewTexts) -> Predictions:
        predictions = model.predict(checksum, fetch_archive, texts, scoring_mode)
        if not np.isfinite(predictions.probabilities[predictions.is_scored]).all():
            raise ModelCrashError("The model returned probabilities that are not finite.")
        return predictions

    status_counts: Counter[str] = Counter()
    for reviews, predictions in _predict_isolating_failures(predict, claimed):
        if predictions is None:
            review_id = reviews["id"][0].as_py()
            transaction.execute("scoring.mark_failed", review_id=review_id, model_version=version)
            status_counts["failed"] += 1
        else:
            _write_predictions(transaction, reviews, predictions, version, run_id)
            status_counts.update(predictions.status.tolist())
    counts = {status: status_counts[status] for status in (SCORED, UNSUPPORTED_LANGUAGE, "failed")}
    transaction.execute("scoring.record_batch", run_id=run_id, device=model.device, **counts)
    return len(claimed)


def _predict_isolating_failures(
    predict: PredictFunction, reviews: pa.Table, *, is_retry: bool = False
) -> Iterator[tuple[pa.Table, Predictions | None]]:
    """Yield slices of `reviews` with their predictions, or one review with None if it fails.

    A review counts as failed only after it fails twice, the last time in a batch of its own.
    """
    try:
        predictions = predict(join_review_texts(reviews))
    except ModelCrashError:
        _require_healthy_model(predict)
    else:
        yield reviews, predictions
        return
    if is_retry and len(reviews) == 1:
        yield reviews, None
        return
    slice_size = math.ceil(len(reviews) / _SPLIT_COUNT)
    for start in range(0, len(reviews), slice_size):
        yield from _predict_isolating_failures(
            predict, reviews.slice(start, slice_size), is_retry=True
        )


def _require_healthy_model(predict: PredictFunction) -> None:
    try:
        predict(_HEALTH_CHECK_TEXTS)
    except ModelCrashError as error:
        raise NightscoreError(
            f"The model fails on every review, so they all stay pending. {error} "
            "If the cause is the GPU, set NIGHTSCORE_DEVICE=cpu."
        ) from None


def _write_predictions(
    transaction: Transaction, reviews: pa.Table, predictions: Predictions, version: int, run_id: int
) -> None:
    if rescored_ids := reviews["id"].filter(reviews["rescore"]).to_pylist():
        transaction.execute("scoring.delete_results", review_ids=rescored_ids)
    results = (
        predictions.to_table()
        .append_column("review_id", reviews["id"])
        .append_column("model_version", pa.repeat(version, len(reviews)))
        .append_column("run_id", pa.repeat(run_id, len(reviews)))
        .append_column("words", pa.array(predictions.word_count))
        .append_column("unknown_share", pa.array(predictions.unknown_fraction))
    )
    scored, unscored = results.filter(predictions.is_scored), results.filter(~predictions.is_scored)
    scores = scored.drop_columns(["status", "topics"]).rename_columns({"stars": "predicted_stars"})
    transaction.copy_rows("scores", scores)
    transaction.copy_rows(
        "unscored", unscored.select(["review_id", "model_version", "status", "language"])
    )
    topics = scored["topics"].combine_chunks()
    review_ids = scored["review_id"].take(pc.list_parent_indices(topics))
    transaction.copy_rows(
        "review_topics",
        pa.Table.from_struct_array(topics.flatten()).append_column("review_id", review_ids),
    )
    write_user_topics(transaction, reviews)
