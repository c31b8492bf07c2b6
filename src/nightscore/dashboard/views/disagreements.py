"""The page of reviews whose rating contradicts their predicted sentiment."""

import streamlit as st

from nightscore.dashboard.components.filters import get_review_filter, get_trend
from nightscore.dashboard.components.review_list import render_review_list
from nightscore.dashboard.url_state import bind_parameter, get_parameter
from nightscore.results.browsing import ReviewQuery
from nightscore.sentiment import Sentiment

_LABELS_BY_SENTIMENT = {
    Sentiment.NEGATIVE: "Many stars, negative text",
    Sentiment.POSITIVE: "Few stars, positive text",
}


def render_disagreements() -> None:
    """Render the disagreements in the selected direction, newest first."""
    st.caption(
        "Each is a complaint with a high rating, a wrong rating or a model error. A correction "
        "changes the totals at once, and trains the next model."
    )
    sentiment = Sentiment(get_parameter("text_is", list(Sentiment)) or Sentiment.NEGATIVE)
    st.segmented_control(
        "Show",
        _LABELS_BY_SENTIMENT,
        format_func=_LABELS_BY_SENTIMENT.__getitem__,
        label_visibility="collapsed",
        **bind_parameter("text_is", sentiment),
    )
    review_filter = get_review_filter()
    trend = get_trend(review_filter)
    if not (trend.rated_count and trend.scored_count):
        missing = "a score" if trend.rated_count else "a rating"
        st.info(f"None of these reviews has {missing}, so there is nothing to compare.")
        return
    render_review_list(
        review_filter,
        ReviewQuery(disagreement=sentiment),
        f"No such disagreement among the {trend.rated_count:,} rated reviews.",
    )
