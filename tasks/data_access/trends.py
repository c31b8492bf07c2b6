"""Sentiment aggregated over time, by product and by topic."""

from datetime import timedelta

import numpy as np
import pandas as pd

from nightscore.models.metrics import compute_wilson_interval
from nightscore.results.browsing import (
    ProductRanking,
    ProductScore,
    ReviewFilter,
    SentimentTrend,
    TimeUnit,
    TopicTrend,
    TrendBucket,
)
from nightscore.sentiment import Sentiment
from nightscore.sql.database import Database

_MIN_BUCKET_COUNT, _MAX_BUCKET_COUNT = 4, 130
# With fewer reviews in a bucket, the trend is mostly noise.
_MIN_REVIEWS_PER_BUCKET = 15
# The pandas frequency and the approximate day count of each unit, shortest first.
_UNITS: dict[TimeUnit, tuple[str, int]] = {"day": ("D", 1), "week": ("W", 7), "month": ("M", 30)}
_RECENT_PERIOD = timedelta(days=7)


def fetch_daily_counts(database: Database, review_filter: ReviewFilter) -> pd.DataFrame:
    """Return the sums of the count columns of `daily_sentiment`, indexed by day."""
    counts = _fetch_frame(database, "browsing.select_daily_counts", review_filter).set_index("day")
    return counts.set_axis(pd.DatetimeIndex(counts.index)).astype("float64")


def compute_trend(
    daily_counts: pd.DataFrame, period: ReviewFilter, unit: TimeUnit | None = None
) -> SentimentTrend:
    """Sum `daily_counts` into buckets of `unit`, by default the shortest with enough reviews."""
    scored_count, rated_count = (int(daily_counts[name].sum()) for name in ("scored", "rated"))
    unit = unit or _choose_unit(period.day_count, scored_count)
    days = pd.DatetimeIndex(daily_counts.index)
    totals = _add_positive_fraction(daily_counts.groupby(days.to_period(_UNITS[unit][0])).sum())
    buckets = [
        TrendBucket.model_validate(
            {
                **counts,
                "start": max(bucket.start_time.date(), period.first_day),
                "end": min(bucket.end_time.date(), period.last_day) + timedelta(1),
            }
        )
        for bucket, counts in zip(totals.index, totals.to_dict("records"), strict=True)
    ]
    is_recent = days > days.max() - _RECENT_PERIOD
    return SentimentTrend(
        unit=unit,
        buckets=buckets,
        review_count=int(daily_counts["reviews"].sum()),
        scored_count=scored_count,
        rated_count=rated_count,
        mean_rating=daily_counts["rating_sum"].sum() / rated_count if rated_count else None,
        positive_fraction=_compute_positive_fraction(daily_counts),
        recent_fraction=_compute_positive_fraction(daily_counts[is_recent]),
        earlier_fraction=_compute_positive_fraction(daily_counts[~is_recent]),
    )


def rank_products(database: Database, review_filter: ReviewFilter) -> ProductRanking:
    """Rank the scored products by the bounds of their positive fraction."""
    counts = _fetch_frame(database, "browsing.select_product_counts", review_filter)
    if counts.empty:
        return ProductRanking(best=[], worst=[])
    products = _add_positive_fraction(counts)
    is_best = products["fraction"] >= _compute_positive_fraction(products)
    best, worst = (
        [ProductScore.model_validate(row) for row in ranked.to_dict("records")]
        for ranked in (
            products[is_best].sort_values("lower_bound", ascending=False, kind="stable"),
            products[~is_best].sort_values("upper_bound", kind="stable"),
        )
    )
    return ProductRanking(best=best, worst=worst)


def rank_topics(
    database: Database, review_filter: ReviewFilter, trend: SentimentTrend
) -> list[TopicTrend]:
    """Return the complaints and praise of each topic in the buckets of `trend`, largest first."""
    previous_period = review_filter.get_previous_period()
    both_periods = review_filter.replace_period(previous_period.first_day, review_filter.last_day)
    counts = _fetch_frame(database, "browsing.select_daily_topic_counts", both_periods)
    if counts.empty or not trend.buckets:
        return []
    previous_review_count = fetch_daily_counts(database, previous_period)["reviews"].sum()
    # The previous period is bucket 0.
    starts = np.array([bucket.start for bucket in trend.buckets], "datetime64[D]")
    counts["bucket"] = starts.searchsorted(pd.to_datetime(counts["day"]), side="right")
    topics = []
    for sentiment in Sentiment:
        table = counts.groupby(["topic", "bucket"])[sentiment.value].sum().unstack(fill_value=0)
        table = table.reindex(columns=range(len(starts) + 1), fill_value=0)
        topics += [
            TopicTrend(
                topic=topic,
                sentiment=sentiment,
                count=sum(bucket_counts),
                fraction=sum(bucket_counts) / trend.review_count,
                previous_fraction=(
                    previous_count / previous_review_count if previous_review_count else None
                ),
                bucket_counts=bucket_counts,
            )
            for topic, previous_count, *bucket_counts in table.itertuples()
            if any(bucket_counts)
        ]
    return sorted(topics, key=lambda topic: -topic.count)


def _fetch_frame(database: Database, query_name: str, review_filter: ReviewFilter) -> pd.DataFrame:
    with database.transaction() as transaction:
        result = transaction.execute(query_name, **dict(review_filter))
        # pandas probes each SQLAlchemy row for attributes, which is slower than the query.
        return pd.DataFrame(map(tuple, result), columns=list(result.keys()))


def _choose_unit(day_count: int, scored_count: int) -> TimeUnit:
    bucket_counts = {unit: day_count / days for unit, (_, days) in _UNITS.items()}
    candidates = [unit for unit, count in bucket_counts.items() if count >= _MIN_BUCKET_COUNT]
    bucket_limit = min(scored_count / _MIN_REVIEWS_PER_BUCKET, _MAX_BUCKET_COUNT)
    return next(
        (unit for unit in candidates if bucket_counts[unit] <= bucket_limit),
        candidates[-1] if candidates else "day",
    )


def _compute_positive_fraction(counts: pd.DataFrame) -> float | None:
    scored_count = counts["scored"].sum()
    return float(counts["positive"].sum() / scored_count) if scored_count else None


def _add_positive_fraction(counts: pd.DataFrame) -> pd.DataFrame:
    """Add the fields of `PositiveFraction`, which are None in rows with no scored review."""
    scored = counts[counts["scored"] > 0]
    lower_bound, upper_bound = compute_wilson_interval(
        scored["positive"].to_numpy(), scored["scored"].to_numpy()
    )
    fractions = (scored["positive"] / scored["scored"]).to_frame("fraction")
    fractions = fractions.assign(lower_bound=lower_bound, upper_bound=upper_bound)
    return counts.join(fractions).replace({np.nan: None})
