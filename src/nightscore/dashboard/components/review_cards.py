"""Review cards, with a form that corrects the tone and the topics in place."""

import re
from collections.abc import Callable, Sequence
from html import escape
from itertools import islice

import streamlit as st

from nightscore.dashboard.components.escaping import (
    Highlight,
    escape_markdown,
    format_badge,
    format_text,
    format_topic_badge,
)
from nightscore.dashboard.context import get_client
from nightscore.errors import NightscoreError
from nightscore.formatting import format_value
from nightscore.results.browsing import Review, ReviewQuery
from nightscore.sentiment import Sentiment, Tone

_MAX_MATCHES_PER_TERM = 20
_SENTIMENTS_BY_FIELD = {"complaints": Sentiment.NEGATIVE, "praise": Sentiment.POSITIVE}
# The largest `review_id`.
_MAX_BIGINT = 2**63 - 1


def render_review_cards(reviews: Sequence[Review], query: ReviewQuery | None = None) -> None:
    """Render a card for each review, with the passages and terms of `query` highlighted."""
    for review in reviews:
        _render_card(review, query or ReviewQuery())


def render_review_by_id(review_id: str) -> None:
    """Render the card of one review, or a message if `review_id` is unknown."""
    is_valid = re.fullmatch(r"[0-9]{1,19}", review_id) and int(review_id) <= _MAX_BIGINT
    if is_valid and (reviews := get_client().get_reviews([int(review_id)])):
        render_review_cards(reviews)
    else:
        st.info(escape_markdown(f"There is no review with the id {review_id}."))


@st.fragment
def _render_card(review: Review, query: ReviewQuery) -> None:
    review_id = review.review_id
    is_open = st.session_state.get(f"is_open_{review_id}")
    error_message = st.session_state.pop(f"error_{review_id}", None)
    with st.container(border=True, key=f"review_{review_id}"):
        # A fragment reruns with its old arguments, so a card that was opened reloads its review.
        if is_open is not None:
            if not (reviews := get_client().get_reviews([review_id])):
                st.warning(f"Review {review_id} has been erased or removed. Nothing was saved.")
                return
            [review] = reviews
        with st.container(horizontal=True, wrap=False):
            st.html(_format_card(review, query))
            st.button(
                "Cancel" if is_open else "Correct",
                key=f"toggle_{review_id}",
                type="tertiary",
                icon=":material/close:" if is_open else ":material/edit:",
                on_click=st.session_state.update,
                args=({f"is_open_{review_id}": not is_open},),
            )
        if error_message:
            st.warning(escape_markdown(error_message))
        if is_open:
            _render_correction_form(review)


def _render_correction_form(review: Review) -> None:
    client, review_id = get_client(), review.review_id
    current_topics = {
        field: [topic.topic for topic in review.topics if topic.sentiment == sentiment]
        for field, sentiment in _SENTIMENTS_BY_FIELD.items()
    }

    def save_correction() -> None:
        complaints, praise = (
            None
            if set(selected := st.session_state[f"{field}_{review_id}"]) == set(topics)
            else selected
            for field, topics in current_topics.items()
        )
        client.correct_label(
            review_id,
            st.session_state[f"tone_{review_id}"],
            complaints=complaints,
            praise=praise,
            content_hash=review.content_hash,
        )

    def submit_form(action: Callable[[], None]) -> None:
        st.session_state[f"is_open_{review_id}"] = False
        try:
            action()
        except NightscoreError as error:
            st.session_state[f"error_{review_id}"] = str(error)

    topic_names = client.list_topic_names()
    with st.form(f"correction_{review_id}", border=False):
        st.segmented_control(
            "Tone",
            [tone.value for tone in Tone],
            default=_get_tone(review),
            format_func=str.title,
            key=f"tone_{review_id}",
        )
        for column, (field, topics) in zip(st.columns(2), current_topics.items(), strict=True):
            options = list(dict.fromkeys([*topic_names, *topics]))
            column.multiselect(field.title(), options, topics, key=f"{field}_{review_id}")
        with st.container(horizontal=True):
            st.form_submit_button(
                "Save", type="primary", on_click=submit_form, args=(save_correction,)
            )
            if review.is_corrected:
                st.form_submit_button(
                    "Delete the correction",
                    on_click=submit_form,
                    args=(lambda: client.delete_corrections(review_id),),
                )


def _get_tone(review: Review) -> str | None:
    tone = review.corrected_tone or review.tone or review.sentiment
    return tone and tone.value


def _format_card(review: Review, query: ReviewQuery) -> str:
    tone = _get_tone(review)
    label = tone or review.status.replace("_", " ")
    badge = format_badge(label + (", corrected" if review.is_corrected else ""), tone or "neutral")
    details = _join_fields(
        ("{:g} ★", review.rating),
        ("{}", review.product),
        ("{:%d %b %Y}", review.day),
        ("{}", review.source),
        ("version {}", review.app_version),
        ("{}", review.country),
        ("language {}", review.language),
    )
    footnote = _join_fields(
        ("id {}", review.review_id),
        ("source id {}", review.external_id),
        ("{:.0%} likely positive", review.probability),
        ("{:.300}", format_value(review.metadata) or None),
    )
    texts = "".join(
        format_text(text, _find_highlights(text, review, query), css_class)
        for text, css_class in ((review.title, "ns-title"), (review.text, ""))
        if text
    )
    topics = "".join(format_topic_badge(topic.topic, topic.sentiment) for topic in review.topics)
    return (
        f'<div class="ns-card"><div class="ns-row">{badge}{details}</div>{texts}'
        f'<div class="ns-row">{topics}{footnote}</div></div>'
    )


def _join_fields(*fields: tuple[str, object]) -> str:
    text = " · ".join(template.format(value) for template, value in fields if value is not None)
    return f'<span class="ns-details">{escape(text)}</span>'


def _find_highlights(text: str, review: Review, query: ReviewQuery) -> list[Highlight]:
    passages = [
        Highlight(start, start + len(topic.passage), topic.sentiment, topic.topic)
        for topic in review.topics
        if query.topic in (None, topic.topic)
        and query.topic_sentiment in (None, topic.sentiment)
        and topic.passage
        and (start := text.find(topic.passage)) >= 0
    ]
    return passages + [
        Highlight(*match.span(), "match")
        for pattern in query.build_patterns()
        for match in islice(re.finditer(pattern, text), _MAX_MATCHES_PER_TERM)
    ]
