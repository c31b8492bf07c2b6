"""The page that scores a typed review, corrects a stored one and starts a retraining."""

import streamlit as st

from nightscore.dashboard.components.escaping import (
    escape_markdown,
    format_badge,
    format_topic_badge,
    highlight_passages,
)
from nightscore.dashboard.components.review_cards import render_review_by_id
from nightscore.dashboard.components.tables import render_table
from nightscore.dashboard.context import get_client

_MESSAGES_BY_STATUS = {
    "no_text": "There is no text to score.",
    "unsupported_language": "The live model does not support this language.",
}
# An explanation scores the text once for each passage.
_MAX_TEXT_LENGTH = 20_000


def render_predict() -> None:
    """Render the prediction, correction and retraining forms."""
    _render_prediction_form()
    st.subheader("Correct a review", anchor=False)
    if review_id := st.text_input("Review id", width=200).strip():
        render_review_by_id(review_id)
    st.subheader("Retrain", anchor=False)
    st.caption("The new model goes live only if it is better. Scoring continues meanwhile.")
    _render_retraining()


def _render_prediction_form() -> None:
    with st.form("review", border=False):
        text = st.text_area("Type a review", max_chars=_MAX_TEXT_LENGTH)
        is_submitted = st.form_submit_button("Score it", type="primary")
    if not (text and is_submitted):
        return
    with st.spinner("Scoring"):
        [prediction] = get_client().predict_records([text], explain=True)
    if prediction.sentiment is None:
        st.info(_MESSAGES_BY_STATUS[prediction.status])
        return
    label = prediction.sentiment.title() + (", but uncertain" if prediction.uncertain else "")
    badges = [format_topic_badge(item.topic, item.sentiment) for item in prediction.topics or ()]
    if prediction.tone:
        badges.insert(0, format_badge(f"{prediction.tone} tone", prediction.tone))
    with st.container(border=True):
        st.markdown(f"**{label}**: {prediction.probability:.0%} likely positive")
        st.html(highlight_passages(text, prediction.passages or []))
        st.html(f'<div class="ns-row">{"".join(badges)}</div>')


def _start_retraining() -> None:
    get_client().start_retraining(force=True)


@st.fragment(run_every=2)
def _render_retraining() -> None:
    client = get_client()
    progress, runs = client.get_retraining_progress(), client.list_runs(kind="retrain", limit=5)
    st.button(
        "Start a retraining",
        disabled=progress is not None and not progress.has_failed,
        on_click=_start_retraining,
    )
    if progress and progress.has_failed:
        st.error(escape_markdown(f"The last retraining failed: {progress.description}"))
    elif progress:
        percentage = "" if progress.fraction is None else f": {progress.fraction:.0%}"
        st.progress(progress.fraction or 0.0, escape_markdown(progress.description + percentage))
    if runs:
        render_table(runs, ["run_id", "outcome", "started_at", "seconds", "message"])
