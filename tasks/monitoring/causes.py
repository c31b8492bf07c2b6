"""Applies the report's analysis each night: to explain a drop, and to detect a topic's spike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

from nightscore.results.report import Rise
from nightscore.sql.transaction import Transaction
from nightscore.tasks.monitoring.measurement import (
    WEEK_DAYS,
    HealthMeasurement,
    build_finding_key,
    describe_window,
)
from nightscore.tasks.report.build import build_report
from nightscore.tasks.report.changes import find_changes
from nightscore.tasks.report.counts import ProductKey, fetch_product_counts
from nightscore.tasks.report.quotes import fetch_quotes, list_rise_requests
from nightscore.tasks.report.scope import Scope
from nightscore.tasks.report.sentences import format_topics

# For one source on one night.
_SIGNIFICANCE_LEVEL = 0.005
_MAX_DESCRIBED_RISES = 2
_MEASURE = "topic_complaints"


def explain_drop(
    transaction: Transaction, drop: HealthMeasurement, first_day: date
) -> HealthMeasurement:
    """Return `drop` with the topics and slices that rose from `first_day` to its day."""
    report = build_report(
        transaction, since=first_day, until=drop.day, source=drop.source, product=drop.product or ""
    )
    if not report.products:
        return drop
    [product] = report.products
    sentences = [f"{drop.message}.", _describe_rises(product.rises)]
    topics = _list_topics(product.rises)
    if not topics and (complaints := product.complaints[:3]):
        sentences.append(f"The most frequent complaints: {format_topics(complaints)}.")
        topics = [complaint.topic for complaint in complaints]
    return replace(
        drop,
        message=" ".join(filter(None, sentences)).removesuffix("."),
        topics=topics,
        review_ids=[quote.review_id for quote in product.quotes if quote.sentiment == "negative"],
    )


def detect_topic_spikes(
    transaction: Transaction,
    source: str,
    first_day: date,
    last_day: date,
    anomalies: Sequence[HealthMeasurement],
) -> Iterator[HealthMeasurement]:
    """Yield the strongest rise in a topic's complaints of each product, unless it is reported.

    Tests the week to `last_day`, and each day in it from `first_day`.
    """
    week_start = last_day - timedelta(WEEK_DAYS - 1)
    tested_day_count = (last_day - max(first_day, week_start)).days + 1
    days = [last_day - timedelta(offset) for offset in range(tested_day_count)]
    scopes = [Scope(week_start, last_day, source), *(Scope(day, day, source) for day in days)]
    strongest: dict[ProductKey, tuple[Scope, list[Rise], int]] = {}
    for scope in scopes:
        products = fetch_product_counts(transaction, scope)
        changes = find_changes(transaction, scope, products, _SIGNIFICANCE_LEVEL / len(scopes))
        for key, product_changes in changes.items():
            explained = {t for row in anomalies if row.product == key[1] for t in row.topics or []}
            rises = [r for r in product_changes.rises if r.topic and r.topic not in explained]
            if rises and (key not in strongest or rises[0].p_value < strongest[key][1][0].p_value):
                strongest[key] = scope, rises, products[key].period.scored

    # A spike within a week of a finding that named its topic is the same event, and keeps its key.
    stored_rows = transaction.fetch_rows(
        "health.select_known_anomalies",
        source=source,
        first_day=days[-1] - timedelta(WEEK_DAYS + 1),
        last_day=last_day + timedelta(WEEK_DAYS),
    )
    finding_keys = {
        (row["product"], topic): row["finding"] for row in stored_rows for topic in row["topics"]
    }
    for key, (scope, rises, scored_count) in strongest.items():
        product, rise = key[1], rises[0]
        new_key = build_finding_key(_MEASURE, (source, product, rise.topic), scope.until)
        quotes = fetch_quotes(transaction, scope, {key: list_rise_requests(rises)})[key]
        description = _describe_rises(rises).removesuffix(".")
        yield HealthMeasurement(
            source=source,
            day=scope.until,
            measure=_MEASURE,
            reviews=scored_count,
            value=rise.share,
            reference=rise.baseline_share,
            p_value=rise.p_value,
            product=product,
            finding=finding_keys.get((product, rise.topic), new_key),
            message=(
                f"{describe_window(scope.until, scope.day_count)}, "
                f"{description[0].lower()}{description[1:]}"
            ),
            topics=_list_topics(rises),
            review_ids=[quote.review_id for quote in quotes],
        )


def _describe_rises(rises: Sequence[Rise]) -> str:
    return " ".join(rise.description for rise in rises[:_MAX_DESCRIBED_RISES])


def _list_topics(rises: Sequence[Rise]) -> list[str]:
    return [rise.topic for rise in rises if rise.topic]
