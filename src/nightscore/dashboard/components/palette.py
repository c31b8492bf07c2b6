"""The colors that all charts share. They suit both a light and a dark background."""

import altair as alt

from nightscore.sentiment import Sentiment

POSITIVE_COLOR, NEGATIVE_COLOR = "#3b82c8", "#e26c1e"
MIXED_COLOR, NEUTRAL_COLOR, UNSCORED_COLOR = "#a483cf", "#858f9b", "#858f9b55"
COLORS_BY_SENTIMENT = {Sentiment.POSITIVE: POSITIVE_COLOR, Sentiment.NEGATIVE: NEGATIVE_COLOR}
SENTIMENT_SCALE = alt.Scale(domain=["positive", "negative"], range=[POSITIVE_COLOR, NEGATIVE_COLOR])
SERIES_COLORS = [NEGATIVE_COLOR, POSITIVE_COLOR, "#2fa883", MIXED_COLOR, "#d4a017"]
