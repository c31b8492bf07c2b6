"""Charts that rank topics and products."""

import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt
import streamlit as st

from nightscore.dashboard.components.links import (
    build_query_string,
    make_clickable,
)
from nightscore.dashboard.components.palette import COLORS_BY_SENTIMENT, NEUTRAL_COLOR
from nightscore.dashboard.components.tables import to_dataframe
from nightscore.results.browsing import ProductScore, ReviewFilter, TopicTrend
from nightscore.sentiment import Sentiment

TITLES_BY_SENTIMENT = {Sentiment.NEGATIVE: "Complaints", Sentiment.POSITIVE: "Praise"}
_LABEL_LINE_LENGTH, _MAX_LABEL_LINES, _LINE_HEIGHT = 28, 3, 14


def render_topic_rankings(topics: Sequence[TopicTrend], period: ReviewFilter, limit: int) -> None:
    """Render the `limit` most frequent complaints and, beside them, the most frequent praise."""
    columns = st.columns(2, gap="large")
    for column, (sentiment, title) in zip(columns, TITLES_BY_SENTIMENT.items(), strict=True):
        with column:
            st.subheader(title, anchor=False)
            if ranked := [topic for topic in topics if topic.sentiment == sentiment][:limit]:
                st.container(key=title.lower()).altair_chart(_build_topic_chart(ranked, period))
            else:
                st.caption("None in these reviews.")


def build_product_chart(
    products: Sequence[ProductScore], period: ReviewFilter, sentiment: Sentiment
) -> alt.LayerChart:
    """Return a clickable point and interval for each product, in the color of `sentiment`."""
    labels = [_wrap_label(f"{rank}. {score.product}") for rank, score in enumerate(products, 1)]
    rows = to_dataframe(products).assign(
        label=labels,
        link=[build_query_string(period, product=score.product) for score in products],
    )
    positive = alt.Tooltip("fraction:Q", title="positive", format=".0%")
    base = alt.Chart(rows).encode(
        _encode_labels(), tooltip=[alt.Tooltip("product:N"), positive, alt.Tooltip("scored:Q")]
    )
    x_options: dict[str, Any] = {
        "title": None,
        "axis": alt.Axis(format="%", tickCount=4),
        "scale": alt.Scale(domain=[0, 1]),
    }
    mark_options: dict[str, Any] = {"color": COLORS_BY_SENTIMENT[sentiment]}
    intervals = base.mark_rule(opacity=0.35, size=6, **mark_options).encode(
        alt.X("lower_bound:Q", **x_options), alt.X2("upper_bound:Q")
    )
    points = base.mark_circle(opacity=1, size=110, **mark_options).encode(
        alt.X("fraction:Q", **x_options)
    )
    return alt.layer(make_clickable(intervals), make_clickable(points), height=_get_height(labels))


def _build_topic_chart(topics: Sequence[TopicTrend], period: ReviewFilter) -> alt.LayerChart:
    labels = [_wrap_label(f"{topic.topic} ({topic.count:,})") for topic in topics]
    rows = to_dataframe(topics, ["topic", "count", "fraction", "previous_fraction"])
    rows = rows.astype({"previous_fraction": float}).assign(
        label=labels,
        link=[
            build_query_string(period, topic=topic.topic, topic_sentiment=topic.sentiment)
            for topic in topics
        ],
    )
    x_options: dict[str, Any] = {"title": None, "axis": alt.Axis(format=".1~%", tickCount=4)}
    tooltip = [
        alt.Tooltip("topic:N"),
        alt.Tooltip("count:Q", title="reviews", format=","),
        alt.Tooltip("fraction:Q", title="share", format=".1%"),
    ]
    base = alt.Chart(rows).encode(_encode_labels(), tooltip=tooltip)
    bars = base.mark_bar(
        color=COLORS_BY_SENTIMENT[topics[0].sentiment], size=16, cornerRadiusEnd=3
    ).encode(alt.X("fraction:Q", **x_options))
    layers = [make_clickable(bars)]
    if topics[0].previous_fraction is not None:
        ticks = base.mark_tick(color=NEUTRAL_COLOR, size=24, thickness=2.5, opacity=1)
        layers.append(ticks.encode(alt.X("previous_fraction:Q", **x_options)))
    return alt.layer(*layers, height=_get_height(labels))


def _wrap_label(label: str) -> str:
    return "\n".join(
        textwrap.wrap(label, _LABEL_LINE_LENGTH, max_lines=_MAX_LABEL_LINES, placeholder="…")
    )


def _encode_labels() -> alt.Y:
    axis = alt.Axis(labelExpr=r"split(datum.label, '\n')", labelLimit=0, labelOverlap=False)
    return alt.Y("label:N", sort=None, title=None, axis=axis)


def _get_height(labels: Sequence[str]) -> int:
    line_count = max(label.count("\n") + 1 for label in labels)
    return len(labels) * (line_count + 1) * _LINE_HEIGHT + 40
