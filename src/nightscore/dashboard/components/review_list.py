"""A paged list of the reviews that match a search."""

from datetime import date

import streamlit as st

from nightscore.dashboard.components.review_cards import render_review_cards
from nightscore.dashboard.context import get_client
from nightscore.dashboard.url_state import CURSOR_PARAMETER, get_parameter, set_parameters
from nightscore.results.browsing import ReviewCursor, ReviewFilter, ReviewQuery

_PAGE_SIZE = 20
# A long search renders its matches at this interval, and any interaction cancels it.
_SEARCH_STEP_SECONDS = 0.5


def render_review_list(
    review_filter: ReviewFilter,
    query: ReviewQuery,
    empty_message: str = "No review matches these filters.",
) -> None:
    """Render the page of matches that the URL selects, and buttons to its neighbors."""
    cursor = first_cursor = _parse_cursor(get_parameter(CURSOR_PARAMETER))
    cards, footer, review_count = st.container(), st.empty(), 0
    while True:
        page = get_client().search_reviews(
            review_filter,
            query,
            cursor=cursor,
            limit=_PAGE_SIZE - review_count,
            timeout_seconds=_SEARCH_STEP_SECONDS,
        )
        with cards:
            render_review_cards(page.reviews, query)
        cursor, review_count = page.next_cursor, review_count + len(page.reviews)
        if cursor is None or review_count == _PAGE_SIZE:
            break
        position = f"before {cursor.day:%d %b %Y}" if cursor.day else "with no date"
        footer.caption(f"Searching the reviews {position}…")
    with footer.container():
        if not review_count:
            st.info("No older review matches." if first_cursor else empty_message)
        if first_cursor or cursor:
            _render_page_buttons(_format_cursor(first_cursor), _format_cursor(cursor))


def _render_page_buttons(current_cursor: str | None, next_cursor: str | None) -> None:
    # After a reload the previous page is unknown, and "Newer" opens the first one.
    previous_cursors = st.session_state.setdefault("previous_cursors", {})
    previous_cursors[next_cursor] = current_cursor
    with st.container(horizontal=True, horizontal_alignment="center"):
        for label, target, is_enabled in (
            ("Newer", previous_cursors.get(current_cursor), current_cursor),
            ("Older", next_cursor, next_cursor),
        ):
            st.button(
                label,
                disabled=not is_enabled,
                on_click=set_parameters,
                args=({CURSOR_PARAMETER: target},),
            )


def _format_cursor(cursor: ReviewCursor | None) -> str | None:
    return f"{cursor.day or ''}_{cursor.review_id}" if cursor else None


def _parse_cursor(text: str | None) -> ReviewCursor | None:
    day, _, review_id = (text or "").partition("_")
    try:
        return ReviewCursor(day=date.fromisoformat(day) if day else None, review_id=int(review_id))
    except ValueError:
        return None
