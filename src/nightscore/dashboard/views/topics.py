"""The page that ranks complaints and praise, and shows their trends."""

import streamlit as st

from nightscore.dashboard.components.filters import (
    get_review_filter,
    get_trend,
    render_trend_heading,
    select_value,
)
from nightscore.dashboard.components.palette import SERIES_COLORS
from nightscore.dashboard.components.ranking_charts import (
    TITLES_BY_SENTIMENT,
    render_topic_rankings,
)
from nightscore.dashboard.components.trend_charts import build_topic_trend_chart
from nightscore.dashboard.context import get_client
from nightscore.dashboard.url_state import bind_parameter, get_parameter
from nightscore.sentiment import Sentiment

_MAX_RANKED_TOPICS = 12


def render_topics() -> None:
    """Render the rankings, and the trends of the top topics or of a selected one."""
    review_filter = get_review_filter()
    trend = get_trend(review_filter)
    if not (topics := get_client().rank_topics(review_filter, trend)):
        st.info("These reviews have no topics yet. The next run adds them as it scores.")
        return
    has_previous = topics[0].previous_fraction is not None
    st.caption(
        f"Each bar is a share of {trend.review_count:,} reviews. "
        + (f"The tick marks the previous {review_filter.day_count:,} days. " * has_previous)
        + "Click a bar or a point to read its reviews."
    )
    render_topic_rankings(topics, review_filter, _MAX_RANKED_TOPICS)

    sentiment = Sentiment(get_parameter("direction", list(Sentiment)) or Sentiment.NEGATIVE)
    render_trend_heading(TITLES_BY_SENTIMENT[sentiment], trend)
    topics = [topic for topic in topics if topic.sentiment == sentiment]
    direction_column, topic_column, _ = st.columns(3)
    direction_column.segmented_control(
        "Direction",
        TITLES_BY_SENTIMENT,
        format_func=TITLES_BY_SENTIMENT.__getitem__,
        **bind_parameter("direction", sentiment),
    )
    with topic_column:
        name = select_value("Topic", "topic", (item.topic for item in topics), "Most frequent")
    if selected := [topic for topic in topics if name in (None, topic.topic)]:
        chart = build_topic_trend_chart(selected[: len(SERIES_COLORS)], trend, review_filter)
        st.container(key="topic_trend").altair_chart(chart)
    else:
        st.caption("None in these reviews.")
