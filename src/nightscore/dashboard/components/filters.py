"""The sidebar's source, product and period filters, and the unit of the time axes."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import cast

import streamlit as st

from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.context import get_client
from nightscore.dashboard.url_state import (
    bind_parameter,
    get_parameter,
    get_period,
    render_date_input,
    set_parameters,
)
from nightscore.results.browsing import ProductRange, ReviewFilter, SentimentTrend, TimeUnit

_ALL_TIME, _CUSTOM_PERIOD, _DEFAULT_PERIOD = "all", "custom", "90"
_LABELS_BY_PERIOD = {
    "7": "Last 7 days",
    "30": "Last 30 days",
    "90": "Last 90 days",
    "365": "Last year",
    _ALL_TIME: "All time",
    _CUSTOM_PERIOD: "Choose dates",
}
_UNITS = ("day", "week", "month")
_FILTER_KEY = "review_filter"


def render_filters() -> None:
    """Render the filters or, if there are no reviews, instructions and nothing else.

    Call this from the entry point, never from a page. On a page change the browser sends only
    the values of the entry point's widgets, and that request supersedes a pending one, so a
    selection just made in a page's widget would be lost.
    """
    client = get_client()
    if not (all_ranges := client.list_product_ranges()):
        st.info("There are no reviews yet. Load a file, then refresh this page.")
        st.code("nightscore run reviews.csv", language="sh")
        st.caption(escape_markdown(f"Or copy files to {client.settings.inbox} for the next run."))
        st.stop()
    with st.sidebar:
        source = select_value(
            "Source", "source", (row.source for row in all_ranges), "All sources", "product"
        )
        ranges = [row for row in all_ranges if source in (None, row.source)]
        products = sorted({row.product for row in ranges if row.product})
        product = select_value("Product", "product", products, "All products")
        ranges = [row for row in ranges if product in (None, row.product)]
        all_time = _get_all_time(ranges or all_ranges, source, product)
        st.session_state[_FILTER_KEY] = _select_period(all_time)


def get_review_filter() -> ReviewFilter:
    """Return the selection of the last `render_filters` call in this session."""
    review_filter: ReviewFilter = st.session_state[_FILTER_KEY]
    return review_filter


def get_trend(review_filter: ReviewFilter) -> SentimentTrend:
    """Return the trend in the URL's unit. If no review matches, say so and stop the page."""
    unit = cast(TimeUnit | None, get_parameter("unit", _UNITS))
    trend = get_client().get_sentiment_trend(review_filter, unit)
    if not trend.review_count:
        st.info("No review matches these filters.")
        st.stop()
    return trend


def render_trend_heading(title: str, trend: SentimentTrend) -> None:
    """Render a heading, and beside it the control that selects the unit of `trend`."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader(f"{title} by {trend.unit}", anchor=False)
        st.segmented_control(
            "Unit",
            _UNITS,
            format_func=str.title,
            label_visibility="collapsed",
            **bind_parameter("unit", trend.unit),
        )


def select_value(
    label: str,
    name: str,
    values: Iterable[str],
    any_label: str,
    *cleared_names: str,
    accepts_text: bool = False,
) -> str | None:
    """Render a selectbox for the parameter `name`, and return its value or None for any."""
    # Not None, which a selectbox treats as no selection.
    value = get_parameter(name) or ""
    st.selectbox(
        label,
        list(dict.fromkeys(["", *values, value])),
        format_func=lambda option: option or any_label,
        accept_new_options=accepts_text,
        **bind_parameter(name, value, *cleared_names),
    )
    return value or None


def _get_all_time(
    ranges: Sequence[ProductRange], source: str | None, product: str | None
) -> ReviewFilter:
    # A review that is dated in the future must not shift the period.
    past_days = [row.last_past_day for row in ranges if row.last_past_day]
    return ReviewFilter(
        first_day=min(row.first_day for row in ranges),
        last_day=max(past_days or [row.last_day for row in ranges]),
        source=source,
        product=product,
        includes_undated=True,
    )


def _select_period(all_time: ReviewFilter) -> ReviewFilter:
    name = get_parameter("period", _LABELS_BY_PERIOD.keys() - {_CUSTOM_PERIOD}) or _DEFAULT_PERIOD
    if custom_period := get_period(all_time):
        name, period = _CUSTOM_PERIOD, custom_period
    elif name == _ALL_TIME:
        period = all_time
    else:
        first_day = max(all_time.last_day - timedelta(int(name) - 1), all_time.first_day)
        period = all_time.replace_period(first_day, all_time.last_day)

    def save_period() -> None:
        if (new_name := st.session_state["period"]) == _CUSTOM_PERIOD:
            set_parameters({"period": None, "since": period.first_day, "until": period.last_day})
        else:
            set_parameters({"period": new_name, "since": None, "until": None})

    st.session_state["period"] = name
    st.selectbox(
        "Period",
        _LABELS_BY_PERIOD,
        format_func=_LABELS_BY_PERIOD.__getitem__,
        key="period",
        on_change=save_period,
    )
    if name == _CUSTOM_PERIOD:
        render_date_input("Dates", period)
    st.caption(describe_period(period))
    return period


def describe_period(period: ReviewFilter) -> str:
    """Return the first and last day of `period` as text."""
    days = dict.fromkeys((period.first_day, period.last_day))
    return " to ".join(f"{day:%d %b %Y}" for day in days)
