"""Assembles a `Report` from the counts, the tests and the quotes."""

from collections.abc import Iterator
from datetime import date

from nightscore.formatting import format_names
from nightscore.results.report import DailyCount, ProductReport, Report, TopicCount
from nightscore.sentiment import Sentiment
from nightscore.sql.transaction import Transaction
from nightscore.tasks.report.breakdown import fetch_breakdowns, validate_by_field
from nightscore.tasks.report.changes import ProductChanges, find_changes
from nightscore.tasks.report.counts import ProductCounts, fetch_product_counts
from nightscore.tasks.report.quotes import QuoteRequest, fetch_quotes, list_rise_requests
from nightscore.tasks.report.scope import Scope, fetch_newest_days, resolve_period
from nightscore.tasks.report.sentences import describe_product, format_product

_MAX_TOPICS = 5
_MAX_LISTED_NAMES = 10
_MIN_VOLUME_BASELINE_DAYS = 7


def build_report(
    transaction: Transaction,
    *,
    since: date | None = None,
    until: date | None = None,
    source: str | None = None,
    product: str | None = None,
    by: str | None = None,
    include_quotes: bool = True,
) -> Report:
    """Return the report of a period. `Client.get_report` describes the arguments."""
    newest_days = fetch_newest_days(transaction, source, product)
    today = transaction.fetch_value("report.select_today")
    newest_day = max(filter(None, newest_days.values()), default=today)
    scope = Scope(*resolve_period(since, until, newest_day), source, product, by)
    all_products = fetch_product_counts(transaction, scope)
    products = {key: counts for key, counts in all_products.items() if counts.period.reviews}
    if by is not None and products:
        validate_by_field(transaction, scope)

    changes = find_changes(transaction, scope, products)
    requests = {key: _list_quote_requests(products[key], changes[key]) for key in products}
    quotes = fetch_quotes(transaction, scope, requests) if include_quotes else {}
    breakdowns = fetch_breakdowns(transaction, scope, products)
    sections = []
    for key, counts in products.items():
        period, baseline = counts.period, counts.baseline
        usual_reviews = _estimate_usual_reviews(counts, scope)
        sections.append(
            ProductReport(
                source=counts.source,
                product=counts.product,
                reviews=period.reviews,
                scored=period.scored,
                negative=period.outcomes[None],
                share_negative=period.get_proportion(None).optional_share,
                usual_reviews=usual_reviews,
                baseline_scored=baseline.scored,
                baseline_share_negative=baseline.get_proportion(None).optional_share,
                change=changes[key].change,
                summary=describe_product(period, baseline, usual_reviews, changes[key].change),
                rises=changes[key].rises,
                complaints=_list_top_topics(counts, Sentiment.NEGATIVE),
                praise=_list_top_topics(counts, Sentiment.POSITIVE),
                quotes=quotes.get(key, []),
                breakdown=breakdowns[key],
                days=[
                    DailyCount(day=day, scored=totals.scored, negative=totals.outcomes[None])
                    for day, totals in sorted(counts.days.items())
                    if totals.scored
                ],
            )
        )
    sections.sort(
        key=lambda s: (not s.has_rise, s.change != "fell", -s.reviews, s.source, s.product or "")
    )
    return Report(
        **scope.to_parameters(),
        baseline_until=scope.baseline_until,
        products=sections,
        notes=list(_list_notes(scope, list(all_products.values()), newest_days)),
    )


def _list_top_topics(counts: ProductCounts, sentiment: Sentiment) -> list[TopicCount]:
    is_praise = sentiment is Sentiment.POSITIVE
    topic_counts = counts.period.praise.items() if is_praise else counts.period.outcomes.items()
    ranked = sorted((-count, topic) for topic, count in topic_counts if topic and count)
    return [
        TopicCount(
            topic=topic,
            count=-negated_count,
            share=counts.period.get_proportion(topic, is_praise=is_praise).optional_share,
            baseline_share=(
                counts.baseline.get_proportion(topic, is_praise=is_praise).optional_share
            ),
        )
        for negated_count, topic in ranked[:_MAX_TOPICS]
    ]


def _list_quote_requests(counts: ProductCounts, changes: ProductChanges) -> list[QuoteRequest]:
    if requests := list_rise_requests(changes.rises):
        return requests
    complaints, praise = (
        [
            QuoteRequest(top.topic, sentiment, top.count)
            for top in _list_top_topics(counts, sentiment)
        ]
        for sentiment in (Sentiment.NEGATIVE, Sentiment.POSITIVE)
    )
    return complaints[:3] if changes.change == "rose" else complaints[:2] + praise[:1]


def _estimate_usual_reviews(counts: ProductCounts, scope: Scope) -> float | None:
    baseline_day_count = (scope.since - scope.baseline_since).days
    observed_day_count = (scope.since - min(counts.days)).days
    # An export can begin inside the baseline. A gap that the review rate explains is no sign of it.
    gap_day_count = baseline_day_count - observed_day_count
    if observed_day_count <= 0 or counts.baseline.reviews * gap_day_count > 3 * observed_day_count:
        if observed_day_count < _MIN_VOLUME_BASELINE_DAYS:
            return None
        baseline_day_count = observed_day_count
    return counts.baseline.reviews * scope.day_count / baseline_day_count


def _list_notes(
    scope: Scope, products: list[ProductCounts], newest_days: dict[str, date | None]
) -> Iterator[str]:
    ended = {source: day for source, day in newest_days.items() if day and day < scope.since}
    if ended:
        names = [f"{source} ({day})" for source, day in sorted(ended.items())]
        listed = format_names(names, _MAX_LISTED_NAMES)
        yield (
            f"Sources whose newest review is before this period: {listed}. "
            "A report on one source ends at its newest review."
        )
    if names := sorted(
        format_product(*counts.key)
        for counts in products
        if not counts.period.reviews and counts.source not in ended
    ):
        listed = format_names(names, _MAX_LISTED_NAMES)
        yield f"No reviews in this period, but some before: {listed}."
