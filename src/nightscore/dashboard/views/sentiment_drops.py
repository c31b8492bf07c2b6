"""The page that explains a drop in sentiment by topics, slices and phrases."""

import streamlit as st

from nightscore.dashboard.components.changes import render_changes
from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.components.filters import get_review_filter, get_trend
from nightscore.dashboard.components.review_list import render_review_list
from nightscore.dashboard.components.trend_charts import build_fraction_chart, build_selection_layer
from nightscore.dashboard.context import get_client
from nightscore.dashboard.url_state import (
    bind_parameter,
    get_parameter,
    get_period,
    render_date_input,
    set_parameters,
)
from nightscore.results.browsing import DropExplanation, ReviewQuery
from nightscore.sentiment import Sentiment


def render_sentiment_drops() -> None:
    """Render the trend, what rose in the selected days, and their negative reviews."""
    client, review_filter = get_client(), get_review_filter()
    trend = get_trend(review_filter)
    chosen_period = get_period(review_filter, "dip_")
    if (selection := chosen_period or client.find_worst_period(review_filter)) is None:
        st.info("No negative review matches these filters.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        render_date_input("Days to explain", selection, "dip_")
        st.button(
            "Find the worst days",
            disabled=chosen_period is None,
            on_click=set_parameters,
            args=({"dip_since": None, "dip_until": None},),
        )
    shading = build_selection_layer(selection, review_filter)
    st.container(key="dip_fraction").altair_chart(
        shading + build_fraction_chart(trend, review_filter)
    )
    st.subheader("What changed", anchor=False)
    with render_changes(selection):
        explanation = client.explain_drop(selection)
        st.subheader(f"Negative reviews: {explanation.negative_count:,}", anchor=False)
        phrase = _select_phrase(explanation)
    query = ReviewQuery(sentiment=Sentiment.NEGATIVE, text=phrase and f'"{phrase}"')
    render_review_list(selection, query, "No negative review of these days matches.")


def _select_phrase(explanation: DropExplanation) -> str | None:
    if not explanation.previous_negative_count:
        st.caption("The days before have no negative review to compare phrases with.")
        return None
    if not explanation.phrases:
        st.caption("No phrase rose significantly against the days before.")
        return None
    labels = {
        phrase.text: f"**{escape_markdown(phrase.text)}** {phrase.fraction:.0%}, "
        f"was {phrase.previous_fraction:.0%}"
        for phrase in explanation.phrases
    }
    selected_phrase = get_parameter("phrase", labels)
    st.pills(
        f"Phrases that rose, against {explanation.previous_negative_count:,} negative reviews in "
        "the days before",
        labels,
        format_func=labels.__getitem__,
        **bind_parameter("phrase", selected_phrase),
    )
    return selected_phrase
