"""The sentences of a report. They are plain text, which each output format escapes."""

from collections.abc import Sequence

from nightscore.formatting import format_count
from nightscore.results.report import Change, ProductReport, Quote, Report, Rise, Slice, TopicCount
from nightscore.tasks.report.counts import Outcome, ReviewTotals
from nightscore.tasks.report.significance import Proportion

BREAKDOWN_HEADERS = ("Scored", "Negative", "Before", "Top complaint")
# A percentage of fewer reviews suggests a precision that it lacks.
_MIN_PERCENTAGE_COUNT = 10


def format_share(share: float | None) -> str:
    """Return a percentage that is 0% or 100% only if the share is exactly that."""
    if share is None:
        return "n/a"
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{share:.1%}" if 0 < share < 0.02 else f"{share:.0%}"


def format_product(source: str, product: str | None) -> str:
    """Return the heading of a product."""
    return f"{product} ({source})" if product else source


def format_topics(topics: Sequence[TopicCount]) -> str:
    """Return the topics with their counts, such as "battery 12, price 3"."""
    return ", ".join(f"{topic.topic} {topic.count:,}" for topic in topics)


def list_breakdown_cells(product: ProductReport) -> list[tuple[str, str, str, str, str]]:
    """Return the value and the columns of `BREAKDOWN_HEADERS` for each row of the breakdown."""
    return [
        (
            row.value or "(none)",
            f"{row.scored:,}",
            format_share(row.share_negative),
            format_share(row.baseline_share_negative),
            row.top_complaint or "",
        )
        for row in product.breakdown
    ]


def describe_quote(quote: Quote) -> str:
    """Return the attribution of a quote."""
    kind = "complaint about" if quote.sentiment == "negative" else "praise for"
    review = f"review {quote.review_id}"
    return f"{kind} {quote.topic}, {review}" if quote.topic else review


def describe_period(report: Report) -> str:
    """Return the title of a report."""
    period = f"from {report.since} to" if report.since < report.until else "of"
    baseline_day_count = (report.since - report.baseline_since).days
    return f"Reviews {period} {report.until}, against the {baseline_day_count} days before"


def describe_overview(products: Sequence[ProductReport]) -> str:
    """Return a sentence that says how many products changed."""
    if not products:
        return "No reviews in this period."
    worse_count = sum(product.has_rise for product in products)
    better_count = sum(product.change == "fell" and not product.has_rise for product in products)
    findings = [
        f"{text} {count:,} of {len(products):,} products." if len(products) > 1 else f"{short}."
        for text, short, count in (
            ("Complaints rose for", "Complaints rose", worse_count),
            ("The negative share fell for", "The negative share fell", better_count),
        )
        if count
    ]
    if not findings:
        is_compared = any(product.change != "nothing_to_compare" for product in products)
        findings = ["No clear change." if is_compared else "Nothing to compare with."]
    volume = format_count(sum(product.reviews for product in products), "review")
    return " ".join([f"{volume}.", *findings])


def describe_product(
    period: ReviewTotals, baseline: ReviewTotals, usual_reviews: float | None, change: Change
) -> str:
    """Return sentences that state a product's volume, its negative share and the change."""
    volume = format_count(period.reviews, "review")
    if usual_reviews is not None:
        volume += f" (usually {usual_reviews:,.0f})" if usual_reviews >= 1 else " (usually under 1)"
    if not period.scored:
        return f"{volume}, none scored."
    if period.scored < period.reviews:
        volume += f", {period.scored:,} scored"
    share = f"{format_share(period.get_proportion(None).share)} negative"
    verdict = "no clear change"
    if period.scored < _MIN_PERCENTAGE_COUNT:
        share, verdict = f"{period.outcomes[None]} of {period.scored} negative", "too few to tell"
    before = format_share(baseline.get_proportion(None).share)
    comparisons: dict[Change, str] = {
        "rose": f", up from {before}",
        "fell": f", down from {before}",
        "no_clear_change": f", against {before} before: {verdict}",
        "nothing_to_compare": ": nothing to compare with",
    }
    return f"{volume}. {share}{comparisons[change]}."


def describe_rise(
    outcome: Outcome,
    period: Proportion,
    baseline: Proportion,
    report_slice: Slice | None,
    is_product_wide: bool,
) -> str:
    """Return sentences that state a rise and the slice in which it is concentrated."""
    subject = f"Complaints about {outcome}" if outcome else "Negative reviews"
    before = format_share(baseline.share)
    overall = f"{subject} rose to {_format_proportion(period)}, from {before}."
    if not report_slice:
        return overall
    name = _format_slice(report_slice)
    comparisons = []
    if report_slice.other_share is not None:
        comparisons.append(f"{format_share(report_slice.other_share)} of the others")
    if not is_product_wide:
        own_before = report_slice.baseline_share
        comparisons.append(f"{before if own_before is None else format_share(own_before)} before")
    figures = _format_proportion(Proportion(report_slice.count, report_slice.scored))
    if comparisons:
        figures += f", against {' and '.join(comparisons)}"
    if report_slice.baseline_share is None:
        name += ", which had no reviews before"
    if is_product_wide:
        return f"{overall} The rise is concentrated in {name}: {figures}."
    return f"{subject} rose in {name}: {figures}."


def describe_further_rise(rise: Rise, period: ReviewTotals) -> str:
    """Return one sentence for a rise in a slice that an earlier rise has described."""
    assert rise.slice
    return (
        f"Complaints about {rise.topic} rose to "
        f"{_format_proportion(period.get_proportion(rise.topic))}, "
        f"from {format_share(rise.baseline_share)}, also in {_format_slice(rise.slice)}."
    )


def _format_slice(report_slice: Slice) -> str:
    field = "version" if report_slice.field == "app_version" else report_slice.field
    return f"{field} {report_slice.value}"


def _format_proportion(proportion: Proportion) -> str:
    share = format_share(proportion.share)
    return f"{proportion.matches:,} of {format_count(proportion.total, 'review')} ({share})"
