"""Links from charts and findings to the reviews behind them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

import altair as alt
import streamlit as st

from nightscore.dashboard.url_state import get_shared_parameters
from nightscore.results.browsing import ReviewFilter

_PAGES_KEY = "pages"


def set_pages(pages_by_path: Mapping[str, Any]) -> None:
    """Register the `st.Page` objects of this rerun as link targets."""
    st.session_state[_PAGES_KEY] = pages_by_path


def build_query_string(review_filter: ReviewFilter, **conditions: object) -> str:
    """Return the query string that selects `review_filter` and the `ReviewQuery` `conditions`."""
    parameters = {
        "source": review_filter.source,
        "product": review_filter.product,
        "since": review_filter.first_day,
        "until": review_filter.last_day,
        **conditions,
    }
    return urlencode({name: value for name, value in parameters.items() if value is not None})


def render_link(label: str, path: str, query_string: str | None = None) -> None:
    """Render a link to the page at `path`, by default with the current filters."""
    parameters = get_shared_parameters() if query_string is None else dict(parse_qsl(query_string))
    st.page_link(
        st.session_state[_PAGES_KEY][path],
        label=label,
        icon=":material/arrow_forward:",
        icon_position="right",
        query_params=parameters,
    )


def make_clickable(chart: alt.Chart) -> alt.Chart:
    """Link each mark to the reviews that its `link` field, from `build_query_string`, selects.

    `st.switch_page` would add two history entries, and the back button would keep the new filters.
    """
    return chart.transform_calculate(url="'./reviews?' + datum.link").encode(alt.Href("url:N"))
