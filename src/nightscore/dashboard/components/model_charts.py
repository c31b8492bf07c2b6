"""Charts of a model's evaluation and of its inputs."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from nightscore.dashboard.components.palette import NEUTRAL_COLOR, POSITIVE_COLOR, SENTIMENT_SCALE
from nightscore.dashboard.components.tables import to_dataframe
from nightscore.results.base import Result
from nightscore.results.browsing import LengthBin
from nightscore.results.registry import EpochMetrics
from nightscore.results.training import ConfusionCounts

_CHART_HEIGHT = 240


def build_learning_curve(epochs: Sequence[EpochMetrics]) -> alt.Chart:
    """Return a line chart of the training and validation loss by epoch."""
    losses = to_dataframe(epochs, ["epoch", "loss", "validation_loss"]).astype(float)
    losses.columns = ["epoch", "training", "validation"]
    colors = alt.Scale(range=[NEUTRAL_COLOR, POSITIVE_COLOR])
    return (
        alt.Chart(losses.melt("epoch"), height=_CHART_HEIGHT)
        .mark_line(point=True)
        .encode(
            alt.X("epoch:Q", axis=alt.Axis(tickMinStep=1)),
            alt.Y("value:Q", title="loss"),
            alt.Color("variable:N", title=None, scale=colors),
        )
    )


def build_confusion_matrix(counts: ConfusionCounts) -> alt.LayerChart:
    """Return a heatmap of the review counts by label and prediction."""
    cells = pd.DataFrame(
        [
            ("positive", "positive", counts.true_positive),
            ("positive", "negative", counts.false_negative),
            ("negative", "positive", counts.false_positive),
            ("negative", "negative", counts.true_negative),
        ],
        columns=["label", "prediction", "reviews"],
    )
    base = alt.Chart(cells, height=_CHART_HEIGHT).encode(
        alt.X("prediction:N", axis=alt.Axis(labelAngle=0)), alt.Y("label:N")
    )
    opacity = alt.Opacity("reviews:Q", legend=None, scale=alt.Scale(range=[0.05, 0.3]))
    return alt.layer(
        base.mark_rect(color=POSITIVE_COLOR).encode(opacity),
        base.mark_text(size=18, color=NEUTRAL_COLOR).encode(alt.Text("reviews:Q")),
    )


def build_curve_with_diagonal(
    points: Sequence[Result], x_field: str, y_field: str
) -> alt.LayerChart:
    """Return a line chart of `points` in the unit square, with the line y = x."""
    encodings = [
        channel(f"{field}:Q", title=field.replace("_", " "), axis=alt.Axis(format="%"))
        for channel, field in ((alt.X, x_field), (alt.Y, y_field))
    ]
    diagonal = alt.Chart(pd.DataFrame({x_field: [0, 1], y_field: [0, 1]}), height=_CHART_HEIGHT)
    curve = alt.Chart(to_dataframe(points, [x_field, y_field]))
    return alt.layer(
        diagonal.encode(*encodings).mark_line(color=NEUTRAL_COLOR, strokeDash=[4, 3]),
        curve.encode(*encodings).mark_line(color=POSITIVE_COLOR),
    )


def build_length_histogram(bins: Sequence[LengthBin]) -> alt.Chart:
    """Return stacked bars of the review counts by length and sentiment."""
    review_count = sum(length_bin.review_count for length_bin in bins)
    return (
        alt.Chart(to_dataframe(bins), height=_CHART_HEIGHT)
        .mark_bar()
        .encode(
            alt.X("min_words:O", title="words, at least", axis=alt.Axis(labelAngle=0)),
            alt.Y("review_count:Q", title=f"of the latest {review_count:,} reviews"),
            alt.Color("sentiment:N", scale=SENTIMENT_SCALE, title=None),
        )
    )
