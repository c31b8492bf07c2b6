"""The list of pages, and the elements that they share."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.components.filters import render_filters
from nightscore.dashboard.components.links import set_pages
from nightscore.dashboard.style import STYLE
from nightscore.dashboard.url_state import get_shared_parameters
from nightscore.dashboard.views.disagreements import render_disagreements
from nightscore.dashboard.views.models import render_models
from nightscore.dashboard.views.overview import render_overview
from nightscore.dashboard.views.predict import render_predict
from nightscore.dashboard.views.reviews import render_reviews
from nightscore.dashboard.views.runs import render_runs
from nightscore.dashboard.views.sentiment_drops import render_sentiment_drops
from nightscore.dashboard.views.topics import render_topics
from nightscore.errors import NightscoreError


@dataclass(frozen=True)
class _Page:
    title: str
    icon: str
    render: Callable[[], None]
    has_filters: bool = False


_PAGES_BY_PATH = {
    "overview": _Page("Overview", "monitoring", render_overview, has_filters=True),
    "topics": _Page("Topics", "label", render_topics, has_filters=True),
    "reviews": _Page("Reviews", "search", render_reviews, has_filters=True),
    "dip": _Page("Explain a dip", "trending_down", render_sentiment_drops, has_filters=True),
    "disagreements": _Page(
        "Stars against text", "compare_arrows", render_disagreements, has_filters=True
    ),
    "models": _Page("Models", "neurology", render_models),
    "runs": _Page("Runs and rejects", "history", render_runs),
    "try": _Page("Try and retrain", "edit_note", render_predict),
}


def render_app() -> None:
    """Render the navigation, the filters and the current page. Streamlit calls it on each rerun."""
    # Without `page_icon`, the browser would fetch each page's icon from Google.
    st.set_page_config("nightscore", page_icon="🌙", layout="wide")
    pages = {
        path: st.Page(page.render, title=page.title, url_path=path)
        for path, page in _PAGES_BY_PATH.items()
    }
    # The default page cannot have a path, so the overview is registered twice.
    root_page = st.Page(render_overview, title="Overview", url_path="root", default=True)
    # The built-in menu would drop the query string.
    current_page = st.navigation([root_page, *pages.values()], position="hidden")
    current_path = current_page.url_path or "overview"
    set_pages(pages)
    st.html(STYLE)
    with st.sidebar.container(gap="xsmall"):
        for path, page in (pages | {current_path: current_page}).items():
            icon = f":material/{_PAGES_BY_PATH[path].icon}:"
            st.page_link(page, icon=icon, query_params=get_shared_parameters(), width="stretch")
    st.title(current_page.title, anchor=False)
    try:
        if _PAGES_BY_PATH[current_path].has_filters:
            render_filters()
        current_page.run()
    except NightscoreError as error:
        st.error(escape_markdown(str(error)))
