"""Finds the period with the worst sentiment, and the phrases that explain it."""

from datetime import timedelta

import numpy as np
import pandas as pd

from nightscore.results.browsing import DropExplanation, ReviewFilter
from nightscore.sql.database import Database
from nightscore.tasks.data_access.phrases import find_rising_phrases
from nightscore.tasks.data_access.trends import fetch_daily_counts

_MAX_SAMPLE_SIZE = 2000
_WINDOW_DAYS = (7, 14, 30, 90)
# A window needs about this many negative reviews for a phrase's increase to be significant.
_MIN_NEGATIVE_REVIEWS = 30


def find_worst_period(daily_counts: pd.DataFrame, period: ReviewFilter) -> ReviewFilter | None:
    """Return the window of `period` with the most significant excess of negative reviews.

    Returns None if `daily_counts` has no negative review.
    """
    days = pd.date_range(period.first_day, period.last_day)
    counts = daily_counts[["negative", "scored"]].reindex(days, fill_value=0)
    negative_count, scored_count = counts.sum()
    if not negative_count:
        return None
    max_window_days = max(period.day_count // 3, 1)
    lengths = [length for length in _WINDOW_DAYS if length <= max_window_days] or [max_window_days]
    min_window_days = _MIN_NEGATIVE_REVIEWS * period.day_count / negative_count
    window_days = next((length for length in lengths if length >= min_window_days), lengths[-1])
    sums = counts.rolling(window_days).sum()
    excess = sums["negative"] - sums["scored"] * negative_count / scored_count
    last_day = days[int(np.nanargmax(excess / np.sqrt(sums["scored"] + 1)))].date()
    return period.replace_period(last_day - timedelta(window_days - 1), last_day)


def explain_drop(database: Database, review_filter: ReviewFilter) -> DropExplanation:
    """Compare the negative reviews that match `review_filter` with the previous period's."""
    negative_count, texts_by_id = _sample_negative_reviews(database, review_filter)
    previous_count, previous_texts_by_id = _sample_negative_reviews(
        database, review_filter.get_previous_period()
    )
    previous_texts = list(previous_texts_by_id.values())
    return DropExplanation(
        negative_count=negative_count,
        previous_negative_count=previous_count,
        phrases=find_rising_phrases(texts_by_id, previous_texts) if previous_texts else [],
    )


def _sample_negative_reviews(
    database: Database, review_filter: ReviewFilter
) -> tuple[int, dict[int, str]]:
    """Return the number of negative reviews, and a sample of their texts by id, newest first."""
    count = int(fetch_daily_counts(database, review_filter)["negative"].sum())
    with database.transaction() as transaction:
        rows = transaction.execute(
            "browsing.sample_negative_reviews",
            **dict(review_filter),
            stride=count // _MAX_SAMPLE_SIZE + 1,
        )
        return count, {row.review_id: row.text for row in rows}
