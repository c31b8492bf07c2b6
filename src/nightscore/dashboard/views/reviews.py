"""The page that searches, filters and corrects reviews."""

from collections.abc import Iterable

import streamlit as st
from pydantic import ValidationError

from nightscore.dashboard.components.filters import get_review_filter, select_value
from nightscore.dashboard.components.review_cards import render_review_by_id
from nightscore.dashboard.components.review_list import render_review_list
from nightscore.dashboard.context import get_client
from nightscore.dashboard.url_state import bind_parameter, get_parameter, set_parameters
from nightscore.errors import InputError
from nightscore.results.browsing import ReviewFilter, ReviewQuery
from nightscore.sentiment import Sentiment, Tone

_MAX_SEARCH_LENGTH = 200
_FILTERS_PER_ROW = 5


def render_reviews() -> None:
    """Render the search box, the filters and a page of matching reviews."""
    client, review_filter = get_client(), get_review_filter()
    search_column, id_column, clear_column = st.columns([7, 2, 2], vertical_alignment="bottom")
    with search_column:
        text = _render_text_input(
            "Search", "text", 'Words, a "quoted phrase" or an id from the source'
        )
    with id_column:
        review_id = _render_text_input("Review id", "id", "")

    values = client.list_field_values(review_filter)
    selectboxes: dict[str, tuple[str, Iterable[str]]] = {
        "topic": ("Topic", sorted(client.list_topic_names())),
        "topic_sentiment": ("Topic direction", map(str, Sentiment)),
        "sentiment": ("Sentiment", map(str, Sentiment)),
        "tone": ("Tone", map(str, Tone)),
        "rating": ("Rating", (f"{rating:g}" for rating in values.rating)),
        "app_version": ("Version", values.app_version),
        "country": ("Country", values.country),
        "language": ("Language", values.language),
        "status": ("Status", ("uncertain", "corrected", "not_scored")),
    }
    conditions = {"text": text}
    *columns, metadata_column = (*st.columns(_FILTERS_PER_ROW), *st.columns(_FILTERS_PER_ROW))
    for column, (name, (label, options)) in zip(columns, selectboxes.items(), strict=True):
        with column:
            # The options of these fields come from a sample, so any value may be typed.
            is_sampled = name in type(values).model_fields
            conditions[name] = select_value(label, name, options, "Any", accepts_text=is_sampled)
    with metadata_column:
        conditions["metadata"] = _render_text_input("Other column", "metadata", "name=value")
    clear_column.button(
        "Clear filters",
        width="stretch",
        disabled=not (review_id or any(conditions.values())),
        on_click=set_parameters,
        args=(dict.fromkeys([*conditions, "id"]),),
    )

    if review_id:
        render_review_by_id(review_id)
        return
    try:
        query = ReviewQuery.model_validate(conditions)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"The filter {detail['loc'][0]}={detail['input']!r} is invalid. {detail['msg']}."
        ) from None
    if match_count := _get_match_count(review_filter, query):
        st.caption(f"Matching reviews: {match_count:,}")
    render_review_list(review_filter, query)


def _get_match_count(review_filter: ReviewFilter, query: ReviewQuery) -> int | None:
    """Return the number of dated matches if the daily totals hold it, or else None."""
    conditions = query.model_dump(mode="json", exclude_none=True)
    if [*conditions] not in ([], ["sentiment"], ["tone"], ["topic", "topic_sentiment"]):
        return None
    trend = get_client().get_sentiment_trend(review_filter, "month")
    if query.topic:
        return sum(
            topic.count
            for topic in get_client().rank_topics(review_filter, trend)
            if (topic.topic, topic.sentiment) == (query.topic, query.topic_sentiment)
        )
    field = f"tone_{query.tone}" if query.tone else query.sentiment or "reviews"
    return sum(getattr(bucket, field) for bucket in trend.buckets)


def _render_text_input(label: str, name: str, placeholder: str) -> str | None:
    value = (get_parameter(name) or "")[:_MAX_SEARCH_LENGTH]
    st.text_input(label, placeholder=placeholder, **bind_parameter(name, value))
    return value.strip() or None
