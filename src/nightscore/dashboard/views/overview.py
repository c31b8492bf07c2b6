"""The overview page: what changed, the trend, and the top topics and products."""

from datetime import timedelta

import streamlit as st

from nightscore.dashboard.components.changes import render_changes
from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.components.filters import (
    get_review_filter,
    get_trend,
    render_trend_heading,
)
from nightscore.dashboard.components.links import render_link
from nightscore.dashboard.components.ranking_charts import (
    build_product_chart,
    render_topic_rankings,
)
from nightscore.dashboard.components.trend_charts import (
    build_fraction_chart,
    build_model_change_layer,
    build_volume_chart,
)
from nightscore.dashboard.context import get_client
from nightscore.results.browsing import ReviewFilter, SentimentTrend
from nightscore.sentiment import Sentiment

_MAX_PRODUCTS, _MAX_TOPICS, _MAX_FINDINGS = 8, 5, 50
_RECENT_DAY_COUNT = 7


def render_overview() -> None:
    """Render the warnings, the summary, the latest changes, the trend and the rankings."""
    review_filter = get_review_filter()
    _render_warnings()
    trend = get_trend(review_filter)
    _render_summary(trend)
    last_day = review_filter.last_day
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"What changed in the week to {last_day:%d %b}", anchor=False)
        render_link("Explain the worst days", "dip")
    first_day = last_day - timedelta(_RECENT_DAY_COUNT - 1)
    with render_changes(review_filter.replace_period(first_day, last_day)):
        _render_charts(review_filter, trend)


def _render_charts(review_filter: ReviewFilter, trend: SentimentTrend) -> None:
    client = get_client()
    render_trend_heading("Sentiment", trend)
    fraction_chart = build_fraction_chart(trend, review_filter)
    if changes := client.list_model_changes(review_filter):
        fraction_chart += build_model_change_layer(changes, review_filter)
    st.container(key="fraction").altair_chart(fraction_chart)
    st.container(key="volume").altair_chart(build_volume_chart(trend, review_filter))
    if topics := client.rank_topics(review_filter, trend):
        render_topic_rankings(topics, review_filter, _MAX_TOPICS)
    if review_filter.product is None:
        _render_products(review_filter)


def _render_warnings() -> None:
    if overdue_message := get_client().describe_overdue_run():
        st.error(escape_markdown(overdue_message))
    if findings := get_client().list_findings():
        label = f"Findings of the nightly checks: {len(findings):,}"
        with st.expander(label, icon=":material/notifications:"):
            for finding in findings[:_MAX_FINDINGS]:
                st.markdown(escape_markdown(finding.message))


def _render_summary(trend: SentimentTrend) -> None:
    recent, earlier = trend.recent_fraction, trend.earlier_fraction
    change = 0 if recent is None or earlier is None else round(100 * (recent - earlier))
    metrics = {
        "Reviews": (f"{trend.review_count:,}", None),
        "Positive": (_format_number(trend.positive_fraction, ".0%"), None),
        "Positive, last 7 days": (
            _format_number(recent, ".0%"),
            f"{change:+} points" if change else None,
        ),
        "Mean rating": (_format_number(trend.mean_rating, ".1f"), None),
        "Not scored": (f"{1 - trend.scored_count / trend.review_count:.1%}", None),
    }
    columns = st.columns(len(metrics))
    for column, (label, (value, delta)) in zip(columns, metrics.items(), strict=True):
        column.metric(label, value, delta, border=True, height="stretch")


def _format_number(value: float | None, format_spec: str) -> str:
    return "\N{EN DASH}" if value is None else format(value, format_spec)


def _render_products(review_filter: ReviewFilter) -> None:
    ranking = get_client().rank_products(review_filter)
    if not ranking.worst:
        return
    ends = (
        ("worst", ranking.worst, Sentiment.NEGATIVE),
        ("best", ranking.best, Sentiment.POSITIVE),
    )
    for column, (name, products, sentiment) in zip(st.columns(2, gap="large"), ends, strict=True):
        with column:
            st.subheader(f"{name.title()} products", anchor=False)
            chart = build_product_chart(products[:_MAX_PRODUCTS], review_filter, sentiment)
            st.container(key=name).altair_chart(chart)
    st.caption(
        "Share positive with its 95% interval. The worst are ranked by the upper bound and the "
        "best by the lower, so that a product with few reviews leads neither list."
    )
