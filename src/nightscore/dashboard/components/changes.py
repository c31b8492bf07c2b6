"""The changes that the report finds in a period, each with a link to its reviews."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import streamlit as st

from nightscore.dashboard.components.escaping import escape_markdown
from nightscore.dashboard.components.links import build_query_string, render_link
from nightscore.dashboard.context import get_client
from nightscore.results.browsing import ReviewFilter
from nightscore.results.report import ProductReport, Report, Rise
from nightscore.sentiment import Sentiment

_MAX_PRODUCTS, _MAX_RISES = 3, 3
_executor = ThreadPoolExecutor(thread_name_prefix="report")


@contextmanager
def render_changes(period: ReviewFilter) -> Iterator[None]:
    """Reserve a container for what changed in `period`, and fill it in after the block has run.

    The report is the slowest query of a page, so it runs in a thread meanwhile.
    """
    container = st.container()
    report = _executor.submit(
        get_client().get_report,
        since=period.first_day,
        until=period.last_day,
        source=period.source,
        product=period.product,
        include_quotes=False,
    )
    yield
    with container:
        _render_report(report.result(), period)


def _render_report(report: Report, period: ReviewFilter) -> None:
    changed = [item for item in report.products if item.rises or item.change in ("rose", "fell")]
    baseline = f"{report.baseline_since:%d %b} to {report.baseline_until:%d %b %Y}"
    if all(item.change == "nothing_to_compare" for item in report.products) and not changed:
        st.info(f"Nothing to compare with: there are too few scored reviews from {baseline}.")
    elif not changed:
        st.success(f"No clear change against {baseline}.")
    for item in changed[:_MAX_PRODUCTS]:
        _render_product(item, period)
    if remaining := changed[_MAX_PRODUCTS:]:
        with st.expander(f"{len(remaining):,} more changed"):
            for item in remaining[:50]:
                st.markdown(f"**{_format_name(item)}** {escape_markdown(item.summary)}")


def _render_product(item: ProductReport, period: ReviewFilter) -> None:
    period = period.model_copy(update={"source": item.source, "product": item.product})
    is_worse = item.has_rise
    icon = ":orange[:material/warning:]" if is_worse else ":blue[:material/trending_up:]"
    with st.container(border=True, gap="xsmall"):
        st.markdown(f"{icon} **{_format_name(item)}** {escape_markdown(item.summary)}")
        for rise in item.rises[:_MAX_RISES]:
            with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                st.markdown(escape_markdown(rise.description), width="stretch")
                render_link("Read them", "reviews", _build_rise_query(rise, period))


def _format_name(item: ProductReport) -> str:
    return escape_markdown(
        f"{item.product} ({item.source}):" if item.product else f"{item.source}:"
    )


def _build_rise_query(rise: Rise, period: ReviewFilter) -> str:
    conditions: dict[str, str] = (
        {"topic": rise.topic, "topic_sentiment": Sentiment.NEGATIVE}
        if rise.topic
        else {"sentiment": Sentiment.NEGATIVE}
    )
    if rise.slice:
        conditions[rise.slice.field] = rise.slice.value
    return build_query_string(period, **conditions)
