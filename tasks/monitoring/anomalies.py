"""Anomaly detection in each product's daily and weekly negative fraction and review volume."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from nightscore.sql.transaction import Transaction
from nightscore.tasks.monitoring.causes import explain_drop
from nightscore.tasks.monitoring.measurement import (
    WEEK_DAYS,
    HealthMeasurement,
    build_finding_key,
    describe_window,
)
from nightscore.tasks.monitoring.p_values import compute_fisher_p_value
from nightscore.tasks.report.significance import Proportion

_BASELINE_DAYS = 28
# For one source on one night. A Bonferroni correction divides it among the source's tests.
_SIGNIFICANCE_LEVEL = 1e-3
_MIN_FRACTION_INCREASE = 0.15
_MIN_VOLUME_RATIO = 3
# A product whose reviews arrive in occasional batches has no baseline for its daily volume.
_MIN_ACTIVE_DAYS = 14

# The shape is (product_count, day_count).
type _DailyCounts = NDArray[np.int64]


@dataclass(frozen=True)
class _Anomaly:
    product_index: int
    measure: str
    # The day indices.
    window: slice
    review_count: int
    value: float
    reference: float
    p_value: float
    description: str


def detect_anomalies(
    transaction: Transaction, source: str, first_day: date, last_day: date
) -> list[HealthMeasurement]:
    """Return the most significant anomaly of each product and measure in `source`.

    Tests each day from `first_day` to `last_day`, and the week that ends on it, against the
    preceding 28 days. Only the last seven days of a longer range are tested.
    """
    tested_day_count = min((last_day - first_day).days + 1, WEEK_DAYS)
    day_count = _BASELINE_DAYS + WEEK_DAYS + tested_day_count - 1
    start_day = last_day - timedelta(day_count - 1)
    products, (reviews, scored, negative) = _fetch_counts(transaction, source, start_day, day_count)
    window_stops = range(day_count - tested_day_count + 1, day_count + 1)
    windows = [
        slice(stop - length, stop)
        for stop, length in itertools.product(window_stops, (1, WEEK_DAYS))
    ]
    max_p_value = _SIGNIFICANCE_LEVEL / (2 * len(windows) * max(len(products), 1))

    strongest: dict[tuple[int, str], _Anomaly] = {}
    for window in windows:
        baseline = slice(window.start - _BASELINE_DAYS, window.start)
        for anomaly in (
            *_test_negative_fraction(scored, negative, window, baseline),
            *_test_volume(reviews, window, baseline),
        ):
            key = anomaly.product_index, anomaly.measure
            if anomaly.p_value < (strongest[key].p_value if key in strongest else max_p_value):
                strongest[key] = anomaly

    # An anomaly within a week of a stored one is the same event, and keeps its key.
    stored_rows = transaction.fetch_rows(
        "health.select_known_anomalies",
        source=source,
        first_day=last_day - timedelta(tested_day_count + WEEK_DAYS),
        last_day=last_day + timedelta(WEEK_DAYS),
    )
    finding_keys = {(row["product"], row["measure"]): row["finding"] for row in stored_rows}
    measurements = []
    for anomaly in strongest.values():
        product, window = products[anomaly.product_index], anomaly.window
        day = start_day + timedelta(window.stop - 1)
        window_days = window.stop - window.start
        new_key = build_finding_key(anomaly.measure, (source, product), day)
        measurement = HealthMeasurement(
            source=source,
            day=day,
            measure=anomaly.measure,
            reviews=anomaly.review_count,
            value=anomaly.value,
            reference=anomaly.reference,
            p_value=anomaly.p_value,
            product=product,
            finding=finding_keys.get((product, anomaly.measure), new_key),
            message=f"{describe_window(day, window_days)}, {anomaly.description}",
        )
        if anomaly.measure == "negative_share":
            measurement = explain_drop(transaction, measurement, day - timedelta(window_days - 1))
        measurements.append(measurement)
    return measurements


def _fetch_counts(
    transaction: Transaction, source: str, start_day: date, day_count: int
) -> tuple[list[str | None], NDArray[np.int64]]:
    """Return the products, and their stacked daily counts of all, scored and negative reviews."""
    rows = transaction.execute(
        "health.select_product_days",
        source=source,
        first_day=start_day,
        last_day=start_day + timedelta(day_count - 1),
    ).all()
    products = list(dict.fromkeys(row.product for row in rows))
    product_indices = {product: index for index, product in enumerate(products)}
    counts = np.zeros((3, len(products), day_count), np.int64)
    for product, day_index, *day_counts in rows:
        counts[:, product_indices[product], day_index] = day_counts
    return products, counts


def _test_negative_fraction(
    scored: _DailyCounts, negative: _DailyCounts, window: slice, baseline: slice
) -> Iterator[_Anomaly]:
    """Yield the products whose negative fraction rose, with a one-sided Fisher's exact test."""
    window_scored, window_negative = scored[:, window].sum(1), negative[:, window].sum(1)
    baseline_scored, baseline_negative = scored[:, baseline].sum(1), negative[:, baseline].sum(1)
    fraction = window_negative / window_scored.clip(1)
    expected = baseline_negative / baseline_scored.clip(1)
    has_risen = (fraction - expected >= _MIN_FRACTION_INCREASE) & (baseline_scored > 0)
    for index in np.flatnonzero(has_risen).tolist():
        count = int(window_scored[index])
        p_value = compute_fisher_p_value(
            Proportion(int(window_negative[index]), count),
            Proportion(int(baseline_negative[index]), int(baseline_scored[index])),
            is_two_sided=False,
        )
        value, reference = float(fraction[index]), float(expected[index])
        description = f"{value:.0%} of {count:,} reviews were negative (usually {reference:.0%})"
        yield _Anomaly(
            index, "negative_share", window, count, value, reference, p_value, description
        )


def _test_volume(reviews: _DailyCounts, window: slice, baseline: slice) -> Iterator[_Anomaly]:
    """Yield the products whose volume rose or fell, with a negative binomial test."""
    window_days, baseline_counts = window.stop - window.start, reviews[:, baseline]
    actual, expected = reviews[:, window].sum(1), window_days * baseline_counts.mean(1)
    has_risen = actual >= expected * _MIN_VOLUME_RATIO
    # The latest day is usually incomplete, so only a full week is tested for a decrease.
    has_fallen = (actual <= expected / _MIN_VOLUME_RATIO) & (window_days == WEEK_DAYS)
    is_active = (baseline_counts > 0).sum(1) >= _MIN_ACTIVE_DAYS
    if not len(indices := np.flatnonzero((has_risen | has_fallen) & is_active)):
        return
    from scipy.stats import nbinom

    # The sample variance, at least that of a Poisson count, plus that of the estimated mean.
    mean = expected[indices]
    variance = np.maximum(window_days * baseline_counts[indices].var(1, ddof=1), mean)
    variance *= 1 + window_days / _BASELINE_DAYS
    parameters = mean**2 / (variance - mean), mean / variance
    p_values = np.minimum(
        nbinom.sf(actual[indices] - 1, *parameters), nbinom.cdf(actual[indices], *parameters)
    )
    for index, p_value in zip(indices.tolist(), p_values.tolist(), strict=True):
        count, reference = int(actual[index]), float(expected[index])
        description = f"there were {count:,} reviews (usually {reference:,.0f})"
        yield _Anomaly(index, "volume", window, count, count, reference, p_value, description)
