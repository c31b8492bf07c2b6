"""Charts of sentiment, volume and topics over time.

Every encoding is a channel object, because Altair takes 10 ms to convert a shorthand string.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

import altair as alt
import pandas as pd

from nightscore.dashboard.components.filters import describe_period
from nightscore.dashboard.components.links import build_query_string, make_clickable
from nightscore.dashboard.components.palette import (
    MIXED_COLOR,
    NEGATIVE_COLOR,
    NEUTRAL_COLOR,
    POSITIVE_COLOR,
    SERIES_COLORS,
    UNSCORED_COLOR,
)
from nightscore.dashboard.components.tables import to_dataframe
from nightscore.results.browsing import ModelChange, ReviewFilter, SentimentTrend, TopicTrend
from nightscore.sentiment import Sentiment, Tone

# All charts have this y-axis width, so that their time axes align.
_Y_AXIS_WIDTH = 50
_NOT_SCORED = "not scored"
_COLORS_BY_OUTCOME = {
    "negative": NEGATIVE_COLOR,
    "mixed": MIXED_COLOR,
    "neutral": NEUTRAL_COLOR,
    "positive": POSITIVE_COLOR,
    _NOT_SCORED: UNSCORED_COLOR,
}


def build_fraction_chart(trend: SentimentTrend, period: ReviewFilter) -> alt.LayerChart:
    """Return a clickable line chart of the positive fraction, with its confidence band."""
    buckets = _get_bucket_frame(trend, period).query("scored > 0")
    base = alt.Chart(buckets).encode(_encode_time("middle", period))
    y_options: dict[str, Any] = {
        "title": "Share positive",
        "axis": alt.Axis(format="%", minExtent=_Y_AXIS_WIDTH, tickCount=5),
        "scale": alt.Scale(domain=[0, 1]),
    }
    band = base.mark_area(opacity=0.15, color=POSITIVE_COLOR).encode(
        alt.Y("lower_bound:Q", **y_options), alt.Y2("upper_bound:Q")
    )
    fractions = base.encode(alt.Y("fraction:Q", **y_options))
    points = fractions.mark_circle(color=POSITIVE_COLOR, **_get_point_options(trend)).encode(
        tooltip=[
            alt.Tooltip("days:N"),
            alt.Tooltip("fraction:Q", title="positive", format=".0%"),
            alt.Tooltip("scored:Q"),
        ]
    )
    line = fractions.mark_line(color=POSITIVE_COLOR)
    return alt.layer(band, line, make_clickable(points), height=230)


def build_volume_chart(trend: SentimentTrend, period: ReviewFilter) -> alt.Chart:
    """Return clickable stacked bars by tone or, while a score has no tone, by sentiment."""
    buckets = _get_bucket_frame(trend, period)
    columns = {f"tone_{tone}": tone.value for tone in Tone}
    parameter_name = "tone"
    if buckets[list(columns)].to_numpy().sum() < trend.scored_count:
        columns, parameter_name = {value: value for value in map(str, Sentiment)}, "sentiment"
    counts = buckets[list(columns)].rename(columns=columns)
    counts[_NOT_SCORED] = buckets["reviews"] - buckets["scored"]
    outcomes = [name for name in _COLORS_BY_OUTCOME if name in counts and counts[name].any()]
    cumulative_counts = counts[outcomes].cumsum(axis=1)
    segments = pd.concat(
        buckets[["start", "end", "days"]].assign(
            outcome=outcome,
            reviews=counts[outcome],
            top=cumulative_counts[outcome],
            bottom=cumulative_counts[outcome] - counts[outcome],
            link=buckets["link"]
            + ("&status=not_scored" if outcome == _NOT_SCORED else f"&{parameter_name}={outcome}"),
        )
        for outcome in outcomes
    )
    scale = alt.Scale(domain=outcomes, range=[_COLORS_BY_OUTCOME[name] for name in outcomes])
    return make_clickable(
        alt.Chart(segments.query("reviews > 0"), height=220)
        .mark_rect(xOffset=1 if len(buckets) <= 130 else 0)
        .encode(
            _encode_time("start", period),
            alt.Y("top:Q", title="Reviews", axis=alt.Axis(minExtent=_Y_AXIS_WIDTH, tickMinStep=1)),
            alt.Color("outcome:N", scale=scale, legend=alt.Legend(title=None, orient="bottom")),
            alt.X2("end:T"),
            alt.Y2("bottom:Q"),
            tooltip=[alt.Tooltip("days:N"), alt.Tooltip("outcome:N"), alt.Tooltip("reviews:Q")],
        )
    )


def build_topic_trend_chart(
    topics: Sequence[TopicTrend], trend: SentimentTrend, period: ReviewFilter
) -> alt.LayerChart:
    """Return a clickable line for each topic, of its fraction of each bucket's reviews."""
    buckets = _get_bucket_frame(trend, period)
    rows = pd.concat(
        buckets[["middle", "days"]].assign(
            topic=topic.topic,
            reviews=topic.bucket_counts,
            fraction=topic.bucket_counts / buckets["reviews"],
            link=buckets["link"]
            + f"&{urlencode({'topic': topic.topic, 'topic_sentiment': topic.sentiment})}",
        )
        for topic in topics
    )
    scale = alt.Scale(domain=[topic.topic for topic in topics], range=SERIES_COLORS)
    base = alt.Chart(rows).encode(
        _encode_time("middle", period),
        alt.Y("fraction:Q", title="Share of reviews", axis=alt.Axis(format="%", tickCount=5)),
        alt.Color("topic:N", scale=scale, legend=alt.Legend(title=None, orient="bottom")),
    )
    points = base.mark_circle(**_get_point_options(trend)).encode(
        tooltip=[
            alt.Tooltip("topic:N"),
            alt.Tooltip("days:N"),
            alt.Tooltip("reviews:Q"),
            alt.Tooltip("fraction:Q", format=".1%"),
        ]
    )
    return alt.layer(base.mark_line(), make_clickable(points), height=300)


def build_model_change_layer(
    changes: Sequence[ModelChange], period: ReviewFilter
) -> alt.LayerChart:
    """Return a labelled vertical rule for each change of the live model."""
    rules = to_dataframe(changes).assign(
        day=lambda rows: pd.to_datetime(rows["day"]),
        label=[f"model {change.model_version}" for change in changes],
    )
    base = alt.Chart(rules).encode(
        _encode_time("day", period), tooltip=[alt.Tooltip("label:N"), alt.Tooltip("reason:N")]
    )
    return alt.layer(
        base.mark_rule(color=NEUTRAL_COLOR, strokeDash=[4, 3]),
        base.mark_text(align="right", dx=-4, y=8, color=NEUTRAL_COLOR).encode(alt.Text("label:N")),
    )


def build_selection_layer(selection: ReviewFilter, period: ReviewFilter) -> alt.Chart:
    """Return a rectangle that shades the days of `selection` on the time axis of `period`."""
    bounds = {"start": [selection.first_day], "end": [selection.last_day + timedelta(1)]}
    return (
        alt.Chart(pd.DataFrame(bounds).apply(pd.to_datetime))
        .mark_rect(color=NEGATIVE_COLOR, opacity=0.12, clip=True)
        .encode(_encode_time("start", period), alt.X2("end:T"))
    )


def _get_bucket_frame(trend: SentimentTrend, period: ReviewFilter) -> pd.DataFrame:
    periods = [
        period.replace_period(bucket.start, bucket.end - timedelta(1)) for bucket in trend.buckets
    ]
    buckets = to_dataframe(trend.buckets).astype(dict.fromkeys(("start", "end"), "datetime64[ms]"))
    return buckets.assign(
        middle=buckets["start"] + (buckets["end"] - buckets["start"]) / 2,
        days=list(map(describe_period, periods)),
        link=list(map(build_query_string, periods)),
    )


def _get_point_options(trend: SentimentTrend) -> dict[str, Any]:
    return {"size": 70 if len(trend.buckets) <= 60 else 22, "opacity": 1}


def _encode_time(field: str, period: ReviewFilter) -> alt.X:
    domain = [
        alt.DateTime(year=day.year, month=day.month, date=day.day)
        for day in (period.first_day, period.last_day + timedelta(1))
    ]
    axis = alt.Axis(
        format="%d %b" if period.day_count <= 366 else "%b %Y",
        tickCount=min(period.day_count, 8),
        grid=False,
    )
    return alt.X(f"{field}:T", title=None, scale=alt.Scale(domain=domain), axis=axis)
