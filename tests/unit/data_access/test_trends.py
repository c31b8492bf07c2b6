from datetime import date, timedelta

import pandas as pd
import pytest

from nightscore.results.browsing import ReviewFilter
from nightscore.sentiment import Tone
from nightscore.tasks.data_access.sentiment_drops import find_worst_period
from nightscore.tasks.data_access.trends import compute_trend

FIRST_DAY = date(2026, 1, 1)


def build_daily_counts(negative_counts, scored_count=20):
    """Return daily counts with one unscored review a day, and the filter that covers them."""
    days = pd.date_range(FIRST_DAY, periods=len(negative_counts))
    counts = pd.DataFrame({"negative": negative_counts}, index=days)
    counts = counts.assign(
        reviews=scored_count + 1, scored=scored_count, positive=scored_count - counts["negative"]
    )
    counts[["rated", "rating_sum", *(f"tone_{tone}" for tone in Tone)]] = 0
    return counts, ReviewFilter(first_day=FIRST_DAY, last_day=days[-1].date())


@pytest.mark.parametrize(
    ("day_count", "scored_count", "expected_unit"),
    [(1, 1, "day"), (90, 20, "day"), (90, 3, "week"), (450, 1, "month"), (5000, 1, "month")],
)
def test_buckets_partition_reviews_and_period(day_count, scored_count, expected_unit):
    counts, period = build_daily_counts([1] * day_count, scored_count)
    trend = compute_trend(counts, period)
    assert trend.unit == expected_unit
    assert sum(bucket.reviews for bucket in trend.buckets) == counts["reviews"].sum()
    assert sum((bucket.end - bucket.start).days for bucket in trend.buckets) == day_count


def test_recent_fraction_covers_last_seven_days():
    trend = compute_trend(*build_daily_counts([5] * 7 + [15] * 7))
    assert trend.positive_fraction == 0.5
    assert (trend.earlier_fraction, trend.recent_fraction) == (0.75, 0.25)


def test_fractions_are_none_without_scored_reviews():
    trend = compute_trend(*build_daily_counts([0], scored_count=0))
    [bucket] = trend.buckets
    assert trend.positive_fraction is bucket.fraction is bucket.lower_bound is None


def test_worst_period_is_window_with_excess_negatives():
    worst = find_worst_period(*build_daily_counts([5] * 40 + [15] * 7 + [5] * 43))
    assert (worst.first_day, worst.day_count) == (FIRST_DAY + timedelta(40), 7)


def test_worst_period_of_single_day():
    counts, period = build_daily_counts([5])
    assert find_worst_period(counts, period) == period
    assert find_worst_period(*build_daily_counts([0])) is None
